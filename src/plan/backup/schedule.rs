//! When a schedule makes its next backup, and which of its finished ones it lets go.

use std::{cmp::Reverse, collections::BTreeSet};

use api::{
    BackupPhase, ConditionType, Failure, KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus, Reason, keys,
    label_value,
};
use jiff::Timestamp;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use model::{Format, Message, Rotation, clock};

use super::{standing, timetable::Timetable};
use crate::plan::{Event, Planned, Severity, conditions::Conditions, storing};

const HISTORY: u8 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Step<'a> {
    Create(Box<KanidmBackup>),
    Delete(&'a KanidmBackup),
    Save(Box<KanidmBackupScheduleStatus>),
    /// Nothing to do until it or one of its backups changes, or this time comes.
    Sleep(Option<Timestamp>),
}

/// `refusal` is what the API server said to the last `Create`, until its retry.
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
    let (mut own, others): (Vec<_>, Vec<_>) =
        backups.filter(|it| it.namespace() == schedule.namespace()).partition(is_own);
    let is_past = |time: &Timestamp| !clock::is_after(*time, now);
    // One from the future must not pass for the newest for as long as that lasts.
    own.sort_by_key(|backup| Reverse((created(backup).filter(is_past), created(backup), backup.name_any())));
    let taken_names = others.iter().map(|backup| backup.name_any()).collect();

    let saved = schedule.status.clone().unwrap_or_default();
    let mut status = KanidmBackupScheduleStatus { next_schedule_time: None, ..saved.clone() };
    let last_good = own.iter().find(|backup| backup.phase() == BackupPhase::Completed);
    let successes = [last_good.and_then(|backup| backup.moved_at()), saved.last_successful_time];
    status.last_successful_time = successes.into_iter().flatten().filter(is_past).max();
    if !saved.last_schedule_time.as_ref().is_none_or(is_past) {
        status.last_schedule_time = own.iter().copied().filter_map(created).find(is_past);
    }
    status.pinned = last_good.and_then(|it| it.status.as_ref()).map_or(&saved.pinned, |it| &it.pinned).clone();
    let news = match advance(schedule, &own, &taken_names, &mut status, now) {
        Ok(Some(backup)) => {
            let Some(words) = refusal else { return Step::Create(backup) };
            let name = backup.name_any();
            let message = format!("Cannot create {name}, and will keep trying. The API server says: {words}");
            Err(Failure::new(Reason::RequestRefused, Message::new(message).to_string()))
        }
        Ok(None) => standing::of(schedule, &own, &status, now),
        Err(failure) => Err(failure),
    };

    let is_ready = news.is_ok();
    let (reason, message) = news.unwrap_or_else(|failure| (failure.reason, failure.message));
    let generation = schedule.metadata.generation;
    let conditions = Conditions { saved: &saved.conditions, generation, now };
    let ready = conditions.of(ConditionType::Ready, is_ready, reason.into(), &message);
    (status.reason, status.message, status.conditions, status.observed_generation) =
        (Some(reason), message, vec![ready], generation);
    if status != saved {
        return Step::Save(status.into());
    }
    let finished = own.iter().filter(|backup| backup.is_settled() && backup.metadata.deletion_timestamp.is_none());
    let mut surplus = finished.skip(schedule.spec.history.unwrap_or(HISTORY).max(1).into());
    let mut times = status.next_schedule_time.into_iter().flat_map(|next| [next, standing::overdue_at(next)]);
    surplus.find(|it| Some(*it) != last_good).map_or(Step::Sleep(times.find(|time| *time > now)), |it| Step::Delete(it))
}

fn created(backup: &KanidmBackup) -> Option<Timestamp> {
    backup.creation_timestamp().map(|time| time.0)
}

/// Brings the times up to date, and gives the backup that is to be made now.
fn advance(
    schedule: &KanidmBackupSchedule,
    own: &[&KanidmBackup],
    taken_names: &BTreeSet<String>,
    status: &mut KanidmBackupScheduleStatus,
    now: Timestamp,
) -> Result<Option<Box<KanidmBackup>>, Failure> {
    let timetable = Timetable::read(&schedule.spec)?;
    storing::check_recipients(schedule.spec.template.encryption.as_ref())?;
    let began = schedule.creation_timestamp().map(|time| time.0).filter(|time| !clock::is_after(*time, now));
    let mut due = timetable.next_after(status.last_schedule_time.or(began).unwrap_or(now))?;
    if status.last_schedule_time.or(began).is_none() {
        due = schedule.status.as_ref().and_then(|saved| saved.next_schedule_time).map_or(due, |next| next.min(due));
    }
    // Its name comes from the first time that was missed, so that a restart cannot make it twice. It stands for them all.
    let name = |due: Timestamp| {
        let plain = format!("{}-{}", label_value(&schedule.name_any()), timetable.stamp(due));
        let mut names = [plain.clone()].into_iter().chain((2..).map(|number| format!("{plain}-{number}")));
        names.find(|name| !taken_names.contains(name)).unwrap_or_default()
    };
    while let Some(made) = own.iter().find(|backup| due <= now && backup.name_any() == name(due)) {
        let at = created(made).map_or(due, |time| time.clamp(due, now));
        (status.last_schedule_time, due) = (Some(at), timetable.next_after(at)?);
    }
    if schedule.spec.suspend {
        return Ok(None);
    }
    status.next_schedule_time = Some(due);
    if due > now || own.iter().any(|backup| standing::is_running(backup)) {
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
    Ok(Some(Box::new(KanidmBackup { metadata, spec: schedule.spec.template.as_admitted(), status: None })))
}

/// What is new in `after`.
pub fn events(before: &KanidmBackupScheduleStatus, after: &KanidmBackupScheduleStatus) -> Vec<Event> {
    let severity =
        if after.is_ready() && after.reason != Some(Reason::LargeLoss) { Severity::Normal } else { Severity::Warning };
    let news = after.reason.filter(|_| after.message != before.message);
    news.map(|reason| Event::new(severity, reason, "Schedule", &after.message)).into_iter().collect()
}
