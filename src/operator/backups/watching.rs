//! The two watches, which are all that backups cost an idle operator.

use std::{fmt::Debug, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource,
    core::DeserializeGuard,
    runtime::{
        WatchStreamExt,
        controller::Action,
        reflector::{self, Store},
        watcher,
    },
};
use serde::de::DeserializeOwned;
use tracing::warn;

use crate::api::{KanidmBackup, KanidmBackupSchedule};

const PAGE_SIZE: u32 = 25;
/// A timer does not notice that the clock was set, or that its machine slept.
const LONGEST_SLEEP: Duration = Duration::from_secs(600);

pub type Events<K> = BoxStream<'static, watcher::Result<watcher::Event<DeserializeGuard<K>>>>;

#[derive(Clone)]
pub struct Stores {
    pub backups: Store<DeserializeGuard<KanidmBackup>>,
    pub schedules: Store<DeserializeGuard<KanidmBackupSchedule>>,
}

pub fn watch<K>(client: &Client, namespace: Option<&str>) -> (Store<DeserializeGuard<K>>, Events<K>)
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static,
{
    let api =
        namespace.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
    let (store, writer) = reflector::store();
    let events = watcher(api, watcher::Config::default().page_size(PAGE_SIZE))
        .default_backoff()
        .modify(|object: &mut DeserializeGuard<K>| object.meta_mut().managed_fields = None)
        .reflect(writer)
        .inspect(|event| {
            if let Err(error) = event {
                warn!(%error, kind = %K::kind(&()), "cannot watch, and will try again. Is its CRD installed?");
            }
        });
    (store, events.boxed())
}

/// Waking early costs no request.
pub fn sleep_until(time: Option<Timestamp>) -> Action {
    time.map_or(Action::await_change(), |time| {
        Action::requeue(time.duration_since(Timestamp::now()).try_into().unwrap_or(Duration::ZERO).min(LONGEST_SLEEP))
    })
}
