# promtool tests. chart.rs renders rules.yaml from the chart, with a drill of idp/idm that is overdue after 3h.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a blocked PVC alerts once for two replicas, after a minute, until it is freed
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_blocked_claims{namespace="idp",target="idm",pod="a"}', values: 0 2 2 0}
      - {series: 'kanidm_restore_blocked_claims{namespace="idp",target="idm",pod="b"}', values: 0 2 2 0}
    alert_rule_test:
      - {alertname: KanidmRestoreBlocked, eval_time: 1m}
      - alertname: KanidmRestoreBlocked
        eval_time: 2m
        exp_alerts:
          - exp_labels: &warning {namespace: idp, target: idm, severity: warning}
            exp_annotations:
              summary: The restore of idp/idm waits for 2 stuck PVC(s).
              description: "Only the primary is serving. See how to unblock them:\nkubectl kanidm-restore status -n idp"
      - {alertname: KanidmRestoreBlocked, eval_time: 3m}

  - name: a failed drill alerts until one passes
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_drill_passed{namespace="idp",target="idm"}', values: 1 0 1}
    alert_rule_test:
      - {alertname: KanidmDrillFailed, eval_time: 0m}
      - alertname: KanidmDrillFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: The newest backup of idp/idm failed its drill.
              description: "See why:\nkubectl get kdr -n idp -l kanidm-restore.dev/drill"
      - {alertname: KanidmDrillFailed, eval_time: 2m}

  - name: a long outage alerts only while it lasts
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_outage_seconds{namespace="idp",target="idm"}', values: 30 90 100}
      - {series: 'kanidm_restore_phase{namespace="idp",target="idm",phase="Verifying"}', values: 1 1 0}
      - {series: 'kanidm_restore_phase{namespace="idp",target="idm",phase="Failed"}', values: 0 0 1}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 0m
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: [{labels: '{alertname="KanidmRestoreOutage"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{alertname="KanidmRestoreFailed"}', value: 1}]

  - name: an outage that lasts through Staging, as with ReadWriteOncePod, alerts too
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_outage_seconds{namespace="idp",target="idm"}', values: 90}
      - {series: 'kanidm_restore_phase{namespace="idp",target="idm",phase="Staging"}', values: 1}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: [{labels: '{alertname="KanidmRestoreOutage"}', value: 1}]

  - name: drills that stop are overdue
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_drill_last_success_timestamp_seconds{namespace="idp",target="idm"}', values: 0x200}
      - {series: kanidm_restore_targets, values: 1x200}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 3h
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h1m
        exp_samples: [{labels: '{alertname="KanidmDrillOverdue"}', value: 1}]

  - name: a schedule is overdue by its last good backup, or by its own age if it has none
    interval: 1h
    input_series:
      - {series: 'kanidm_restore_schedule_age_seconds{namespace="idp",target="idm",schedule="good"}', values: 90000}
      - {series: 'kanidm_restore_last_good_backup_age_seconds{namespace="idp",target="idm",schedule="good"}', values: 7100}
      - {series: 'kanidm_restore_last_good_backup_age_seconds{namespace="idp",target="idm",schedule="old"}', values: 7300}
      - {series: 'kanidm_restore_schedule_age_seconds{namespace="idp",target="idm",schedule="never"}', values: 7300}
      - {series: 'kanidm_restore_last_backup_passed{namespace="idp",target="idm",schedule="never"}', values: 0}
      - {series: 'kanidm_restore_last_good_backup_age_seconds{namespace="idp",target="idm"}', values: 90000}
      - {series: 'kanidm_restore_last_backup_passed{namespace="idp",target="idm"}', values: 0}
    promql_expr_test:
      - expr: count by (alertname, schedule) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples:
          - {labels: '{alertname="KanidmBackupOverdue", schedule="old"}', value: 1}
          - {labels: '{alertname="KanidmBackupOverdue", schedule="never"}', value: 1}
          - {labels: '{alertname="KanidmBackupFailed", schedule="never"}', value: 1}

  - name: a large loss is told for three days, and a schedule that is not Ready once
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_schedule_large_loss_age_seconds{namespace="idp",target="idm",schedule="new"}', values: 60x9}
      - {series: 'kanidm_restore_schedule_large_loss_age_seconds{namespace="idp",target="idm",schedule="old"}', values: 300000x9}
      - {series: 'kanidm_restore_schedule_ready{namespace="idp",target="idm",schedule="cannot-delete"}', values: 0x9}
      - {series: 'kanidm_restore_last_backup_passed{namespace="idp",target="idm",schedule="cannot-delete"}', values: 1x9}
      - {series: 'kanidm_restore_schedule_ready{namespace="idp",target="idm",schedule="failed"}', values: 0x9}
      - {series: 'kanidm_restore_last_backup_passed{namespace="idp",target="idm",schedule="failed"}', values: 0x9}
    promql_expr_test:
      - expr: count by (alertname, schedule) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="KanidmLargeLoss", schedule="new"}', value: 1}
          - {labels: '{alertname="KanidmScheduleNotReady", schedule="cannot-delete"}', value: 1}
          - {labels: '{alertname="KanidmBackupFailed", schedule="failed"}', value: 1}

  - name: silence is not taken for health
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="KanidmRestoreOperatorAbsent"}', value: 1}]
      - expr: count by (namespace, target) (ALERTS{alertstate="firing", alertname="KanidmDrillNeverPassed"})
        eval_time: 3h
        exp_samples: [{labels: '{namespace="idp", target="idm"}', value: 1}]

  - name: a mass deletion alerts at the next scrape, and an ordinary one does not
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_journal_live_entries{namespace="idp",target="idm",kind="people"}', values: 2000 1990 1890 2000}
      - {series: 'kanidm_restore_journal_live_entries{namespace="idp",target="idm",kind="groups"}', values: 12 10 12 9}
    alert_rule_test:
      - {alertname: KanidmMassDeletion, eval_time: 1m}
      - alertname: KanidmMassDeletion
        eval_time: 2m
        exp_alerts:
          - exp_labels: {namespace: idp, target: idm, kind: people, severity: critical}
            exp_annotations:
              summary: 110 people of idp/idm have been deleted within an hour.
              description: &deleted "See what has gone:\nkubectl kanidm-restore log idm -n idp --since 1h --only-deleted"
      - alertname: KanidmMassDeletion
        eval_time: 3m
        exp_alerts:
          - exp_labels: {namespace: idp, target: idm, kind: groups, severity: critical}
            exp_annotations: {summary: 3 groups of idp/idm have been deleted within an hour., description: *deleted}

  - name: a journal that stays behind alerts, and a restart of its server does not
    interval: 1m
    input_series:
      - {series: 'kanidm_restore_journal_lag_seconds{namespace="idp",target="idm"}', values: 0 70 0 70 130 190 0}
    alert_rule_test:
      - {alertname: KanidmJournalLagging, eval_time: 2m}
      - alertname: KanidmJournalLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: {namespace: idp, target: idm, severity: warning}
            exp_annotations:
              summary: The journal of idp/idm is 3m 10s behind.
              description: "Those writes would go with the volume. See why:\nkubectl kanidm-restore status idm -n idp"
      - {alertname: KanidmJournalLagging, eval_time: 6m}
