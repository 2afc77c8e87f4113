//! Watches or reads a target, of any kind.

use api::{TargetKind, TargetRef, label_value};
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::{
    Api, Client,
    api::{DynamicObject, ListParams},
};

use super::cache::{Cache, Wake, all};
use crate::{
    operator::request::{self, Error},
    target::{Target, kaniop},
};

pub struct TargetCache {
    reference: TargetRef,
    client: Client,
    namespace: String,
    watch: Watch,
}

enum Watch {
    Kanidm {
        kanidm: Cache<DynamicObject>,
        sets: Cache<StatefulSet>,
    },
    StatefulSet(Cache<StatefulSet>),
    Deployment(Cache<Deployment>),
    /// A Kanidm or Deployment that is not there.
    Nothing,
}

impl TargetCache {
    pub async fn start(client: &Client, namespace: String, reference: TargetRef, wake: &Wake) -> Result<Self, Error> {
        let mut cache = Self { reference, client: client.clone(), namespace, watch: Watch::Nothing };
        cache.watch = cache.find(cache.reference.kind, wake).await?;
        Ok(cache)
    }

    async fn find(&self, kind: Option<TargetKind>, wake: &Wake) -> Result<Watch, Error> {
        let may_be = |wanted| kind.is_none_or(|kind| kind == wanted);
        let name = &self.reference.name;
        let by_name = || all().fields(&format!("metadata.name={name}"));
        // Asked for each restore, so Kaniop's CRD may be absent, or arrive at any time.
        if may_be(TargetKind::Kanidm) && request::find(self.kanidms().get(name)).await?.is_some() {
            let kanidm = Cache::start(self.kanidms(), by_name(), wake, Some);
            let sets = Cache::start(self.sets(), all().labels(&cluster_selector(&self.reference)), wake, Some);
            kanidm.ready().await.and(sets.ready().await)?;
            return Ok(Watch::Kanidm { kanidm, sets });
        }
        let mut watch = Watch::Nothing;
        if may_be(TargetKind::StatefulSet) {
            let sets = Cache::start(self.sets(), by_name(), wake, Some);
            sets.ready().await?;
            if !sets.items().is_empty() {
                return Ok(Watch::StatefulSet(sets));
            }
            watch = Watch::StatefulSet(sets);
        }
        if may_be(TargetKind::Deployment) && request::find(self.deployments().get(name)).await?.is_some() {
            let deployments = Cache::start(self.deployments(), by_name(), wake, Some);
            deployments.ready().await?;
            watch = Watch::Deployment(deployments);
        }
        Ok(watch)
    }

    /// The volume that a Job has found to hold the database.
    pub fn use_volume(&mut self, volume: &str) {
        self.reference.volume.get_or_insert_with(|| volume.to_owned());
    }

    /// Ends once the watch has shown this version of the target itself.
    pub async fn reach(&self, version: u64) {
        match &self.watch {
            Watch::Kanidm { kanidm, .. } => kanidm.reach(version).await,
            _ => self.reach_group(version).await,
        }
    }

    /// The same, for one of its StatefulSets, or for the Deployment.
    pub async fn reach_group(&self, version: u64) {
        match &self.watch {
            Watch::Kanidm { sets, .. } | Watch::StatefulSet(sets) => sets.reach(version).await,
            Watch::Deployment(deployments) => deployments.reach(version).await,
            Watch::Nothing => {}
        }
    }

    pub fn cached(&self) -> Option<Target> {
        let reference = &self.reference;
        Some(match &self.watch {
            Watch::Kanidm { kanidm, sets } => {
                Target::from_kanidm(kanidm.items().first()?, sets.items().iter(), reference)
            }
            Watch::StatefulSet(sets) => Target::from_stateful_set(sets.items().first()?, reference),
            Watch::Deployment(deployments) => Target::from_deployment(deployments.items().first()?, reference),
            Watch::Nothing => return None,
        })
    }

    pub async fn fresh(&self) -> Result<Option<Target>, Error> {
        let (reference, name) = (&self.reference, &self.reference.name);
        Ok(match &self.watch {
            Watch::Kanidm { .. } => {
                let (kanidms, sets) = (self.kanidms(), self.sets());
                let sets = request::list(&sets, ListParams::default().labels(&cluster_selector(reference)), Some);
                let (kanidm, sets) = tokio::try_join!(request::find(kanidms.get(name)), sets)?;
                kanidm.map(|kanidm| Target::from_kanidm(&kanidm, sets.iter(), reference))
            }
            Watch::StatefulSet(_) => {
                request::find(self.sets().get(name)).await?.map(|set| Target::from_stateful_set(&set, reference))
            }
            Watch::Deployment(_) => {
                request::find(self.deployments().get(name)).await?.map(|it| Target::from_deployment(&it, reference))
            }
            Watch::Nothing => None,
        })
    }

    fn kanidms(&self) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kaniop::kanidm_resource())
    }

    fn sets(&self) -> Api<StatefulSet> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    fn deployments(&self) -> Api<Deployment> {
        Api::namespaced(self.client.clone(), &self.namespace)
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
