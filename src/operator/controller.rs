//! Watches KanidmRestores, and gives each one that is not settled a session.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use jiff::Timestamp;
use kube::{
    Api, Client, Resource, ResourceExt,
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use tokio::time::Instant;
use tracing::{Instrument, info_span, warn};

use super::{
    access::Access,
    args::{Args, Rights},
    invalid,
    leadership::Leadership,
    observe::{Observer, Wake},
    request::Error,
    session::Session,
    shared::{Guarded, Shared},
};
use crate::{
    api::{KanidmRestore, KanidmRestoreStatus, Uid, history},
    plan,
};

/// A page is parsed whole before it is shrunk, and the memory that this takes is not given back.
const PAGE_SIZE: u32 = 25;

/// What the probes and the metrics see of one controller.
pub struct Watch {
    pub store: Store<Guarded>,
    pub access: Arc<Access>,
}

struct Sessions {
    access: Arc<Access>,
    shared: Shared,
    rights: Rights,
    wake: mpsc::UnboundedSender<ObjectRef<Guarded>>,
    /// A session is taken out of here while it runs.
    idle: Mutex<HashMap<Uid, Idle>>,
}

#[derive(Default)]
struct Idle {
    /// With the start of its term. In a later one, another leader may have acted since.
    session: Option<(Session, Option<Instant>)>,
    failures: u32,
    /// The restore needs no more, though the watch may not show that yet.
    settled: bool,
}

/// The restores of one namespace or of all, and the controller that keeps them current. It acts only while leading.
pub fn start(
    client: &Client,
    namespace: Option<&str>,
    args: &Args,
    leadership: Leadership,
) -> (Watch, impl Future<Output = ()> + use<>) {
    let api = namespace
        .map_or_else(|| Api::<Guarded>::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
    let (store, writer) = reflector::store();
    let (wake, woken) = mpsc::unbounded();
    let shared = Shared {
        client: client.clone(),
        image: args.image.clone(),
        job_defaults: args.job_defaults.clone(),
        instance: args.pod_name.clone(),
        leadership: leadership.clone(),
        store: store.clone(),
    };
    let access = Arc::new(Access::new(namespace, args));
    let sessions =
        Arc::new(Sessions { access: Arc::clone(&access), shared, rights: args.rights, wake, idle: Mutex::default() });
    let watched = Arc::clone(&sessions);
    let restores = watcher(api.clone(), watcher::Config::default().page_size(PAGE_SIZE))
        .default_backoff()
        .modify(shrink)
        .reflect(writer)
        .inspect(move |event| match event {
            Ok(watcher::Event::Delete(_) | watcher::Event::InitDone) => watched.end_orphaned(),
            Err(error) => {
                warn!(%error, "cannot watch KanidmRestores, and will try again");
                watched.access.doubt();
            }
            Ok(_) => {}
        })
        .applied_objects();
    let controller =
        Controller::for_stream(restores, store.clone()).reconcile_on(woken).reconcile_all_on(leadership.changes());
    let watch = Watch { store, access: Arc::clone(&access) };
    (watch, async move {
        tokio::select! {
            () = controller.run(reconcile, retry, sessions).for_each(async |_| {}) => {}
            never = access.check(api) => match never {},
        }
    })
}

/// Settled restores pile up, and only the metrics read them.
fn shrink(guarded: &mut Guarded) {
    guarded.meta_mut().managed_fields = None;
    let Some(restore) = guarded.0.as_mut().ok().filter(|restore| plan::is_settled(restore)) else { return };
    restore.metadata.annotations = None;
    restore.status = restore.status.take().map(|status| KanidmRestoreStatus {
        phase: status.phase,
        reason: status.reason,
        phase_timestamps: status.phase_timestamps,
        backup: status.backup,
        outage: status.outage,
        ..KanidmRestoreStatus::default()
    });
}

async fn reconcile(guarded: Arc<Guarded>, sessions: Arc<Sessions>) -> Result<Action, Error> {
    let attended = sessions.shared.leadership.during_term(attend(&guarded, &sessions)).await;
    attended.unwrap_or_else(|| {
        sessions.idle().clear();
        Ok(Action::await_change())
    })
}

/// Every restore is reconciled at once on a start, so the large futures are boxed for the few that need them.
async fn attend(guarded: &Guarded, sessions: &Sessions) -> Result<Action, Error> {
    let span = info_span!("restore", namespace = guarded.namespace(), name = guarded.name_any());
    let restore = match &guarded.0 {
        Ok(restore) if plan::is_settled(restore) => {
            sessions.idle().remove(&restore.id().uid);
            return Ok(Action::await_change());
        }
        Ok(restore) => restore,
        Err(invalid) => {
            Box::pin(invalid::give_up(&sessions.shared.client, guarded, &invalid.error)).instrument(span).await?;
            return Ok(Action::await_change());
        }
    };
    let next = Box::pin(drive(sessions, restore, ObjectRef::from_obj(guarded))).instrument(span).await?;
    Ok(next.map_or(Action::await_change(), |time| {
        Action::requeue(time.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO))
    }))
}

async fn drive(
    sessions: &Sessions,
    restore: &KanidmRestore,
    reference: ObjectRef<Guarded>,
) -> Result<Option<Timestamp>, Error> {
    let uid = restore.id().uid;
    if sessions.idle().get(&uid).is_some_and(|idle| idle.settled) {
        return Ok(None);
    }
    let term = sessions.shared.leadership.term().map(|term| term.began);
    let kept = sessions.idle().get_mut(&uid).and_then(|idle| idle.session.take());
    let mut session = match kept {
        Some((session, kept_in)) if kept_in == term => session,
        _ => open(sessions, restore, reference).await?,
    };
    let next = session.run(&sessions.shared).await;
    match next {
        Ok(None) => drop(sessions.idle().insert(uid, Idle { settled: session.is_settled(), ..Idle::default() })),
        Ok(Some(_)) => drop(sessions.idle().insert(uid, Idle { session: Some((session, term)), ..Idle::default() })),
        Err(_) => sessions.idle().entry(uid).or_default().session = Some((session, term)),
    }
    next
}

async fn open(sessions: &Sessions, restore: &KanidmRestore, reference: ObjectRef<Guarded>) -> Result<Session, Error> {
    let sender = sessions.wake.clone();
    let wake: Wake = Arc::new(move || drop(sender.unbounded_send(reference.clone())));
    match Observer::of_restore(&sessions.shared.client, restore, sessions.rights, &wake).await {
        Ok(observer) => Ok(Session::new(observer, Arc::new(restore.clone()))),
        Err(error) if history::phase(restore).is_finished() => Err(error),
        Err(error) => invalid::report_unreadable_world(&sessions.shared.client, restore, &error).await.and(Err(error)),
    }
}

fn retry(guarded: Arc<Guarded>, error: &Error, sessions: Arc<Sessions>) -> Action {
    warn!(namespace = guarded.namespace(), name = guarded.name_any(), %error, "will try again");
    if error.is_forbidden() {
        sessions.access.doubt();
    }
    let mut idle = sessions.idle();
    let failures = &mut idle.entry(guarded.uid().unwrap_or_default().into()).or_default().failures;
    *failures += 1;
    Action::requeue(plan::backoff(*failures))
}

impl Sessions {
    fn idle(&self) -> MutexGuard<'_, HashMap<Uid, Idle>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A restore whose finalizer was removed by hand is never reconciled again.
    fn end_orphaned(&self) {
        self.idle().retain(|uid, _| {
            self.shared.store.find(|restore| restore.meta().uid.as_deref() == Some(uid.as_str())).is_some()
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kube::core::DeserializeGuard;
    use serde_json::json;

    use super::*;
    use crate::operator::metrics;

    #[test]
    fn a_shrunken_restore_gives_the_same_metrics() {
        let (began, ended) = ("2026-01-01T10:00:00Z", "2026-01-01T10:00:20Z");
        for labels in [json!({}), json!({crate::api::keys::DRILL: "idm"})] {
            let whole: KanidmRestore = serde_json::from_value(json!({
                "metadata": {"name": "r", "namespace": "auth", "labels": labels},
                "spec": {"targetRef": {"name": "idm"}, "source": {"local": {}}, "dryRun": labels != json!({})},
                "status": {
                    "phase": "Completed", "reason": "Restored", "message": "Every member holds the backup.",
                    "phaseTimestamps": {"Staging": began, "Completed": ended},
                    "outage": {"startedAt": began, "endedAt": ended},
                    "backup": {"name": "b", "takenAt": began, "domain": "example.com", "entries": 1},
                },
            }))
            .unwrap();
            let mut guarded = DeserializeGuard(Ok(whole.clone()));
            shrink(&mut guarded);
            let shrunken = guarded.0.unwrap();
            let render = |restore| -> BTreeSet<_> {
                metrics::render([restore].into_iter(), ended.parse().unwrap()).lines().map(str::to_owned).collect()
            };
            assert_ne!(shrunken, whole);
            assert_eq!(render(&shrunken), render(&whole));
        }
    }
}
