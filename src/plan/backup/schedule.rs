//! When a schedule makes its next backup, and which of its finished ones it lets go.

use std::cmp::Reverse;

use jiff::Timestamp;
use kube::{Resource, ResourceExt, api::ObjectMeta};

use super::{is_settled, timetable::Timetable};
use crate::{
    api::{
        BackupPhase, ConditionType, Failure, KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus, Reason,
        keys, label_value,
    },
    model::{Format, Message, Rotation},
    plan::{Event, Severity, conditions::Conditions, storing},
};

const HISTORY: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Step<'a> {
    Create(Box<KanidmBackup>),
    Delete(&'a KanidmBackup),
    Save(Box<KanidmBackupScheduleStatus>),
    /// Nothing to do until it or one of its backups changes, or this time comes.
    Sleep(Option<Timestamp>),
}

/// `backups` are those in its namespace. `refusal` is what the API server said to the last `Create`, until its retry.
pub fn plan<'a>(
    schedule: &KanidmBackupSchedule,
    backups: impl Iterator<Item = &'a KanidmBackup>,
    refusal: Option<&str>,
    now: Timestamp,
) -> Step<'a> {
    if schedule.metadata.deletion_timestamp.is_some() {
        return Step::Sleep(None);
    }
    let is_own = |backup: &&KanidmBackup| {
        backup.owner_references().iter().any(|it| Some(&it.uid) == schedule.meta().uid.as_ref())
    };
    let mut own: Vec<_> = backups.filter(is_own).collect();
    own.sort_by_key(|backup| Reverse((backup.creation_timestamp(), backup.name_any())));

    let saved = schedule.status.clone().unwrap_or_default();
    let mut status = KanidmBackupScheduleStatus { next_schedule_time: None, ..saved.clone() };
    let last_good = own.iter().find(|backup| backup.phase() == BackupPhase::Completed);
    status.last_successful_time = last_good.and_then(|backup| backup.moved_at()).max(saved.last_successful_time);
    let news = match advance(schedule, &own, &mut status, now) {
        Ok(Some(backup)) => match refusal {
            None => return Step::Create(backup),
            Some(words) => Err(Failure::new(
                Reason::RequestRefused,
                Message::new(format!(
                    "Cannot create {}, and will keep trying. The API server says: {words}",
                    backup.name_any()
                ))
                .to_string(),
            )),
        },
        Ok(None) => standing(schedule, &own),
        Err(failure) => Err(failure),
    };

    let is_ready = news.is_ok();
    let (reason, message) = news.unwrap_or_else(|failure| (failure.reason, failure.message));
    let generation = schedule.metadata.generation;
    let ready = Conditions { saved: &saved.conditions, generation, now }.of(
        ConditionType::Ready,
        is_ready,
        reason.into(),
        &message,
    );
    (status.reason, status.message, status.conditions, status.observed_generation) =
        (Some(reason), message, vec![ready], generation);
    if status != saved {
        return Step::Save(status.into());
    }
    let finished = own.iter().filter(|backup| is_settled(backup) && backup.metadata.deletion_timestamp.is_none());
    let mut surplus = finished.skip(schedule.spec.history.unwrap_or(HISTORY).max(1).into());
    match surplus.find(|backup| Some(*backup) != last_good) {
        Some(backup) => Step::Delete(backup),
        None => Step::Sleep(status.next_schedule_time.filter(|next| *next > now)),
    }
}

/// Brings the times up to date, and gives the backup that is to be made now.
fn advance(
    schedule: &KanidmBackupSchedule,
    own: &[&KanidmBackup],
    status: &mut KanidmBackupScheduleStatus,
    now: Timestamp,
) -> Result<Option<Box<KanidmBackup>>, Failure> {
    let timetable = Timetable::read(&schedule.spec)?;
    storing::check_recipients(schedule.spec.template.encryption.as_ref())?;
    let created = schedule.creation_timestamp().map_or(now, |time| time.0);
    let mut due = timetable.next_after(status.last_schedule_time.unwrap_or(created))?;
    // Its name comes from the first time that was missed, so that a restart cannot make it twice. It stands for them all.
    let name = |due: Timestamp| format!("{}-{}", label_value(&schedule.name_any()), due.strftime("%Y%m%d-%H%M"));
    while let Some(made) = own.iter().find(|backup| backup.name_any() == name(due)) {
        let at = made.creation_timestamp().map_or(due, |time| time.0.max(due));
        (status.last_schedule_time, due) = (Some(at), timetable.next_after(at)?);
    }
    if schedule.spec.suspend {
        return Ok(None);
    }
    status.next_schedule_time = Some(due);
    if due > now || !own.iter().all(|backup| backup.phase().is_finished()) {
        return Ok(None);
    }
    let rotation = Rotation {
        format: Format,
        schedule: format!("{}/{}", schedule.namespace().unwrap_or_default(), schedule.name_any()),
        time_zone: timetable.zone_name.to_owned(),
        retention: schedule.spec.retention,
    };
    let metadata = ObjectMeta {
        name: Some(name(due)),
        namespace: schedule.namespace(),
        labels: Some([(keys::SCHEDULE.to_owned(), label_value(&schedule.name_any()))].into()),
        annotations: serde_json::to_string(&rotation).ok().map(|json| [(keys::RETENTION.to_owned(), json)].into()),
        owner_references: Some(schedule.owner_ref(&()).into_iter().collect()),
        ..ObjectMeta::default()
    };
    Ok(Some(Box::new(KanidmBackup { metadata, spec: schedule.spec.template.clone(), status: None })))
}

fn standing(schedule: &KanidmBackupSchedule, own: &[&KanidmBackup]) -> Result<(Reason, String), Failure> {
    if schedule.spec.suspend {
        return Ok((Reason::Suspended, "No backups are taken until spec.suspend is false.".to_owned()));
    }
    let last = own.iter().find(|backup| backup.phase().is_finished());
    match last.and_then(|backup| Some((backup.name_any(), backup.status.as_ref()?))) {
        None => Ok((Reason::Scheduled, "No backup has finished yet.".to_owned())),
        Some((name, last)) if last.phase == BackupPhase::Completed => {
            Ok((Reason::Scheduled, format!("Its last backup, {name}, is good.")))
        }
        Some((name, last)) => {
            let message =
                Message::new(format!("Its last backup, {name}, failed.")).then(Message::stored(&last.message));
            Err(Failure::new(last.reason.unwrap_or(Reason::BackupFailed), message.to_string()))
        }
    }
}

/// What is new in `after`.
pub fn events(before: &KanidmBackupScheduleStatus, after: &KanidmBackupScheduleStatus) -> Vec<Event> {
    let is_ready = after.conditions.iter().all(|condition| condition.status == "True");
    let severity = if is_ready { Severity::Normal } else { Severity::Warning };
    let news = after.reason.filter(|_| after.message != before.message);
    news.map(|reason| Event::new(severity, reason, "Schedule", &after.message)).into_iter().collect()
}
