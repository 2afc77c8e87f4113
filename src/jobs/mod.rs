//! Builds what the operator creates: Jobs from a member's own pod template, placeholders, PVCs and Secrets.

mod inputs;
mod job;
mod member_pod;
mod objects;
mod placement;
mod probe;
mod resources;
mod scope;
mod secrets;
mod trial;

use api::{ClaimId, ClaimName, JobName, NodeName, PodName, protocol::Work};

pub use self::{
    inputs::BACKUP_IMAGE_CONTAINER,
    job::job,
    member_pod::AGENT_CONTAINER,
    objects::{FENCE, claim, placeholder},
    resources::Sizing,
    scope::{JobOwner, Scope},
    secrets::{HoldSecret, certificate_secret},
    trial::{add_pull_secrets, apply_defaults, memory_limit, next_pod_of, pod_of, pod_under_members_account},
};

#[derive(Clone, Debug, PartialEq)]
pub struct JobOrder {
    pub name: JobName,
    pub member: PodName,
    /// The member whose pod the Job imitates.
    pub template_of: PodName,
    /// What is mounted in place of that member's PVC. Without one, an empty volume.
    pub claim: Option<ClaimName>,
    /// The member's PVC, mounted or not.
    pub claim_id: Option<ClaimId>,
    pub placement: Placement,
    pub work: Work,
    pub likeness: Likeness,
}

/// What a Job takes from its member beyond the pod template.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Likeness {
    /// The member's labels, for network policies and spreading. A readiness gate keeps clients away.
    pub labels: bool,
    /// The member's requests, so that it fits only where its member would.
    pub requests: bool,
    /// That of the member's running pod. At any other, mounting the volume would lock the server out.
    pub selinux_level: Option<String>,
    /// The memory that the task needs, in bytes. It replaces a lower limit, wherever that comes from.
    pub memory_limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Beside the member's pod, which has the volume attached.
    Node(NodeName),
    /// On any of the member's nodes where the volume can be had.
    Anywhere,
    /// Where the member itself could run, since the first pod to use a PVC decides where its volume lives.
    /// It names no node, since some Karpenter releases ignore a pod whose affinity names a node.
    AsMember,
    /// On the node of the member's pod, if the scheduler still agrees to that.
    WithMember,
}
