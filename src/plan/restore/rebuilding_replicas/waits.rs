//! What the rebuild waits for before a member has an empty volume. The diagnoses are in `status.blockers`.

use crate::{
    api::{Blocker, ClaimName, Failure, Reason},
    model::Message,
    plan::{restore::shared::blockers, wait::Cause},
};

const SEE_BLOCKERS: &str = "The primary is serving. The ReplicaCleanupBlocked condition says what to do.";

#[derive(Debug)]
pub enum ClaimWait {
    /// The PVCs are kept until the user decides.
    Undeletable(Failure),
    Deleting,
    /// `lacks_right`: the spec asks for finished pods to be deleted, and the operator may not.
    Stuck {
        blockers: Vec<Blocker>,
        lacks_right: bool,
    },
    Binding(ClaimName),
    Unbound(ClaimName),
}

impl Cause for ClaimWait {
    fn reason(&self) -> Reason {
        match self {
            Self::Undeletable(failure) => failure.reason,
            Self::Deleting | Self::Binding(_) => Reason::DeletingClaims,
            Self::Stuck { .. } => Reason::ReplicaCleanupBlocked,
            Self::Unbound(_) => Reason::ClaimUnbound,
        }
    }

    fn message(&self, _: &str) -> Message {
        match self {
            Self::Undeletable(failure) => Message::new(&failure.message),
            Self::Deleting => Message::new("Waiting for the stale PVCs to go. The primary is serving."),
            Self::Stuck { blockers, lacks_right } => {
                let right = "spec.cleanup.releaseFinishedPods needs the chart value rights.releaseFinishedPods=true.";
                blockers::stuck(blockers).and(SEE_BLOCKERS).and(if *lacks_right { right } else { "" })
            }
            Self::Binding(claim) => {
                Message::new(format!("Waiting for the new PVC {claim} to get a volume. The primary is serving."))
            }
            Self::Unbound(claim) => Message::new(format!("The new PVC {claim} cannot get a volume.")).and(SEE_BLOCKERS),
        }
    }

    fn is_cleanup(&self) -> bool {
        true
    }
}
