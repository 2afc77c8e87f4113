//! Whether a schedule that can run protects its target, and what it has to say.

use api::{BackupPhase, Failure, KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus, Reason};
use jiff::Timestamp;
use kube::ResourceExt;
use model::Message;

use super::secondaries;
use crate::plan::after;

/// A backup may run this far into the time of the next.
const OVERDUE_SECONDS: i64 = 15 * 60;
/// A write that is this old was not merely on its way to the primary.
const LAG_SECONDS: i64 = 5 * 60;

pub fn overdue_at(due: Timestamp) -> Timestamp {
    after(due, OVERDUE_SECONDS)
}

/// One that is being deleted goes no further, however long a finalizer keeps it.
pub fn is_running(backup: &KanidmBackup) -> bool {
    !backup.phase().is_finished() && backup.metadata.deletion_timestamp.is_none()
}

/// `own` has the newest first. An error makes the schedule not Ready.
pub fn of(
    schedule: &KanidmBackupSchedule,
    own: &[&KanidmBackup],
    status: &KanidmBackupScheduleStatus,
    now: Timestamp,
) -> Result<(Reason, String), Failure> {
    let with_pins =
        |message: Message| status.pinned.iter().fold(message, |message, pin| message.and(pin.to_string())).to_string();
    match last_backup(own, status, now) {
        _ if schedule.spec.suspend => {
            Ok((Reason::Suspended, with_pins(Message::new("No backups are taken until spec.suspend is false."))))
        }
        Ok(message) => {
            Ok((if status.pinned.is_empty() { Reason::Scheduled } else { Reason::LargeLoss }, with_pins(message)))
        }
        Err((reason, message)) => Err(Failure::new(reason, with_pins(message))),
    }
}

fn last_backup(
    own: &[&KanidmBackup],
    status: &KanidmBackupScheduleStatus,
    now: Timestamp,
) -> Result<Message, (Reason, Message)> {
    if let Some(running) = own.iter().find(|backup| is_running(backup)) {
        let (name, its) = (running.name_any(), running.status.clone().unwrap_or_default());
        let is_overdue = status.next_schedule_time.is_some_and(|next| overdue_at(next) <= now);
        let trouble = its.reason.filter(|it| it.needs_attention());
        if let Some(reason) = trouble.or(is_overdue.then_some(Reason::BackupOverdue)) {
            let held_up = Message::new(format!("Its backup {name} is held up."));
            return Err((reason, held_up.then(Message::stored(&its.message))));
        }
    }
    let is_there = |backup: &&KanidmBackup| {
        let is_last = backup.creation_timestamp().map(|time| time.0) >= status.last_schedule_time;
        is_running(backup) || (backup.phase().is_finished() && is_last)
    };
    let last = own.iter().find(|backup| backup.phase().is_finished());
    let last = last.and_then(|backup| Some((backup.name_any(), backup.status.as_ref()?)));
    let (name, last) = match last {
        Some((name, last)) if last.phase == BackupPhase::Failed => {
            let message =
                Message::new(format!("Its last backup, {name}, failed.")).then(Message::stored(&last.message));
            return Err((last.reason.unwrap_or(Reason::BackupFailed), message));
        }
        _ if status.last_schedule_time > status.last_successful_time && !own.iter().any(is_there) => {
            let why = "Its last KanidmBackup was deleted, and had not completed. If that was not you, find out what prunes them.";
            return Err((Reason::BackupFailed, Message::new(why)));
        }
        None if status.last_successful_time.is_some() => return Ok(Message::new("Its last backup was good.")),
        None => return Ok(Message::new("No backup has finished yet.")),
        Some(last) => last,
    };
    let taken_at = last.backup.as_ref().map_or(now, |file| file.taken_at);
    let lacking = last.lacks.iter().min_by_key(|it| it.since);
    let lacks = lacking.map(secondaries::lacking);
    let message = Message::new(format!("Its last backup, {name}, is good.")).and(lacks.unwrap_or_default());
    match &last.retention_error {
        _ if lacking.is_some_and(|it| after(it.since, LAG_SECONDS) < taken_at) => {
            Err((Reason::ReplicationLagging, message.and("Check that the primary pulls from that member.")))
        }
        Some(error) => Err((Reason::RetentionFailed, message.and(error))),
        None => Ok(message),
    }
}
