//! Watches restores or backups, and gives each one that is not settled a session.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use api::{KanidmRestore, KanidmRestoreStatus, Uid, client::Object};
use futures::{StreamExt, channel::mpsc, stream::BoxStream};
use jiff::Timestamp;
use kube::{
    Api, Client, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::{
        Controller, WatchStreamExt,
        controller::{Action, Config},
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use tokio::time::Instant;
use tracing::{Instrument, info_span, warn};

use super::{
    Shared,
    access::Access,
    notices,
    observe::Wake,
    request::Error,
    session::{Controlled, Session},
};
use crate::{
    plan::{self, Planned},
    target::uid_of,
};

/// A page is parsed whole before it is shrunk, and the memory that this takes is not given back.
const PAGE_SIZE: u32 = 25;
/// A timer does not notice that the clock was set, or that its machine slept.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

/// One object that cannot be read must not end the watch of the others.
pub type Guarded<K> = DeserializeGuard<K>;
pub type Events<K> = BoxStream<'static, watcher::Result<watcher::Event<Guarded<K>>>>;

struct Sessions<K: Controlled> {
    shared: Arc<Shared>,
    store: Store<Guarded<K>>,
    wake: mpsc::UnboundedSender<ObjectRef<Guarded<K>>>,
    /// A session is taken out of here while it runs.
    idle: Mutex<HashMap<Uid, Idle<K>>>,
}

struct Idle<K> {
    /// With the start of its term. In a later one, another leader may have acted since.
    session: Option<(Session<K>, Option<Instant>)>,
    failures: u32,
    /// The object needs no more, though the watch may not show that yet.
    is_settled: bool,
}

pub fn readable<K>(objects: &[Arc<Guarded<K>>]) -> impl Iterator<Item = &K> {
    objects.iter().filter_map(|object| object.0.as_ref().ok())
}

pub fn api<K: Object>(client: &Client, namespace: Option<&str>) -> Api<Guarded<K>> {
    namespace.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace))
}

/// It sends no request until its events are asked for.
pub fn watch<K: Object>(
    client: &Client,
    namespace: Option<&str>,
    access: &Arc<Access>,
    shrink: fn(&mut K),
) -> (Store<Guarded<K>>, Events<K>) {
    let ((store, writer), access) = (reflector::store(), Arc::clone(access));
    let events = watcher(api(client, namespace), watcher::Config::default().page_size(PAGE_SIZE))
        .default_backoff()
        .modify(move |object: &mut Guarded<K>| {
            object.meta_mut().managed_fields = None;
            object.0.iter_mut().for_each(shrink);
        })
        .reflect(writer)
        .inspect(move |event| {
            if let Err(error) = event {
                warn!(%error, "cannot watch {}s, and will try again", K::kind(&()));
                access.doubt();
            }
        });
    (store, events.boxed())
}

