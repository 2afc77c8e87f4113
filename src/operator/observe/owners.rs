//! Who owns the pods that use a PVC. Each owner is read once, when it is needed.

use std::collections::BTreeMap;

use api::Uid;
use kube::api::{ApiResource, GroupVersionKind};

use super::pods;
use crate::{
    operator::request::{Error, Namespace, send, unless},
    plan::world::{Owner, OwnerFate, Pod},
    target::uid_of,
};

/// A diagnosis names only a few holders, so a crowd is not worth a request each.
const MOST_OWNERS: usize = 40;

/// The owners of the pods that use a PVC, followed by UID to the top.
#[derive(Default)]
pub struct Owners {
    /// An owner is looked up again once its pod is terminating, which it is if the owner has gone.
    asked: BTreeMap<(Uid, bool), Option<OwnerFate>>,
}

impl Owners {
    pub async fn of(&mut self, namespace: &Namespace, holders: Vec<&Pod>) -> BTreeMap<Uid, OwnerFate> {
        let mut fates = BTreeMap::new();
        for pod in holders {
            let mut next = pod.owner.clone();
            while let Some(owner) = next.take().filter(|owner| !fates.contains_key(&owner.uid)) {
                let key = (owner.uid.clone(), pod.termination.is_some());
                if !self.asked.contains_key(&key) && self.asked.len() < MOST_OWNERS {
                    self.asked.insert(key.clone(), fate(namespace, &owner).await);
                }
                let Some(fate) = self.asked.get(&key).cloned().flatten() else { break };
                if let OwnerFate::Exists { owner } = &fate {
                    next.clone_from(owner);
                }
                fates.insert(owner.uid, fate);
            }
        }
        fates
    }
}

/// Nothing for a kind that the operator may not read, or if the request fails: the diagnosis then ends here.
async fn fate(namespace: &Namespace, owner: &Owner) -> Option<OwnerFate> {
    let group = match owner.kind.as_str() {
        "Job" | "CronJob" => "batch",
        "ReplicaSet" | "Deployment" | "StatefulSet" | "DaemonSet" => "apps",
        _ => return None,
    };
    let api = namespace.dynamic(&ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", &owner.kind))).api;
    let found = unless(Error::is_not_found, send(api.get_metadata(&owner.name)).await).ok()?;
    let found = found.filter(|found| uid_of(&found.metadata) == owner.uid);
    Some(found.map_or(OwnerFate::Gone, |found| OwnerFate::Exists { owner: pods::owner(&found.metadata) }))
}
