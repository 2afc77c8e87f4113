//! What the rebuild waits for before a member has an empty volume.

use api::{Blocker, ClaimName, Failure, Reason};
use model::Message;

use crate::plan::{Cause, restore::shared::blockers};

const MOST_DIAGNOSES: usize = 3;
const SERVING: &str = "The primary is serving.";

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
    Unbound(Blocker),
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
                let diagnoses = blockers.iter().take(MOST_DIAGNOSES).map(|blocker| Message::stored(&blocker.message));
                let more = blockers.get(MOST_DIAGNOSES..).map(blockers::stuck).unwrap_or_default();
                diagnoses.fold(Message::new(SERVING), Message::then).then(more).and(if *lacks_right {
                    right
                } else {
                    ""
                })
            }
            Self::Binding(claim) => {
                Message::new(format!("Waiting for the new PVC {claim} to get a volume. The primary is serving."))
            }
            Self::Unbound(blocker) => Message::new(SERVING).then(Message::stored(&blocker.message)),
        }
    }

    /// A diagnosis may advise an edit of the restore, which no longer helps.
    fn final_message(&self, namespace: &str) -> Message {
        match self {
            Self::Stuck { blockers, .. } => blockers::stuck(blockers).and(SERVING),
            _ => self.message(namespace),
        }
    }

    fn is_cleanup(&self) -> bool {
        true
    }
}