/// Settled restores pile up, and only the metrics read them.
pub fn shrink(restore: &mut KanidmRestore) {
    if !restore.is_settled() {
        return;
    }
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

pub fn run<K: Controlled>(
    shared: &Arc<Shared>,
    store: Store<Guarded<K>>,
    events: Events<K>,
) -> impl Future<Output = ()> + use<K> {
    let (wake, woken) = mpsc::unbounded();
    let sessions =
        Arc::new(Sessions { shared: Arc::clone(shared), store: store.clone(), wake, idle: Mutex::default() });
    let watched = Arc::clone(&sessions);
    // One that has gone without being settled is never reconciled again.
    let events = events.inspect(move |event| {
        if let Ok(watcher::Event::Delete(_) | watcher::Event::InitDone) = event {
            watched.idle().retain(|uid, _| watched.store.find(|it| uid_of(it.meta()) == *uid).is_some());
        }
    });
    Controller::for_stream(events.applied_objects(), store)
        .with_config(Config::default().concurrency(K::AT_ONCE))
        .reconcile_on(woken)
        .reconcile_all_on(shared.leadership.clone().changes())
        .run(reconcile, retry, sessions)
        .for_each(async |_| {})
}

async fn reconcile<K: Controlled>(guarded: Arc<Guarded<K>>, sessions: Arc<Sessions<K>>) -> Result<Action, Error> {
    if guarded.0.as_ref().is_ok_and(K::is_settled) {
        sessions.idle().remove(&uid_of(guarded.meta()));
        return Ok(Action::await_change());
    }
    let span = info_span!("object", kind = %K::kind(&()), namespace = guarded.namespace(), name = guarded.name_any());
    // Every object is reconciled at once on a start, so the large future is boxed for the few that need it.
    let attended = sessions.shared.leadership.during_term(Box::pin(attend(&guarded, &sessions)).instrument(span)).await;
    let next = attended.unwrap_or_else(|| {
        sessions.idle().clear();
        Ok(None)
    });
    next.map(sleep_until)
}

async fn attend<K: Controlled>(guarded: &Guarded<K>, sessions: &Sessions<K>) -> Result<Option<Timestamp>, Error> {
    let (shared, uid) = (&*sessions.shared, uid_of(guarded.meta()));
    let object = match &guarded.0 {
        Err(invalid) => return notices::give_up(&shared.client, guarded, &invalid.error).await.map(|()| None),
        Ok(_) if sessions.idle().get(&uid).is_some_and(|idle| idle.is_settled) => return Ok(None),
        Ok(object) => object,
    };
    let term = shared.leadership.term().map(|term| term.began);
    let kept = sessions.idle().get_mut(&uid).and_then(|idle| idle.session.take());
    let mut session = match kept {
        Some((session, kept_in)) if kept_in == term => session,
        _ => {
            let (sender, reference) = (sessions.wake.clone(), ObjectRef::from_obj(guarded));
            let wake: Wake = Arc::new(move || drop(sender.unbounded_send(reference.clone())));
            Session::open(shared, object, &wake).await?
        }
    };
    let next = session.run(shared, &sessions.store).await;
    let mut idle = sessions.idle();
    let failures = idle.get(&uid).filter(|_| next.is_err()).map_or(0, |idle| idle.failures);
    let (is_settled, goes_on) = (session.is_settled(), !matches!(next, Ok(None)));
    idle.insert(uid, Idle { session: goes_on.then_some((session, term)), failures, is_settled });
    next
}

fn retry<K: Controlled>(guarded: Arc<Guarded<K>>, error: &Error, sessions: Arc<Sessions<K>>) -> Action {
    warn!(kind = %K::kind(&()), namespace = guarded.namespace(), name = guarded.name_any(), %error, "will try again");
    if error.is_forbidden() {
        sessions.shared.access.doubt();
    }
    let mut idle = sessions.idle();
    let idle = idle.entry(uid_of(guarded.meta())).or_insert(Idle { session: None, failures: 0, is_settled: false });
    idle.failures += 1;
    Action::requeue(plan::backoff(idle.failures))
}

/// Waking early costs no request.
pub fn sleep_until(time: Option<Timestamp>) -> Action {
    time.map_or(Action::await_change(), |time| {
        Action::requeue(time.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO).min(LONGEST_SLEEP))
    })
}

impl<K: Controlled> Sessions<K> {
    fn idle(&self) -> MutexGuard<'_, HashMap<Uid, Idle<K>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::operator::metrics;

    #[test]
    fn a_shrunken_restore_gives_the_same_metrics() {
        let (began, ended) = ("2026-01-01T10:00:00Z", "2026-01-01T10:00:20Z");
        for labels in [json!({}), json!({api::keys::DRILL: "idm"})] {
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
            let mut shrunken = whole.clone();
            shrink(&mut shrunken);
            let render = |restore| -> BTreeSet<_> {
                metrics::render([restore].into_iter(), [].iter(), [].iter(), ended.parse().unwrap())
                    .lines()
                    .map(str::to_owned)
                    .collect()
            };
            assert_ne!(shrunken, whole);
            assert_eq!(render(&shrunken), render(&whole));
        }
    }
}
