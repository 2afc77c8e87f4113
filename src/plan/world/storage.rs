//! PVCs, and the cluster-wide objects behind them.

use std::collections::BTreeMap;

use api::{ClaimId, ClaimName, NodeName, Uid, VolumeName};
use jiff::Timestamp;

/// Keeps a PVC while any scheduled pod references it, even a finished one.
pub const CLAIM_PROTECTION: &str = "kubernetes.io/pvc-protection";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub name: ClaimName,
    pub uid: Uid,
    pub resource_version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub created: Timestamp,
    pub deleted: Option<Timestamp>,
    pub finalizers: Vec<String>,
    /// The volume that it is bound to.
    pub volume: Option<VolumeName>,
    pub class: Option<String>,
    /// ReadWriteOncePod.
    pub exclusive: bool,
    pub requested_bytes: u64,
    pub capacity_bytes: u64,
    /// The volume has grown, and its filesystem follows once a pod mounts it.
    pub resize_pending: bool,
}

impl Claim {
    pub fn id(&self) -> ClaimId {
        ClaimId { uid: self.uid.clone(), created: self.created }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Storage {
    pub volumes: BTreeMap<VolumeName, Volume>,
    pub classes: BTreeMap<String, StorageClass>,
    pub attachments: Vec<Attachment>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volume {
    pub name: VolumeName,
    pub uid: Uid,
    pub class: Option<String>,
    pub capacity_bytes: u64,
    pub available: bool,
    pub terminating: bool,
    /// Its reclaim policy is Retain.
    pub retained: bool,
    /// The restore that labelled it.
    pub kept_by: Option<Uid>,
    /// A CSI volume with no `controllerExpandSecretRef`.
    pub lacks_expand_secret: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StorageClass {
    /// It makes volumes on demand.
    pub provisions: bool,
    pub waits_for_consumer: bool,
    pub expandable: bool,
    /// Templates, as the class's parameters give them.
    pub expand_secret: Option<SecretAddress>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SecretAddress {
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub name: String,
    pub volume: VolumeName,
    pub node: NodeName,
}

impl Storage {
    pub fn volume_of(&self, claim: &Claim) -> Option<&Volume> {
        self.volumes.get(claim.volume.as_ref()?)
    }

    pub fn class_of(&self, claim: &Claim) -> Option<&StorageClass> {
        self.classes.get(claim.class.as_ref()?)
    }

    pub fn attachments_of<'a>(&'a self, claim: &'a Claim) -> impl Iterator<Item = &'a Attachment> {
        self.attachments.iter().filter(|attachment| claim.volume.as_ref() == Some(&attachment.volume))
    }
}
