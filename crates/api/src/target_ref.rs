//! How a restore names its target.

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::core::{ApiResource, GroupVersionKind};
use model::{Uid, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The Kanidm, in this namespace.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TargetRef {
    /// The name of a Kaniop Kanidm, a StatefulSet or a Deployment.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Kanidm, StatefulSet or Deployment. Default: the first of these that has that name.
    pub kind: Option<TargetKind>,
    /// If set, a target with any other UID is refused.
    #[schemars(length(max = 64))]
    pub uid: Option<Uid>,
    /// The container that runs kanidmd. Default: the only one, or the one that is named for it or runs it.
    #[schemars(length(max = 63))]
    pub container: Option<String>,
    /// The path of server.toml in that container. Default: its -c argument, KANIDM_CONFIG, or /data/server.toml.
    #[schemars(length(max = 1024))]
    pub config_path: Option<String>,
    /// The pod volume, or volumeClaimTemplate, that holds the database. Default: the one that holds db_path.
    #[schemars(length(max = 63))]
    pub volume: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum TargetKind {
    StatefulSet,
    Kanidm,
    Deployment,
}

/// The target that the restore found. It changes no other object of that name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FoundTarget {
    /// Kanidm, StatefulSet or Deployment.
    pub kind: TargetKind,
    /// Its UID.
    pub uid: Uid,
}

impl TargetRef {
    pub fn may_be(&self, other: &Self) -> bool {
        self.name == other.name && self.kind.zip(other.kind).is_none_or(|(one, other)| one == other)
    }
}

pub fn resource_of(kind: TargetKind) -> ApiResource {
    match kind {
        TargetKind::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
        TargetKind::Deployment => ApiResource::erase::<Deployment>(&()),
        TargetKind::Kanidm => {
            ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk("kaniop.rs", "v1beta1", "Kanidm"), "kanidms")
        }
    }
}

/// One entry of the `kanidm-restore.dev/completed` annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub name: String,
    pub uid: Uid,
    /// [`super::KanidmRestoreSpec::fingerprint`]
    pub spec: String,
    /// The volume kept the database that it replaced, when a restore last looked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoable: bool,
}
