//! A watch that keeps only a small form of the objects that matter, and ends when it is dropped.

use std::{collections::BTreeMap, fmt::Debug, mem, pin::pin, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Resource, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use tokio::{sync::watch, task::JoinHandle, time::timeout};
use tracing::warn;

use crate::{
    operator::request::{self, Collection, Error},
    target::version_of,
};

const FIRST_LIST: Duration = Duration::from_secs(120);

/// Asks for the restore to be planned again.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub fn all() -> watcher::Config {
    watcher::Config::default().page_size(request::PAGE_SIZE)
}

pub struct Cache<T> {
    state: watch::Receiver<State<T>>,
    task: JoinHandle<()>,
}

struct State<T> {
    items: BTreeMap<String, T>,
    /// The newest resourceVersion seen, of any object.
    version: u64,
    /// Nothing until the first list has ended or failed.
    listed: Option<Result<(), String>>,
}

impl<T: Clone + PartialEq + Send + Sync + 'static> Cache<T> {
    pub fn start<K>(
        objects: Collection<K>,
        config: watcher::Config,
        wake: &Wake,
        keep: impl Fn(K) -> Option<T> + Send + 'static,
    ) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let (sender, state) = watch::channel(State::empty());
        let wake = Arc::clone(wake);
        let task = tokio::spawn(async move {
            let mut events = pin!(watcher(objects.api, config).default_backoff());
            let mut relisted = State::empty();
            while let Some(event) = events.next().await {
                let mut changed = false;
                sender.send_modify(|state| changed = state.apply(event, &mut relisted, &keep));
                if changed {
                    wake();
                }
            }
        });
        Self { state, task }
    }

    pub async fn ready(&self) -> Result<(), Error> {
        let mut state = self.state.clone();
        let listed = timeout(FIRST_LIST, state.wait_for(|state| state.listed.is_some())).await;
        match listed.ok().and_then(|state| state.ok()?.listed.clone()) {
            Some(outcome) => outcome.map_err(Error::NoAnswer),
            None => Err(Error::NoAnswer("a first list did not end in time".to_owned())),
        }
    }

    pub fn items(&self) -> Vec<T> {
        self.state.borrow().items.values().cloned().collect()
    }

    /// Ends once the watch has shown the write that made `version`.
    pub async fn reach(&self, version: u64) {
        self.come_to(|state| version > 0 && state.version >= version).await;
    }

    pub async fn lose(&self, name: &str) {
        self.come_to(|state| !state.items.contains_key(name)).await;
    }

    async fn come_to(&self, holds: impl FnMut(&State<T>) -> bool) {
        if self.state.clone().wait_for(holds).await.is_err() {
            std::future::pending().await
        }
    }
}

impl<T: Clone + PartialEq> State<T> {
    fn empty() -> Self {
        Self { items: BTreeMap::new(), version: 0, listed: None }
    }

    /// Whether what is kept of the object has changed.
    fn put<K: Resource>(&mut self, object: K, keep: impl Fn(K) -> Option<T>) -> bool {
        self.version = self.version.max(version_of(object.meta()));
        let name = object.name_any();
        match keep(object) {
            Some(item) => self.items.insert(name, item.clone()) != Some(item),
            None => self.items.remove(&name).is_some(),
        }
    }

    /// Whether anything that is kept has changed.
    fn apply<K: Resource>(
        &mut self,
        event: watcher::Result<watcher::Event<K>>,
        relisted: &mut Self,
        keep: impl Fn(K) -> Option<T>,
    ) -> bool {
        match event {
            Ok(watcher::Event::Init) => *relisted = Self::empty(),
            Ok(watcher::Event::InitApply(object)) => {
                relisted.put(object, keep);
            }
            Ok(watcher::Event::InitDone) => {
                self.items = mem::take(&mut relisted.items);
                self.version = self.version.max(relisted.version);
                self.listed = Some(Ok(()));
                return true;
            }
            Ok(watcher::Event::Apply(object)) => return self.put(object, keep),
            Ok(watcher::Event::Delete(object)) => return self.put(object, |_| None),
            Err(error) => {
                warn!(%error, "a watch failed, and starts again");
                self.listed.get_or_insert(Err(error.to_string()));
            }
        }
        false
    }
}

impl<T> Drop for Cache<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::json;
    use watcher::Event::{Apply, Init, InitApply, InitDone};

    use super::*;

    #[test]
    fn a_relist_shows_a_write_only_once_it_is_whole() {
        let pod = |name: &str, version: &str| -> Pod {
            serde_json::from_value(json!({"metadata": {"name": name, "resourceVersion": version}})).unwrap()
        };
        let (mut state, mut relisted) = (State::empty(), State::empty());
        let mut seen_after = |event| {
            state.apply(Ok(event), &mut relisted, |_| Some(()));
            (state.version, state.items.keys().cloned().collect::<String>())
        };
        assert_eq!(seen_after(Apply(pod("a", "5"))), (5, "a".into()));
        seen_after(Init);
        assert_eq!(seen_after(InitApply(pod("b", "9"))), (5, "a".into()));
        assert_eq!(seen_after(InitDone), (9, "b".into()));
    }
}
