//! A PVC that is stuck, and the pods that use it.

use model::{ClaimName, PodName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    /// The PVC that is stuck.
    pub claim: ClaimName,
    /// Its finalizers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// The pods that reference it, up to 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<Holder>,
    /// VolumeAttachments that still tie its volume to a node.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    /// What blocks it, and the commands that would free it, each on a line of its own.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// The pod's name.
    pub name: PodName,
    /// The pod's phase.
    pub phase: PodPhase,
    /// Running, Finished, Terminating, StuckTerminating, or Unscheduled (which blocks nothing).
    pub state: HolderState,
    /// Its owner, as Kind/name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The top of its chain of owners, when that is another object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub top_owner: Option<String>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString,
)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

/// In the order in which a user should hear of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum HolderState {
    Running,
    StuckTerminating,
    Finished,
    Terminating,
    Unscheduled,
}
