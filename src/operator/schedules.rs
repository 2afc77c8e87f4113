//! Carries out each schedule's steps. It plans on the watches alone, so it asks nothing between scheduled times.

use std::sync::Arc;

use api::{AgentImageRef, KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus};
use futures::{StreamExt, channel::mpsc::UnboundedReceiver, stream::select};
use kube::{
    Api, ResourceExt,
    api::DeleteParams,
    runtime::{Controller, WatchStreamExt, controller::Action},
};
use tracing::{Instrument, info, info_span, warn};

use super::{
    controller::{self, Events, sleep_until},
    invalid,
    request::{self, Error, as_operator, send},
    session::{Shared, now},
};
use crate::{
    jobs::AgentImage,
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
    attended.unwrap_or(Ok(Action::await_change()))
}

/// One step. The watches then show its effect, and ask for the next.
async fn attend(guarded: &Guarded, shared: &Shared) -> Result<Action, Error> {
    let client = &shared.client;
    let schedule = match &guarded.0 {
        Ok(schedule) => schedule,
        Err(invalid) => {
            return invalid::give_up(client, guarded, &invalid.error).await.map(|()| Action::await_change());
        }
    };
    shared.backups.wait_until_ready().await.map_err(|error| Error::Unsendable(error.to_string()))?;
    let (known, namespace) = (shared.backups.state(), schedule.namespace().unwrap_or_default());
    let plan = |refusal: Option<&str>| {
        schedule::plan(schedule, known.iter().filter_map(|backup| backup.0.as_ref().ok()), refusal, now())
    };
    let backups = Api::<KanidmBackup>::namespaced(client.clone(), &namespace);
    match plan(None) {
        Step::Sleep(until) => match schedule.status.clone().filter(|it| it.agent_image != Some(image(shared))) {
            Some(status) => save(shared, schedule, status).await?,
            None => return Ok(sleep_until(until)),
        },
        Step::Save(status) => save(shared, schedule, *status).await?,
        Step::Delete(old) => {
            request::delete(&backups, &old.name_any(), &uid_of(&old.metadata), DeleteParams::background()).await?;
        }
        Step::Create(backup) => match send(backups.create(&as_operator(), &backup)).await {
            Ok(_) => info!(backup = backup.name_any(), "created"),
            // The watch has yet to show the one that was just made.
            Err(error)
                if error.is_conflict()
                    && !known
                        .iter()
                        .any(|it| it.name_any() == backup.name_any() && it.namespace() == backup.namespace()) =>
            {
                return Err(error);
            }
            Err(error) => {
                if let Step::Save(status) = plan(Some(&error.to_string())) {
                    save(shared, schedule, *status).await?;
                }
                return Err(error);
            }
        },
    }
    Ok(Action::await_change())
}

async fn save(
    shared: &Shared,
    schedule: &KanidmBackupSchedule,
    status: KanidmBackupScheduleStatus,
) -> Result<(), Error> {
    let api = Api::<KanidmBackupSchedule>::namespaced(shared.client.clone(), &schedule.namespace().unwrap_or_default());
    let news = schedule::events(&schedule.status.clone().unwrap_or_default(), &status);
    let status = KanidmBackupScheduleStatus { agent_image: Some(image(shared)), ..status };
    let changed = KanidmBackupSchedule { status: Some(status), ..schedule.clone() };
    send(api.replace_status(&schedule.name_any(), &as_operator(), &changed)).await?;
    request::publish_events(&shared.client, &shared.args.pod_name, schedule, news).await;
    Ok(())
}

fn image(shared: &Shared) -> AgentImageRef {
    let AgentImage { reference, pull_policy, pull_secrets } = shared.args.image.clone();
    AgentImageRef { reference, pull_policy, pull_secrets }
}

fn retry(guarded: Arc<Guarded>, error: &Error, _: Arc<Shared>) -> Action {
    if !error.is_outdated() {
        warn!(namespace = guarded.namespace(), schedule = guarded.name_any(), %error, "will try again");
    }
    Action::requeue(plan::backoff(5))
}
