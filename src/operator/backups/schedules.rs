//! Carries out each schedule's steps. It plans on the watches alone, so it asks nothing between scheduled times.

use std::sync::Arc;

use futures::{StreamExt, channel::mpsc::UnboundedReceiver, stream::select};
use kube::{
    Api, Client, ResourceExt,
    api::DeleteParams,
    core::DeserializeGuard,
    runtime::{Controller, WatchStreamExt, controller::Action},
};
use tracing::{Instrument, info, info_span, warn};

use super::watching::{Events, Stores, sleep_until};
use crate::{
    api::{KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus},
    operator::{
        events, invalid,
        leadership::Leadership,
        request::{self, Error, as_operator, send},
        session::now,
    },
    plan::{
        self,
        backup::schedule::{self, Step},
    },
    target::uid_of,
};

type Guarded = DeserializeGuard<KanidmBackupSchedule>;

struct Context {
    client: Client,
    instance: String,
    leadership: Leadership,
    stores: Stores,
}

/// `changes` speaks whenever a backup has changed.
pub async fn run(
    client: Client,
    instance: String,
    leadership: Leadership,
    stores: Stores,
    events: Events<KanidmBackupSchedule>,
    changes: UnboundedReceiver<()>,
) {
    let controller = Controller::for_stream(events.applied_objects(), stores.schedules.clone());
    let controller = controller.reconcile_all_on(select(changes, leadership.clone().changes()));
    controller
        .run(reconcile, retry, Arc::new(Context { client, instance, leadership, stores }))
        .for_each(async |_| {})
        .await;
}

async fn reconcile(guarded: Arc<Guarded>, context: Arc<Context>) -> Result<Action, Error> {
    let span = info_span!("schedule", namespace = guarded.namespace(), name = guarded.name_any());
    let attended = context.leadership.during_term(Box::pin(attend(&guarded, &context)).instrument(span)).await;
    attended.unwrap_or(Ok(Action::await_change()))
}

/// One step. The watches then show its effect, and ask for the next.
async fn attend(guarded: &Guarded, context: &Context) -> Result<Action, Error> {
    let Context { client, stores, .. } = context;
    let schedule = match &guarded.0 {
        Ok(schedule) => schedule,
        Err(invalid) => {
            return invalid::report_unreadable(client, guarded, &invalid.error).await.map(|()| Action::await_change());
        }
    };
    stores.backups.wait_until_ready().await.map_err(|error| Error::Unsendable(error.to_string()))?;
    let (known, namespace) = (stores.backups.state(), schedule.namespace().unwrap_or_default());
    let plan = |refusal: Option<&str>| {
        schedule::plan(schedule, known.iter().filter_map(|backup| backup.0.as_ref().ok()), refusal, now())
    };
    let backups = Api::<KanidmBackup>::namespaced(client.clone(), &namespace);
    match plan(None) {
        Step::Sleep(until) => return Ok(sleep_until(until)),
        Step::Save(status) => save(context, schedule, *status).await?,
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
                    save(context, schedule, *status).await?;
                }
                return Err(error);
            }
        },
    }
    Ok(Action::await_change())
}

async fn save(
    context: &Context,
    schedule: &KanidmBackupSchedule,
    status: KanidmBackupScheduleStatus,
) -> Result<(), Error> {
    let api =
        Api::<KanidmBackupSchedule>::namespaced(context.client.clone(), &schedule.namespace().unwrap_or_default());
    let news = schedule::events(&schedule.status.clone().unwrap_or_default(), &status);
    let changed = KanidmBackupSchedule { status: Some(status), ..schedule.clone() };
    send(api.replace_status(&schedule.name_any(), &as_operator(), &changed)).await?;
    events::publish(&context.client, &context.instance, schedule, news).await;
    Ok(())
}

fn retry(guarded: Arc<Guarded>, error: &Error, _: Arc<Context>) -> Action {
    if !error.is_outdated() {
        warn!(namespace = guarded.namespace(), schedule = guarded.name_any(), %error, "will try again");
    }
    Action::requeue(plan::backoff(5))
}
