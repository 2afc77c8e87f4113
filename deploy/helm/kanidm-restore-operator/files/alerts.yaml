# Prometheus rules. Every replica of the operator serves the same series, hence the `max by`.
groups:
  - name: kanidm-restore
    # With the scrape interval, this bounds how late KanidmMassDeletion fires.
    interval: 15s
    rules:
      - alert: KanidmRestoreBlocked
        expr: max by (namespace, target) (kanidm_restore_blocked_claims) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The restore of {{ $labels.namespace }}/{{ $labels.target }} waits for {{ $value }} stuck PVC(s).
          description: "Only the primary is serving. See how to unblock them:\nkubectl kanidm-restore status -n {{ $labels.namespace }}"
      - alert: KanidmRestoreOutage
        expr: >-
          max by (namespace, target) (kanidm_restore_outage_seconds) > 60
          and on (namespace, target) kanidm_restore_phase{phase=~"Quiescing|Staging|RestoringPrimary|Verifying|RollingBack"} == 1
        labels: {severity: critical}
        annotations:
          summary: Logins to {{ $labels.namespace }}/{{ $labels.target }} have been down for over a minute during a restore.
          description: "See what it waits for:\nkubectl kanidm-restore status -n {{ $labels.namespace }}"
      - alert: KanidmRestoreFailed
        expr: max by (namespace, target) (kanidm_restore_phase{phase="Failed"}) == 1
        labels: {severity: warning}
        annotations:
          summary: The last restore of {{ $labels.namespace }}/{{ $labels.target }} failed.
          description: "See why, and which data the primary has:\nkubectl kanidm-restore status -n {{ $labels.namespace }}"
      - alert: KanidmDrillFailed
        expr: max by (namespace, target, drill) (kanidm_restore_drill_passed) == 0
        labels: {severity: warning}
        annotations:
          summary: The newest backup of {{ $labels.namespace }}/{{ $labels.target }} failed its drill.
          description: "See why:\nkubectl get kdr -n {{ $labels.namespace }} -l kanidm-restore.dev/drill"
      - alert: KanidmDrillOverdue
        # The chart puts monitoring.prometheusRule.drillOverdueHours in place of this number.
        expr: time() - max by (namespace, target, drill) (kanidm_restore_drill_last_success_timestamp_seconds) > 50 * 3600
        labels: {severity: warning}
        annotations:
          summary: No drill of {{ $labels.namespace }}/{{ $labels.target }} has passed for {{ $value | humanizeDuration }}.
          description: Check that its CronJob runs.
      - alert: KanidmBackupFailed
        expr: max by (namespace, target, schedule) (kanidm_restore_last_backup_passed{schedule!=""}) == 0
        labels: {severity: warning}
        annotations:
          summary: The last backup of schedule {{ $labels.namespace }}/{{ $labels.schedule }} failed.
          description: "See why:\nkubectl describe kdbs -n {{ $labels.namespace }}"
      - alert: KanidmBackupOverdue
        # A schedule with no good backup counts from its creation.
        # The chart puts monitoring.prometheusRule.backupOverdueHours in place of this number.
        expr: >-
          (max by (namespace, target, schedule) (kanidm_restore_last_good_backup_age_seconds{schedule!=""})
          or max by (namespace, target, schedule) (kanidm_restore_schedule_age_seconds)) >= 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: Schedule {{ $labels.namespace }}/{{ $labels.schedule }} has had no good backup for {{ $value | humanizeDuration }}.
          description: "See why:\nkubectl describe kdbs -n {{ $labels.namespace }}"
      - alert: KanidmScheduleNotReady
        expr: >-
          max by (namespace, target, schedule) (kanidm_restore_schedule_ready) == 0
          unless max by (namespace, target, schedule) (kanidm_restore_last_backup_passed) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Schedule {{ $labels.namespace }}/{{ $labels.schedule }} cannot run, cannot delete old backups, or misses writes.
          description: "See why:\nkubectl describe kdbs -n {{ $labels.namespace }}"
      - alert: KanidmLargeLoss
        expr: min by (namespace, target, schedule) (kanidm_restore_schedule_large_loss_age_seconds) < 72 * 3600
        labels: {severity: critical}
        annotations:
          summary: A large part of the entries of {{ $labels.namespace }}/{{ $labels.target }} has gone from one backup to the next.
          description: "The backup from before is kept for 30 days. See what was lost:\nkubectl describe kdbs -n {{ $labels.namespace }}"
      - alert: KanidmJournalLagging
        expr: max by (namespace, target) (kanidm_restore_journal_lag_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The journal of {{ $labels.namespace }}/{{ $labels.target }} is {{ $value | humanizeDuration }} behind.
          description: "Those writes would go with the volume. See why:\nkubectl kanidm-restore status {{ $labels.target }} -n {{ $labels.namespace }}"
      - record: kanidm:journal_lost_entries:1h
        expr: >-
          max by (namespace, target, kind) (max_over_time(kanidm_restore_journal_live_entries[1h]))
          - max by (namespace, target, kind) (kanidm_restore_journal_live_entries)
      - alert: KanidmMassDeletion
        # A hundred, or as for a large loss: a quarter, and at least three or over half.
        expr: >-
          kanidm:journal_lost_entries:1h >= 100
          or kanidm:journal_lost_entries:1h >= 3
          and 3 * kanidm:journal_lost_entries:1h >= max by (namespace, target, kind) (kanidm_restore_journal_live_entries)
          or kanidm:journal_lost_entries:1h > max by (namespace, target, kind) (kanidm_restore_journal_live_entries)
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} {{ $labels.kind }} of {{ $labels.namespace }}/{{ $labels.target }} have been deleted within an hour."
          description: "See what has gone:\nkubectl kanidm-restore log {{ $labels.target }} -n {{ $labels.namespace }} --since 1h --only-deleted"
      - alert: KanidmRestoreOperatorAbsent
        expr: absent(kanidm_restore_targets)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No kanidm-restore-operator is being scraped.
          description: Restores, backups and drills may not run, and none of these alerts can fire.
