//! Carries out each schedule's steps. It plans on the watches alone, so it asks nothing between scheduled times.

use std::sync::Arc;

use api::{KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus};
use futures::{StreamExt, channel::mpsc::UnboundedReceiver, stream::select};
use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::{Controller, WatchStreamExt, controller::Action},
};
use tracing::{Instrument, info, info_span, warn};

use super::{
    Shared,
    controller::{self, Events, readable, sleep_until},
    notices,
    request::{Error, Namespace},
    session::now,
};
use crate::{
    plan::{
        self,
        backup::schedule::{self, Step},
    },
    target::uid_of,
};

type Guarded = controller::Guarded<KanidmBackupSchedule>;

/// `changes` speaks whenever a backup has changed.
pub async fn run(shared: Arc<Shared>, events: Events<KanidmBackupSchedule>, changes: UnboundedReceiver<()>) {
    Controller::for_stream(events.applied_objects(), shared.schedules.clone())
        .reconcile_all_on(select(changes, shared.leadership.clone().changes()))
        .run(reconcile, retry, shared)
        .for_each(async |_| {})
        .await;
}

async fn reconcile(guarded: Arc<Guarded>, shared: Arc<Shared>) -> Result<Action, Error> {
    let span = info_span!("schedule", namespace = guarded.namespace(), name = guarded.name_any());
    let attended = shared.leadership.during_term(Box::pin(attend(&guarded, &shared)).instrument(span)).await;
    attended.unwrap_or(Ok(None)).map(sleep_until)
}

/// One step. The watches then show its effect, and ask for the next.
async fn attend(guarded: &Guarded, shared: &Shared) -> Result<Option<Timestamp>, Error> {
    let schedule = match &guarded.0 {
        Ok(schedule) => schedule,
        Err(invalid) => return notices::give_up(&shared.client, guarded, &invalid.error).await.map(|()| None),
    };
    shared.backups.wait_until_ready().await.map_err(Error::unsendable)?;
    let (known, namespace) = (shared.backups.state(), Namespace::of(&shared.client, schedule));
    let plan = |refusal: Option<&str>| schedule::plan(schedule, readable(&known), refusal, now());
    let backups = namespace.all::<KanidmBackup>();
    match plan(None) {
        Step::Sleep(until) => match schedule.status.clone().filter(|it| it.agent_image != Some(shared.args.image())) {
            Some(status) => save(shared, schedule, status).await?,
            None => return Ok(until),
        },
        Step::Save(status) => save(shared, schedule, *status).await?,
        Step::Delete(old) => drop(backups.delete(&old.name_any(), &uid_of(&old.metadata), None).await?),
        Step::Create(backup) => match backups.create(&backup).await {
            Ok(_) => info!(backup = backup.name_any(), "created"),
            Err(error) => {
                let address = (backup.name_any(), backup.namespace());
                // The watch may have yet to show the one that was just made.
                let is_just_made =
                    error.is_conflict() && !known.iter().any(|it| (it.name_any(), it.namespace()) == address);
                if !is_just_made && let Step::Save(status) = plan(Some(&error.to_string())) {
                    save(shared, schedule, *status).await?;
                }
                return Err(error);
            }
        },
    }
    Ok(None)
}

async fn save(
    shared: &Shared,
    schedule: &KanidmBackupSchedule,
    status: KanidmBackupScheduleStatus,
) -> Result<(), Error> {
    let news = schedule::events(&schedule.status.clone().unwrap_or_default(), &status);
    let status = KanidmBackupScheduleStatus { agent_image: Some(shared.args.image()), ..status };
    let changed = KanidmBackupSchedule { status: Some(status), ..schedule.clone() };
    Namespace::of(&shared.client, schedule).all().replace_status(&changed).await?;
    notices::publish(shared, schedule, news).await;
    Ok(())
}

fn retry(guarded: Arc<Guarded>, error: &Error, _: Arc<Shared>) -> Action {
    if !error.is_outdated() {
        warn!(namespace = guarded.namespace(), schedule = guarded.name_any(), %error, "will try again");
    }
    Action::requeue(plan::backoff(5))
}
