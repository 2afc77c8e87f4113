//! Claims, volumes, classes and attachments, read into what the planner needs.

use std::collections::BTreeMap;

use api::keys;
use k8s_openapi::{
    api::{core::v1 as core, storage::v1 as storage},
    apimachinery::pkg::api::resource::Quantity,
};

use super::cache::{Cache, Wake, all};
use crate::{
    operator::request::{Error, Namespace},
    plan::world::{Attachment, Claim, SecretAddress, Storage, StorageClass, Volume},
    quantity,
    target::{created_at, label, uid_of},
};

pub struct StorageCache {
    pub volumes: Cache<Volume>,
    classes: Cache<(String, StorageClass)>,
    attachments: Cache<Attachment>,
}

impl StorageCache {
    pub fn start(namespace: &Namespace, wake: &Wake) -> Self {
        let name = namespace.name.clone();
        Self {
            volumes: Cache::start(namespace.cluster_wide(), all(), wake, move |it| volume(it, &name)),
            classes: Cache::start(namespace.cluster_wide(), all(), wake, class),
            attachments: Cache::start(namespace.cluster_wide(), all(), wake, attachment),
        }
    }

    pub async fn ready(&self) -> Result<(), Error> {
        self.volumes.ready().await.and(self.classes.ready().await).and(self.attachments.ready().await)
    }

    pub fn read(&self) -> Storage {
        Storage {
            volumes: self.volumes.items().into_iter().map(|volume| (volume.name.clone(), volume)).collect(),
            classes: self.classes.items().into_iter().collect(),
            attachments: self.attachments.items(),
        }
    }
}

pub fn claim(claim: core::PersistentVolumeClaim) -> Option<Claim> {
    let (metadata, spec, status) = (claim.metadata, claim.spec?, claim.status.unwrap_or_default());
    Some(Claim {
        name: metadata.name.as_deref()?.into(),
        uid: uid_of(&metadata),
        created: created_at(&metadata),
        resource_version: metadata.resource_version.unwrap_or_default(),
        labels: metadata.labels.unwrap_or_default(),
        annotations: metadata.annotations.unwrap_or_default(),
        deleted: metadata.deletion_timestamp.map(|time| time.0),
        finalizers: metadata.finalizers.unwrap_or_default(),
        volume: spec.volume_name.filter(|_| status.phase.as_deref() != Some("Pending")).map(Into::into),
        class: spec.storage_class_name.filter(|class| !class.is_empty()),
        exclusive: spec.access_modes.iter().flatten().any(|mode| mode == "ReadWriteOncePod"),
        requested_bytes: storage_bytes(spec.resources.and_then(|resources| resources.requests)),
        capacity_bytes: storage_bytes(status.capacity),
        resize_pending: status.conditions.iter().flatten().any(|it| it.type_ == "FileSystemResizePending"),
    })
}

/// Nothing for a volume that another namespace has.
fn volume(volume: core::PersistentVolume, namespace: &str) -> Option<Volume> {
    let (metadata, spec) = (volume.metadata, volume.spec?);
    if spec.claim_ref.as_ref().is_some_and(|claim| claim.namespace.as_deref() != Some(namespace)) {
        return None;
    }
    Some(Volume {
        name: metadata.name.as_deref()?.into(),
        uid: uid_of(&metadata),
        class: spec.storage_class_name.filter(|class| !class.is_empty()),
        capacity_bytes: storage_bytes(spec.capacity),
        available: spec.claim_ref.is_none_or(|claim| claim.uid.is_none()),
        terminating: metadata.deletion_timestamp.is_some(),
        retained: spec.persistent_volume_reclaim_policy.as_deref() == Some("Retain"),
        kept_by: label(&metadata, keys::RESTORE_UID).map(Into::into),
        lacks_expand_secret: spec.csi.is_some_and(|csi| csi.controller_expand_secret_ref.is_none()),
    })
}

fn class(class: storage::StorageClass) -> Option<(String, StorageClass)> {
    let parameter = |part: &str| {
        class.parameters.as_ref()?.get(&format!("csi.storage.k8s.io/controller-expand-secret-{part}")).cloned()
    };
    let secret = parameter("namespace").zip(parameter("name"));
    let read = StorageClass {
        provisions: class.provisioner != "kubernetes.io/no-provisioner",
        waits_for_consumer: class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"),
        expandable: class.allow_volume_expansion == Some(true),
        expand_secret: secret.map(|(namespace, name)| SecretAddress { namespace, name }),
    };
    Some((class.metadata.name?, read))
}

fn attachment(attachment: storage::VolumeAttachment) -> Option<Attachment> {
    let (name, spec) = (attachment.metadata.name?, attachment.spec);
    Some(Attachment { name, volume: spec.source.persistent_volume_name?.into(), node: spec.node_name.into() })
}

fn storage_bytes(amounts: Option<BTreeMap<String, Quantity>>) -> u64 {
    amounts.and_then(|amounts| amounts.get("storage").map(quantity::whole)).unwrap_or(0)
}
