//! A PVC that is stuck, and the pods that use it.

use model::{ClaimName, PodName, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    /// The PVC that is stuck.
    pub claim: ClaimName,
    /// Its finalizers.
    pub finalizers: Vec<String>,
    /// The pods that reference it, up to 100.
    pub pods: Vec<Holder>,
    /// VolumeAttachments that still tie its volume to a node.
    pub attachments: Vec<String>,
    /// What blocks it, and the commands that would free it, each on a line of its own.
    pub message: String,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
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
    pub owner: Option<String>,
    /// The top of its chain of owners, when that is another object.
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
