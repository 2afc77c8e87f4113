//! The metrics of backups and their schedules.

use api::{BackupPhase, KanidmBackup, KanidmBackupSchedule, history::since, keys::SCHEDULE, label_value};
use jiff::Timestamp;
use kube::ResourceExt;
use model::clock;
use prometheus_client::registry::Registry;

use super::{Gauges, grouped, labels, with};
use crate::target::label;

pub fn record<'a>(
    registry: &mut Registry,
    backups: impl Iterator<Item = &'a KanidmBackup>,
    schedules: impl Iterator<Item = &'a KanidmBackupSchedule>,
    now: Timestamp,
) {
    let mut gauges = |name, help| Gauges::register(registry, name, help);
    let passed = gauges("last_backup_passed", "1 if the last backup to finish was verified and stored, else 0");
    let age = gauges("last_good_backup_age_seconds", "The present age of the last good backup");
    let size = gauges("last_good_backup_size_bytes", "Its size as stored");
    let duration = gauges("last_good_backup_duration_seconds", "How long it took");
    let schedule_age = gauges("schedule_age_seconds", "How long the KanidmBackupSchedule has existed");
    let ready = gauges("schedule_ready", "1 if the KanidmBackupSchedule is Ready, else 0");
    let loss_age = gauges(
        "schedule_large_loss_age_seconds",
        "How long ago a backup showed a large loss, while the one before is pinned",
    );

    // One from the future would look fresh for as long as that lasts.
    let is_past = |backup: &&KanidmBackup| {
        let taken_at = backup.status.as_ref().and_then(|status| Some(status.backup.as_ref()?.taken_at));
        backup.moved_at().max(taken_at).is_none_or(|time| !clock::is_after(time, now))
    };
    let finished = grouped(backups.filter(|backup| backup.phase().is_finished()).filter(is_past), |backup| {
        with(&labels(*backup, &backup.spec.target_ref), "schedule", label(&backup.metadata, SCHEDULE))
    });
    for (ref labels, mut backups) in finished {
        backups.sort_by_key(|backup| backup.moved_at());
        let is_good = |backup: &&&KanidmBackup| backup.phase() == BackupPhase::Completed;
        passed.set(labels, backups.last().is_some_and(|last| is_good(&last)));
        let Some(status) = backups.iter().rfind(is_good).and_then(|good| good.status.as_ref()) else { continue };
        if let Some(file) = &status.backup {
            age.set(labels, since(file.taken_at, now).as_secs() as f64);
            size.set(labels, file.bytes as f64);
        }
        if let Some((start, end)) = status.start_time.zip(status.completion_time) {
            duration.set(labels, since(start, end).as_secs_f64());
        }
    }
    for schedule in schedules {
        let mut labels = labels(schedule, &schedule.spec.template.target_ref);
        labels.push(("schedule", label_value(&schedule.name_any())));
        let created = schedule.creation_timestamp().map_or(now, |time| time.0);
        schedule_age.set(&labels, created.duration_until(now).abs().as_secs() as f64);
        let status = schedule.status.clone().unwrap_or_default();
        ready.set(&labels, status.is_ready());
        if let Some(noticed_at) = status.pinned.iter().map(|pin| pin.noticed_at).max() {
            loss_age.set(&labels, since(noticed_at, now).as_secs() as f64);
        }
    }
}
