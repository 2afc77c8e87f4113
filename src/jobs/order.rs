//! Which Job the planner wants.

use crate::{
    api::{ClaimName, JobName, NodeName, PodName},
    protocol::Work,
};

#[derive(Clone, Debug, PartialEq)]
pub struct JobOrder {
    pub name: JobName,
    pub member: PodName,
    /// The member whose pod the Job imitates.
    pub template_of: PodName,
    /// What is mounted in place of that member's PVC. Without one, an empty volume.
    pub claim: Option<ClaimName>,
    pub placement: Placement,
    pub work: Work,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// Beside the member's pod, which has the volume attached.
    Node(NodeName),
    /// On any of the member's nodes where the volume can be had.
    Anywhere,
    /// Where the member itself could run, since the first pod to use a PVC decides where its volume lives.
    /// `prefer` has no effect: some Karpenter releases ignore a pod whose affinity names a node.
    AsMember { prefer: Option<NodeName> },
}
