//! Kaniop's names, and its Kanidm resource.

use std::collections::BTreeMap;

use api::{ClaimName, PodName, TargetKind, TargetRef, keys, resource_of};
use k8s_openapi::{api::apps::v1::StatefulSet, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::api::{ApiResource, DynamicObject};
use serde::Deserialize;

use super::{Group, Target, Unreadable, annotation};

pub const API_VERSION: &str = "kaniop.rs/v1beta1";
/// Kaniop leaves a Kanidm alone while this annotation has any value.
pub const PAUSE: &str = "kanidm.kaniop.rs/restore-in-progress";
const MAINTENANCE: &str = "kanidm.kaniop.rs/maintenance-in-progress";
pub const CLUSTER_LABEL: &str = "kanidm.kaniop.rs/cluster";
const GROUP_LABEL: &str = "kanidm.kaniop.rs/replica-group";
pub const CERTIFICATE_KEY: &str = "tls.der.b64url";

pub fn kanidm_resource() -> ApiResource {
    resource_of(TargetKind::Kanidm)
}

pub(super) fn is_kanidm(owner: &OwnerReference) -> bool {
    owner.kind == "Kanidm" && owner.api_version.starts_with("kaniop.rs/")
}

pub fn admin_secret(target: &Target) -> String {
    format!("{}-admin-passwords", target.name)
}

pub fn certificate_secret(member: &PodName) -> String {
    format!("{member}-cert")
}

/// The labels by which Kaniop finds a member's certificate.
pub fn certificate_labels(group: &Group, member: &PodName) -> BTreeMap<String, String> {
    let mut labels = group.labels.clone();
    labels.remove(GROUP_LABEL);
    labels.insert("kanidm.kaniop.rs/replica".into(), member.to_string());
    labels.insert("kaniop.rs/secret-type".into(), "replica-cert".into());
    labels
}

/// The member that a PVC was made for, in any group that this Kanidm has or had.
pub fn member_of_claim(target: &Target, claim: &ClaimName, labels: &BTreeMap<String, String>) -> Option<PodName> {
    if !target.capabilities().labels_claims || labels.get(CLUSTER_LABEL) != Some(&target.name) {
        return None;
    }
    let pod = claim.as_str().strip_prefix("kanidm-data-")?;
    let ordinal = pod.strip_prefix(&format!("{}-{}-", target.name, labels.get(GROUP_LABEL)?))?;
    ordinal.parse::<u32>().ok().map(|_| pod.into())
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    replica_groups: Vec<ReplicaGroup>,
    external_replication_nodes: Vec<ExternalNode>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ReplicaGroup {
    name: String,
    replicas: u32,
    role: Option<String>,
    primary_node: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ExternalNode {
    hostname: String,
}

impl Target {
    pub fn from_kanidm<'a>(
        kanidm: &DynamicObject,
        sets: impl Iterator<Item = &'a StatefulSet>,
        reference: &TargetRef,
    ) -> Self {
        let mut target = Self::bare(TargetKind::Kanidm, &kanidm.metadata);
        let spec = Spec::deserialize(&kanidm.data["spec"]).unwrap_or_else(|error| {
            target.unreadable = Some(Unreadable::Spec(error.to_string()));
            Spec::default()
        });

        let is_owned = |set: &&StatefulSet| {
            set.metadata.owner_references.iter().flatten().any(|owner| owner.uid == target.uid.as_str())
        };
        let mut groups: Vec<_> = sets.filter(is_owned).map(|set| Group::read(set, reference)).collect();
        // No group is primary by default, and a read-only one supplies nobody.
        groups.sort_by_key(|group| {
            let mut listed = spec.replica_groups.iter().enumerate();
            let found = listed.find(|(_, listed)| format!("{}-{}", target.name, listed.name) == group.name.as_str());
            let rank = found.map(|(index, listed)| {
                (!listed.primary_node, listed.role.as_deref() == Some("read_only_replica"), listed.replicas == 0, index)
            });
            (rank.is_none(), rank)
        });
        target.groups = groups;
        target.external_nodes = spec.external_replication_nodes.into_iter().map(|node| node.hostname).collect();
        target.paused = annotation(&kanidm.metadata, PAUSE) == Some(keys::MANAGER);
        let is_foreign = |key: &&str| annotation(&kanidm.metadata, key).is_some_and(|value| value != keys::MANAGER);
        target.busy = [PAUSE, MAINTENANCE].into_iter().find(is_foreign);
        target
    }
}
