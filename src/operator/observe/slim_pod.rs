//! The few fields of a pod that the operator reads. A namespace may hold thousands, and the rest is slow to parse.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{PersistentVolumeClaimVolumeSource, Pod, PodStatus, SELinuxOptions},
    apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta, OwnerReference, Time},
};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Pod)]
pub struct SlimPod {
    #[serde(with = "SlimMeta")]
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: PodStatus,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub node_name: Option<String>,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    #[serde(default)]
    security_context: Security,
    #[serde(default)]
    containers: Vec<Container>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Container {
    #[serde(default)]
    security_context: Security,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Security {
    se_linux_options: Option<SELinuxOptions>,
}

impl Spec {
    /// If every container has the same one. A container's own options replace the pod's.
    pub fn selinux_level(&self) -> Option<String> {
        let of_pod = self.security_context.se_linux_options.as_ref();
        let mut levels =
            self.containers.iter().map(|it| it.security_context.se_linux_options.as_ref().or(of_pod)?.level.as_ref());
        let first = levels.next()?.filter(|level| !level.is_empty())?;
        levels.all(|level| level == Some(first)).then(|| first.clone())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub persistent_volume_claim: Option<PersistentVolumeClaimVolumeSource>,
}

#[derive(Deserialize)]
#[serde(remote = "ObjectMeta", rename_all = "camelCase")]
struct SlimMeta {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<OwnerReference>>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    #[serde(skip)]
    managed_fields: Option<Vec<ManagedFieldsEntry>>,
    #[serde(skip)]
    namespace: Option<String>,
    #[serde(skip)]
    generate_name: Option<String>,
    generation: Option<i64>,
    self_link: Option<String>,
}
