//! A StatefulSet, a Deployment or a Kaniop Kanidm, read into one [`Target`] that says what it can do.

mod data_volume;
mod group;
mod hold;
pub mod kaniop;
pub mod kaniop_backup;
pub mod mounts;
mod object;
pub mod quantity;
mod rollouts;
pub mod sidecar;
mod workload;

use api::Uid;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub use self::{
    data_volume::DataVolume,
    group::{Controller, Group},
    hold::{Hold, Holding},
    object::{Target, Unreadable},
    rollouts::Rollouts,
    workload::Workload,
};

/// On every pod of a Deployment.
pub const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";

/// The Deployment that a pod belongs to. Its ReplicaSets are named for it and for the template's hash.
pub fn deployment_of(pod: &ObjectMeta) -> Option<&str> {
    let owner = pod.owner_references.iter().flatten().find(|owner| owner.kind == "ReplicaSet")?;
    owner.name.strip_suffix(label(pod, TEMPLATE_HASH_LABEL)?)?.strip_suffix('-')
}

pub fn uid_of(metadata: &ObjectMeta) -> Uid {
    metadata.uid.as_deref().unwrap_or_default().into()
}

pub fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.labels.as_ref()?.get(key).map(String::as_str)
}

/// Versions of one resource type rise with each write.
pub fn version_of(metadata: &ObjectMeta) -> u64 {
    metadata.resource_version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(0)
}

pub fn created_at(metadata: &ObjectMeta) -> Timestamp {
    metadata.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default()
}
