//! As much of Kaniop's `Kanidm` resource as a restore reads, and its CRD.

use k8s_openapi::{
    api::core::v1::SecretKeySelector, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::{cluster_wide, json, wait_until};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "kaniop.rs", version = "v1beta1", kind = "Kanidm", plural = "kanidms", namespaced)]
#[serde(rename_all = "camelCase")]
pub struct KanidmSpec {
    pub domain: String,
    pub image: String,
    pub replica_groups: Vec<Group>,
    pub external_replication_nodes: Vec<ExternalNode>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub name: String,
    pub replicas: i32,
    pub role: Role,
    pub primary_node: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    WriteReplica,
    ReadOnlyReplica,
}

/// A server outside the cluster that pulls from the members.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExternalNode {
    pub name: String,
    pub hostname: String,
    pub port: u16,
    pub certificate: SecretKeySelector,
    #[serde(rename = "type")]
    pub link: String,
}

impl Group {
    pub fn primary(name: &str, replicas: i32) -> Self {
        Self { name: name.into(), replicas, role: Role::WriteReplica, primary_node: true }
    }

    pub fn read_only(name: &str, replicas: i32) -> Self {
        Self { name: name.into(), replicas, role: Role::ReadOnlyReplica, primary_node: false }
    }

    pub fn stateful_set(&self) -> String {
        format!("idm-{}", self.name)
    }

    pub fn members(&self) -> impl Iterator<Item = String> {
        (0..self.replicas).map(|ordinal| format!("{}-{ordinal}", self.stateful_set()))
    }
}

impl KanidmSpec {
    pub fn members(&self) -> Vec<String> {
        self.replica_groups.iter().flat_map(Group::members).collect()
    }

    pub fn primary(&self) -> String {
        let group = self.replica_groups.iter().find(|group| group.primary_node);
        group.and_then(|group| group.members().next()).expect("a primary group")
    }
}

pub fn install_crd() {
    let crds = cluster_wide::<CustomResourceDefinition>();
    wait_until("Kaniop's CRD to be served", || match crds.find(Kanidm::crd_name()) {
        Some(crd) => {
            let mut conditions = crd.status.into_iter().flat_map(|status| status.conditions).flatten();
            conditions.any(|condition| condition.type_ == "Established" && condition.status == "True")
        }
        None => {
            // Another test may get there first.
            let _ = crds.try_create(json!(Kanidm::crd()));
            false
        }
    });
}

pub fn remove_crd() {
    let crds = cluster_wide::<CustomResourceDefinition>();
    crds.delete(Kanidm::crd_name());
    wait_until("Kaniop's CRD to go", || crds.find(Kanidm::crd_name()).is_none());
}
