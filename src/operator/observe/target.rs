//! Watches or reads a restore's target, of either kind.

use k8s_openapi::api::apps::v1::StatefulSet;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::cache::{Cache, Wake, all};
use crate::{
    api::{KanidmRestore, TargetKind, TargetRef, label_value},
    operator::request::{self, Error},
    target::{Target, kaniop},
};

pub struct TargetCache {
    reference: TargetRef,
    set_api: Api<StatefulSet>,
    kanidm_api: Api<DynamicObject>,
    pub sets: Cache<StatefulSet>,
    /// Only for a Kanidm.
    kanidm: Option<Cache<DynamicObject>>,
}

impl TargetCache {
    pub async fn start(client: &Client, restore: &KanidmRestore, wake: &Wake) -> Result<Self, Error> {
        let (namespace, reference) = (restore.namespace().unwrap_or_default(), restore.spec.target_ref.clone());
        let set_api = Api::namespaced(client.clone(), &namespace);
        let kanidm_api = Api::namespaced_with(client.clone(), &namespace, &kaniop::kanidm_resource());

        // Asked for each restore, so Kaniop's CRD may be absent, or arrive at any time.
        let recorded = restore.status.as_ref().and_then(|status| status.found_target()).map(|target| target.kind);
        let kind = recorded.or(reference.kind);
        let is_kanidm =
            kind != Some(TargetKind::StatefulSet) && request::find(kanidm_api.get(&reference.name)).await?.is_some();

        let by_name = all().fields(&format!("metadata.name={}", reference.name));
        let (sets, kanidm) = match is_kanidm {
            true => (
                all().labels(&cluster_selector(&reference)),
                Some(Cache::start(kanidm_api.clone(), by_name, wake, Some)),
            ),
            false => (by_name, None),
        };
        let is_missing = kind == Some(TargetKind::Kanidm) && !is_kanidm;
        let sets = Cache::start(set_api.clone(), sets, wake, move |set| (!is_missing).then_some(set));
        sets.ready().await?;
        if let Some(kanidm) = &kanidm {
            kanidm.ready().await?;
        }
        Ok(Self { reference: TargetRef { kind, ..reference }, set_api, kanidm_api, sets, kanidm })
    }

    /// Ends once the watch has shown this version of the target itself.
    pub async fn reach(&self, version: u64) {
        match &self.kanidm {
            Some(kanidm) => kanidm.reach(version).await,
            None => self.sets.reach(version).await,
        }
    }

    pub fn cached(&self) -> Option<Target> {
        let kanidm = self.kanidm.as_ref().and_then(|kanidm| kanidm.items().pop());
        self.assemble(kanidm, &self.sets.items())
    }

    pub async fn fresh(&self) -> Result<Option<Target>, Error> {
        let name = &self.reference.name;
        if self.kanidm.is_none() {
            return Ok(self.assemble(None, request::find(self.set_api.get(name)).await?.as_slice()));
        }
        let sets = request::list(&self.set_api, ListParams::default().labels(&cluster_selector(&self.reference)), Some);
        let (kanidm, sets) = tokio::try_join!(request::find(self.kanidm_api.get(name)), sets)?;
        Ok(self.assemble(kanidm, &sets))
    }

    fn assemble(&self, kanidm: Option<DynamicObject>, sets: &[StatefulSet]) -> Option<Target> {
        if self.kanidm.is_some() || self.reference.kind == Some(TargetKind::Kanidm) {
            return Some(Target::from_kanidm(&kanidm?, sets.iter(), &self.reference));
        }
        Some(Target::from_stateful_set(sets.first()?, &self.reference))
    }
}

fn cluster_selector(reference: &TargetRef) -> String {
    format!("{}={}", kaniop::CLUSTER_LABEL, label_value(&reference.name))
}

/// A label selector that matches at least every member's pod. An empty one matches all pods.
pub fn members_selector(target: &Target) -> String {
    let first = target.groups.first().map(|group| &group.labels).into_iter().flatten();
    let shared = first.filter(|(key, value)| target.groups.iter().all(|group| group.labels.get(*key) == Some(value)));
    shared.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}
