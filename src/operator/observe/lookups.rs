//! What is read once, when it is needed, rather than watched.

use std::collections::BTreeMap;

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};

use super::pods;
use crate::{
    api::{Failure, Reason, S3Source, Uid},
    model::Message,
    operator::request::{self, Error},
    plan::world::{Owner, OwnerFate, Pod},
    target::{kaniop_backup, uid_of},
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
    pub async fn of(&mut self, client: &Client, namespace: &str, holders: Vec<&Pod>) -> BTreeMap<Uid, OwnerFate> {
        let mut fates = BTreeMap::new();
        for pod in holders {
            let mut next = pod.owner.clone();
            while let Some(owner) = next.take().filter(|owner| !fates.contains_key(&owner.uid)) {
                let key = (owner.uid.clone(), pod.termination.is_some());
                if !self.asked.contains_key(&key) && self.asked.len() < MOST_OWNERS {
                    self.asked.insert(key.clone(), fate(client, namespace, &owner).await);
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
async fn fate(client: &Client, namespace: &str, owner: &Owner) -> Option<OwnerFate> {
    let group = match owner.kind.as_str() {
        "Job" | "CronJob" => "batch",
        "ReplicaSet" | "Deployment" | "StatefulSet" | "DaemonSet" => "apps",
        _ => return None,
    };
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", &owner.kind));
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
    let found =
        request::find(api.get_metadata(&owner.name)).await.ok()?.filter(|found| uid_of(&found.metadata) == owner.uid);
    Some(found.map_or(OwnerFate::Gone, |found| OwnerFate::Exists { owner: pods::owner(&found.metadata) }))
}

/// Where a KanidmBackup's data is. The outer error is worth another try; the inner one is the answer.
pub async fn backup_ref(client: &Client, namespace: &str, name: &str) -> Result<Result<S3Source, Failure>, Error> {
    let get = async |resource: ApiResource, name: &str| {
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
        let kind = &resource.kind;
        match request::send(api.get(name)).await {
            Ok(found) => Ok(Ok(found)),
            Err(error) if error.is_not_found() => {
                let missing = Message::new(format!("There is no {kind} named {name:?} in namespace {namespace}."));
                let message = match error.is_unknown_resource() {
                    true => missing.and("This cluster does not have that CRD. Give source.s3 instead."),
                    false => missing
                        .and("To list them, run:")
                        .kubectl(namespace, format!("get {}.{}", resource.plural, resource.group)),
                };
                Ok(Err(Failure::new(Reason::BackupNotFound, message.to_string())))
            }
            Err(error) if error.is_forbidden() => Ok(Err(Failure::new(
                Reason::MissingRight,
                Message::new(format!("Cannot read the {kind}: {error}")).to_string(),
            ))),
            Err(error) => Err(error),
        }
    };
    if let Err(error) = crate::client::object_name(name) {
        return Ok(Err(Failure::new(Reason::InvalidSpec, format!("spec.source.backupRef: {error}"))));
    }
    let named = get(kaniop_backup::backup_resource(), name)
        .await?
        .and_then(|backup| Ok((kaniop_backup::repository_name(&backup)?, backup)));
    let (repository, backup) = match named {
        Ok(named) => named,
        Err(failure) => return Ok(Err(failure)),
    };
    Ok(get(kaniop_backup::repository_resource(), &repository)
        .await?
        .and_then(|repository| kaniop_backup::source(&backup, &repository)))
}
