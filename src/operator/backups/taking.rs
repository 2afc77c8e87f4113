//! Gives each backup that is not settled a session.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{
    StreamExt,
    channel::mpsc::{self, UnboundedSender},
};
use jiff::Timestamp;
use kube::{
    Client, Resource, ResourceExt,
    core::DeserializeGuard,
    runtime::{Controller, WatchStreamExt, controller::Action, reflector::ObjectRef, watcher::Event},
};
use tracing::{Instrument, info_span, warn};

use super::{
    session::Session,
    watching::{Events, Stores, sleep_until},
};
use crate::{
    api::{KanidmBackup, Uid},
    operator::{args::Args, invalid, leadership::Leadership, observe::Wake, request::Error},
    plan::{self, backup::is_settled},
    target::uid_of,
};

type Guarded = DeserializeGuard<KanidmBackup>;

struct Sessions {
    client: Client,
    args: Args,
    leadership: Leadership,
    wake: UnboundedSender<ObjectRef<Guarded>>,
    /// A session is taken out of here while it runs.
    idle: Mutex<HashMap<Uid, Session>>,
}

/// `changed` is told whenever a backup has.
pub async fn run(
    client: Client,
    args: Args,
    leadership: Leadership,
    stores: Stores,
    events: Events<KanidmBackup>,
    changed: UnboundedSender<()>,
) {
    let ((wake, woken), elections) = (mpsc::unbounded(), leadership.clone().changes());
    let sessions = Arc::new(Sessions { client, args, leadership, wake, idle: Mutex::default() });
    let (watched, store) = (Arc::clone(&sessions), stores.backups.clone());
    let events = events.inspect(move |event| {
        if let Ok(Event::Delete(_) | Event::InitDone) = event {
            watched.idle().retain(|uid, _| store.find(|backup| uid_of(backup.meta()) == *uid).is_some());
        }
        if let Ok(Event::Apply(_) | Event::Delete(_) | Event::InitDone) = event {
            changed.unbounded_send(()).ok();
        }
    });
    let controller = Controller::for_stream(events.applied_objects(), stores.backups);
    controller
        .reconcile_on(woken)
        .reconcile_all_on(elections)
        .run(reconcile, retry, sessions)
        .for_each(async |_| {})
        .await;
}

async fn reconcile(guarded: Arc<Guarded>, sessions: Arc<Sessions>) -> Result<Action, Error> {
    let session = sessions.idle().remove(&uid_of(guarded.meta()));
    if guarded.0.as_ref().is_ok_and(is_settled) {
        return Ok(Action::await_change());
    }
    let span = info_span!("backup", namespace = guarded.namespace(), name = guarded.name_any());
    let attended =
        sessions.leadership.during_term(Box::pin(attend(&guarded, session, &sessions)).instrument(span)).await;
    attended.unwrap_or(Ok(None)).map(sleep_until)
}

async fn attend(guarded: &Guarded, kept: Option<Session>, sessions: &Sessions) -> Result<Option<Timestamp>, Error> {
    let Sessions { client, args, .. } = sessions;
    let backup = match &guarded.0 {
        Ok(backup) => backup,
        Err(invalid) => return invalid::report_unreadable(client, guarded, &invalid.error).await.map(|()| None),
    };
    let (sender, reference) = (sessions.wake.clone(), ObjectRef::from_obj(guarded));
    let wake: Wake = Arc::new(move || drop(sender.unbounded_send(reference.clone())));
    let mut session = match kept {
        Some(session) => session,
        None => Session::open(client, args, backup, &wake).await?,
    };
    let next = session.run(client, args, backup).await;
    if !matches!(next, Ok(None)) {
        sessions.idle().insert(uid_of(guarded.meta()), session);
    }
    next
}

fn retry(guarded: Arc<Guarded>, error: &Error, _: Arc<Sessions>) -> Action {
    warn!(namespace = guarded.namespace(), backup = guarded.name_any(), %error, "will try again");
    Action::requeue(plan::backoff(if error.is_outdated() { 1 } else { 4 }))
}

impl Sessions {
    fn idle(&self) -> MutexGuard<'_, HashMap<Uid, Session>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
