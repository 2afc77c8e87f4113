//! Whose objects are built, for which target, and what they all have in common.

use std::collections::BTreeMap;

use api::{AgentImageRef, JobSettings, KanidmBackup, KanidmRestore, PodName, RestoreId, keys, label_value};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, ResourceExt};

use crate::target::{Target, uid_of};

/// The object, of any kind, that a Job works for and goes with.
#[derive(Clone, Debug)]
pub struct JobOwner {
    pub id: RestoreId,
    pub namespace: String,
    /// Its Jobs leave the databases as they found them, so no other owner waits for them or deletes them.
    pub dry_run: bool,
    pub(super) reference: OwnerReference,
}

impl JobOwner {
    fn new<K: Resource<DynamicType = ()>>(object: &K, dry_run: bool) -> Self {
        let id = RestoreId { name: object.meta().name.clone().unwrap_or_default(), uid: uid_of(object.meta()) };
        let reference = reference_to::<K>(&id.name, id.uid.as_str());
        Self { id, namespace: object.namespace().unwrap_or_default(), dry_run, reference }
    }
}

impl From<&KanidmRestore> for JobOwner {
    fn from(restore: &KanidmRestore) -> Self {
        Self::new(restore, !restore.spec.mode().holds_target())
    }
}

impl From<&KanidmBackup> for JobOwner {
    fn from(backup: &KanidmBackup) -> Self {
        Self::new(backup, true)
    }
}

pub fn reference_to<K: Resource<DynamicType = ()>>(name: &str, uid: &str) -> OwnerReference {
    let (api_version, kind) = (K::api_version(&()).into(), K::kind(&()).into());
    OwnerReference { api_version, kind, name: name.to_owned(), uid: uid.to_owned(), ..OwnerReference::default() }
}

/// What every object of a restore or a backup is built from.
pub struct Scope<'a> {
    pub owner: JobOwner,
    pub target: &'a Target,
    /// The operator's own, which supplies the agent and the placeholders.
    pub image: &'a AgentImageRef,
    pub settings: &'a JobSettings,
    pub backup_image: Option<&'a str>,
}

impl<'a> Scope<'a> {
    pub fn of_restore(restore: &'a KanidmRestore, target: &'a Target, image: &'a AgentImageRef) -> Self {
        let (settings, backup_image) = (&restore.spec.jobs, restore.spec.backup_image.as_deref());
        Self { owner: restore.into(), target, image, settings, backup_image }
    }

    /// With a member, those of its Job, and of its volume when that is kept.
    pub fn labels(&self, member: Option<&PodName>) -> BTreeMap<String, String> {
        let own = [
            (keys::TARGET, label_value(&self.target.name)),
            (keys::RESTORE, label_value(&self.owner.id.name)),
            (keys::RESTORE_UID, self.owner.id.uid.to_string()),
        ];
        let member = member.map(|member| (keys::MEMBER, label_value(member.as_str())));
        own.into_iter().chain(member).map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// For an object that must outlive a failed restore.
    pub(super) fn owned_by_target(&self, name: String) -> ObjectMeta {
        ObjectMeta {
            name: Some(name),
            labels: Some(self.labels(None)),
            owner_references: Some(vec![self.target.owner_reference()]),
            ..ObjectMeta::default()
        }
    }

    /// Gives a Job or a placeholder its task, and the user's labels and annotations.
    pub(super) fn mark(&self, metadata: &mut ObjectMeta, task: &str) {
        let without_ours = |given: &BTreeMap<String, String>| -> BTreeMap<_, _> {
            given.clone().into_iter().filter(|(key, _)| !key.starts_with("kanidm-restore.dev/")).collect()
        };
        let mut labels = without_ours(&self.settings.labels);
        // A StatefulSet would adopt a placeholder that it selects, and its Services would send clients to a Job.
        for selector in self.target.groups.iter().map(|group| &group.labels) {
            if selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
                labels.retain(|key, _| !selector.contains_key(key));
            }
        }
        labels.insert(keys::TASK.to_owned(), task.to_owned());
        metadata.labels.get_or_insert_default().extend(labels);
        metadata.annotations.get_or_insert_default().extend(without_ours(&self.settings.annotations));
    }
}
