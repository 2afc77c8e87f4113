//! The target, whatever its kind.

use api::{Completion, PodName, TargetKind, Uid, keys, resource_of};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

use super::{Group, Holding, annotation, uid_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub kind: TargetKind,
    pub name: String,
    pub uid: Uid,
    pub resource_version: String,
    pub terminating: bool,
    pub holding: Holding,
    /// Oldest first.
    pub completed: Vec<Completion>,
    /// A restore of ours has paused Kaniop.
    pub paused: bool,
    /// The annotation by which Kaniop's own restore or maintenance has the target.
    pub busy: Option<&'static str>,
    /// The primary's group comes first.
    pub groups: Vec<Group>,
    /// Kaniop's `externalReplicationNodes`.
    pub external_nodes: Vec<String>,
    /// The Kanidm that owns this StatefulSet, and would undo our scaling.
    pub owning_kanidm: Option<String>,
    pub unreadable: Option<Unreadable>,
}

/// A part of the target that a guard needs, and that could not be read.
#[derive(Clone, Debug, PartialEq)]
pub enum Unreadable {
    /// With the parser's error.
    Spec(String),
    Completed,
}

impl Target {
    pub(super) fn bare(kind: TargetKind, metadata: &ObjectMeta) -> Self {
        let completed = annotation(metadata, keys::COMPLETED).map_or(Ok(Vec::new()), serde_json::from_str);
        Self {
            kind,
            unreadable: completed.is_err().then_some(Unreadable::Completed),
            name: metadata.name.clone().unwrap_or_default(),
            uid: uid_of(metadata),
            resource_version: metadata.resource_version.clone().unwrap_or_default(),
            terminating: metadata.deletion_timestamp.is_some(),
            holding: Holding::read(annotation(metadata, keys::HOLD)),
            completed: completed.unwrap_or_default(),
            paused: false,
            busy: None,
            groups: Vec::new(),
            external_nodes: Vec::new(),
            owning_kanidm: None,
        }
    }

    pub fn group_of(&self, member: &PodName) -> Option<&Group> {
        self.groups.iter().find(|group| group.ordinal_of(member.as_str()).is_some())
    }

    pub fn capabilities(&self) -> Capabilities {
        let has_operator = self.kind == TargetKind::Kanidm;
        Capabilities {
            fixes_names: self.kind != TargetKind::Deployment,
            pauses: has_operator,
            distributes_certificates: has_operator,
            resets_admin_passwords: has_operator,
            labels_claims: has_operator,
        }
    }

    /// Not a controller's reference: the StatefulSet controller would disown a pod that it does not select.
    pub fn owner_reference(&self) -> OwnerReference {
        let resource = resource_of(self.kind);
        OwnerReference {
            api_version: resource.api_version,
            kind: resource.kind,
            name: self.name.clone(),
            uid: self.uid.to_string(),
            ..OwnerReference::default()
        }
    }
}

/// What a kind of target can do. The planner asks this, and never tests the kind.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// No pod is made while another has its name. So a placeholder fences it, and deleting it is a safe restart.
    pub fixes_names: bool,
    /// Its own operator would undo a scale-down, and can be told to leave it alone.
    pub pauses: bool,
    /// Its own operator makes the peers trust a certificate that is published in a Secret.
    pub distributes_certificates: bool,
    /// Its own operator keeps the admin passwords in a Secret, and resets them if that is deleted.
    pub resets_admin_passwords: bool,
    /// Its own operator labels each PVC with its group, so a PVC is known after its group has gone.
    pub labels_claims: bool,
}
