//! Everything that a restore can wait for, and what would end each wait.

use jiff::Timestamp;

use super::{
    supply::PERSISTENT_VOLUMES_VALUE,
    text::{sentence, size, some_of},
    world::{Attachment, Rejection},
};
use crate::{
    api::{ClaimName, JobName, PodName, Reason},
    protocol::TaskKind,
};

#[derive(Clone, Debug)]
pub enum Wait {
    Rejected(Rejection),
    Job {
        task: TaskKind,
        member: PodName,
    },
    JobPending {
        job: JobName,
        task: TaskKind,
        trouble: Option<String>,
    },
    JobRetry {
        task: TaskKind,
        member: PodName,
        cause: String,
        at: Option<Timestamp>,
    },
    Attached {
        claim: ClaimName,
        attachment: Attachment,
    },
    /// Pods of ours that must end first.
    OurPods(Vec<PodName>),
    EarlierRestore(Vec<PodName>),
    Stopping {
        pod: PodName,
        overdue: bool,
    },
    NameTaken(PodName),
    /// The primary may still be dialling an address that a secondary had.
    Dialling(PodName),
    Restarting(PodName),
    Starting {
        member: PodName,
        trouble: Option<String>,
    },
    /// `unchecked`: the operator may not read the volume, which may lack its expansion Secret.
    Growing {
        claim: ClaimName,
        bytes: u64,
        unchecked: bool,
    },
    Replicating,
    Deleting,
    Binding(ClaimName),
    /// The diagnosis of a claim, and whether it is a new one that cannot bind.
    Blocked {
        message: String,
        unbound: bool,
    },
    /// Claims are kept until the user decides.
    Undeletable {
        reason: Reason,
        message: String,
    },
}

impl Wait {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Rejected(_) => Reason::RequestRefused,
            Self::Job { .. } | Self::OurPods(_) => Reason::JobRunning,
            Self::JobPending { .. } => Reason::JobPending,
            Self::JobRetry { .. } => Reason::JobRetrying,
            Self::Attached { .. } => Reason::VolumeAttachedElsewhere,
            Self::EarlierRestore(_) => Reason::AwaitingEarlierRestore,
            Self::Stopping { .. } | Self::NameTaken(_) | Self::Dialling(_) => Reason::StoppingMembers,
            Self::Restarting(_) => Reason::RestartingPrimary,
            Self::Starting { .. } => Reason::StartingMembers,
            Self::Growing { .. } => Reason::GrowingVolume,
            Self::Replicating => Reason::AwaitingReplication,
            Self::Deleting | Self::Binding(_) => Reason::DeletingClaims,
            Self::Blocked { unbound: false, .. } => Reason::ReplicaCleanupBlocked,
            Self::Blocked { unbound: true, .. } => Reason::ClaimUnbound,
            Self::Undeletable { reason, .. } => *reason,
        }
    }

    pub fn is_cleanup(&self) -> bool {
        matches!(self, Self::Deleting | Self::Binding(_) | Self::Blocked { .. } | Self::Undeletable { .. })
    }

    /// Of several waits, the highest is reported. Clean-up comes first, since its deadline does.
    pub fn urgency(&self) -> (bool, bool) {
        (self.is_cleanup(), self.reason().needs_attention())
    }

    pub fn wake(&self) -> Option<Timestamp> {
        match self {
            Self::Rejected(rejection) => Some(rejection.retry_at),
            Self::JobRetry { at, .. } => *at,
            _ => None,
        }
    }

    pub fn message(&self, namespace: &str) -> String {
        let kubectl = format!("kubectl -n {namespace}");
        let because =
            |trouble: &Option<String>| trouble.as_ref().map_or(".".to_owned(), |text| format!(": {}", sentence(text)));
        match self {
            Self::Rejected(Rejection { action, error, .. }) => {
                format!("Cannot {action}, and will keep trying. The API server says: {}", sentence(error))
            }
            Self::Job { task, member } => doing(*task, member),
            Self::JobPending { job, task, trouble } => {
                let way_out = match task {
                    TaskKind::Survey => " If that member's volume is lost, restore with spec.allow: [LostIdentity].",
                    _ => "",
                };
                format!("Job {job} has not started{} See: {kubectl} describe job/{job} .{way_out}", because(trouble))
            }
            Self::JobRetry { task, member, cause, .. } => {
                format!(
                    "The {task} Job of {member} did not finish, and is being run again. Last time: {}",
                    sentence(cause)
                )
            }
            Self::Attached { claim, attachment: Attachment { name, node, .. } } => format!(
                "The volume of claim {claim} is still attached to node {node}, by VolumeAttachment {name}. Bring that node back or, once it is surely off, taint it node.kubernetes.io/out-of-service:NoExecute. The operator never forces a detach."
            ),
            Self::OurPods(pods) => format!("Waiting for the restore's own pods to end: {}.", some_of(pods, 5)),
            Self::EarlierRestore(pods) => {
                format!("Waiting for the pods of an earlier restore to end: {}.", some_of(pods, 5))
            }
            Self::Stopping { pod, overdue: false } => format!("Stopping {pod}."),
            Self::Stopping { pod, overdue: true } => format!(
                "Pod {pod} is past its grace period: its node may be lost, or a finalizer keeps it. Once it has surely stopped: {kubectl} delete pod {pod} --force"
            ),
            Self::NameTaken(pod) => {
                format!("Pod {pod} has a member's name but is not the target's. Remove it: {kubectl} delete pod {pod}")
            }
            Self::Dialling(primary) => {
                format!(
                    "Giving {primary} a few seconds to find its peers gone, so that it restarts quickly. It is serving."
                )
            }
            Self::Restarting(primary) => format!("Restarting {primary}, so that its database can be exchanged."),
            Self::Starting { member, trouble } => format!("Waiting for {member} to turn ready{}", because(trouble)),
            Self::Growing { claim, bytes, unchecked } => {
                let hint = format!(
                    " Filling in a missing controllerExpandSecretRef needs the chart value {PERSISTENT_VOLUMES_VALUE}."
                );
                let hint = if *unchecked { hint.as_str() } else { "" };
                format!(
                    "Waiting for claim {claim} to grow to {}.{hint} If it does not, see: {kubectl} describe pvc/{claim}",
                    size(*bytes)
                )
            }
            Self::Replicating => "A secondary has recent changes. Giving them time to reach the primary.".to_owned(),
            Self::Deleting => "Waiting for the stale claims to go. The primary is serving.".to_owned(),
            Self::Binding(claim) => {
                format!("Waiting for the new claim {claim} to get a volume. The primary is serving.")
            }
            Self::Blocked { message, .. } | Self::Undeletable { message, .. } => message.clone(),
        }
    }
}

fn doing(task: TaskKind, member: &PodName) -> String {
    match task {
        TaskKind::Stage => format!("Restoring, verifying and booting the backup beside the database of {member}."),
        TaskKind::List => "Listing backups.".to_owned(),
        TaskKind::Survey => format!("Reading the configuration and replication identity of {member}."),
        TaskKind::Swap => format!("Swapping the restored database in on {member}."),
        TaskKind::Revert => format!("Making sure that {member} has its old database."),
        TaskKind::Discard => format!("Removing the staged database from the volume of {member}."),
        TaskKind::Seed => format!("Filling {member} from the primary, out of clients' sight."),
        TaskKind::Clear => format!("Moving the stale database of {member} aside."),
    }
}
