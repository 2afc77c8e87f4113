//! Watches or reads a target, of any kind.

use api::{TargetKind, TargetRef, label_value};
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::api::DynamicObject;

use super::cache::{Cache, Wake, all};
use crate::{
    operator::request::{Error, Namespace},
    target::{Target, kaniop},
};

pub struct TargetCache {
    reference: TargetRef,
    namespace: Namespace,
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

impl Watch {
    async fn start(namespace: &Namespace, reference: &TargetRef, wake: &Wake) -> Result<Self, Error> {
        let may_be = |wanted| reference.kind.is_none_or(|kind| kind == wanted);
        let (name, kanidms) = (&reference.name, namespace.dynamic(&kaniop::kanidm_resource()));
        let by_name = || all().fields(&format!("metadata.name={name}"));
        // Asked for each restore, so Kaniop's CRD may be absent, or arrive at any time.
        if may_be(TargetKind::Kanidm) && kanidms.find(name).await?.is_some() {
            let kanidm = Cache::start(kanidms, by_name(), wake, Some);
            let sets = Cache::start(namespace.all(), all().labels(&cluster_selector(reference)), wake, Some);
            kanidm.ready().await.and(sets.ready().await)?;
            return Ok(Self::Kanidm { kanidm, sets });
        }
        let mut watch = Self::Nothing;
        if may_be(TargetKind::StatefulSet) {
            let sets = Cache::start(namespace.all(), by_name(), wake, Some);
            sets.ready().await?;
            if !sets.items().is_empty() {
                return Ok(Self::StatefulSet(sets));
            }
            watch = Self::StatefulSet(sets);
        }
        if may_be(TargetKind::Deployment) && namespace.all::<Deployment>().find(name).await?.is_some() {
            let deployments = Cache::start(namespace.all(), by_name(), wake, Some);
            deployments.ready().await?;
            watch = Self::Deployment(deployments);
        }
        Ok(watch)
    }
}

impl TargetCache {
    pub async fn start(namespace: Namespace, reference: TargetRef, wake: &Wake) -> Result<Self, Error> {
        Ok(Self { watch: Watch::start(&namespace, &reference, wake).await?, reference, namespace })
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
        let (namespace, reference, name) = (&self.namespace, &self.reference, &self.reference.name);
        Ok(match &self.watch {
            Watch::Kanidm { .. } => {
                let (kanidms, labels) = (namespace.dynamic(&kaniop::kanidm_resource()), cluster_selector(reference));
                let (kanidm, sets) = tokio::try_join!(kanidms.find(name), namespace.all().list(Some(&labels), Some))?;
                kanidm.map(|kanidm| Target::from_kanidm(&kanidm, sets.iter(), reference))
            }
            Watch::StatefulSet(_) => {
                namespace.all().find(name).await?.map(|it| Target::from_stateful_set(&it, reference))
            }
            Watch::Deployment(_) => namespace.all().find(name).await?.map(|it| Target::from_deployment(&it, reference)),
            Watch::Nothing => None,
        })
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
