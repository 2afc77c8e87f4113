//! The merge patches that scale a group, and that hold its rollouts back.

use api::keys;
use serde_json::{Value, json};

use super::{Controller, Group};

impl Group {
    /// `down` marks the group, and holds its rollouts back. Its opposite unmarks it.
    pub(crate) fn scaling(&self, replicas: u32, down: bool, deletes_when_scaled: bool) -> Value {
        let mut annotations = json!({keys::SCALED_DOWN: down.then_some("true")});
        let mut spec = match self.controller {
            Controller::StatefulSet if down => json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}),
            Controller::Deployment if down => json!({"paused": true}),
            _ => json!({}),
        };
        spec["replicas"] = replicas.into();
        if self.controller == Controller::StatefulSet {
            let when_scaled = if deletes_when_scaled { "Delete" } else { "Retain" };
            spec["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": when_scaled});
        }
        if down {
            annotations[keys::HELD_ROLLOUTS] = json!(self.rollouts.annotation()).to_string().into();
        }
        json!({"metadata": {"annotations": annotations}, "spec": spec})
    }

    pub(crate) fn releasing_rollouts(&self) -> Value {
        let spec = match self.controller {
            Controller::StatefulSet => json!({"updateStrategy": self.rollouts.strategy}),
            Controller::Deployment => json!({"paused": self.rollouts.paused.then_some(true)}),
        };
        json!({"metadata": {"annotations": {keys::HELD_ROLLOUTS: null}}, "spec": spec})
    }
}
