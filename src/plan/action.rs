//! The writes that a plan can ask for. Each is safe to repeat, and deletes a pod, Job or PVC only by its UID.

use std::fmt;

use api::{
    ClaimName, Completion, GroupName, JobName, PodName, Uid, VolumeName, digest,
    protocol::{Certificate, SealedIdentity, SealedWrites, Swap, Work},
};
use jiff::Timestamp;

use super::world::{Pod, Rejection, SecretAddress};
use crate::{jobs::JobOrder, target::Hold};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    AddFinalizer,
    RemoveFinalizer,
    /// Writes the hold, if the target still has this resourceVersion. With `pause`, also pauses Kaniop.
    /// A `decisive` write takes the hold, or declares the secondaries safe to start.
    WriteHold {
        resource_version: String,
        hold: Box<Hold>,
        pause: bool,
        decisive: bool,
    },
    /// Drops the hold and, with `unpause`, our pause, if the target still has this resourceVersion.
    DropHold {
        resource_version: String,
        unpause: bool,
        completed: Option<Vec<Completion>>,
    },
    /// `down` marks the group, sets `whenScaled: Retain` and holds its rollouts back. Its opposite unmarks it.
    Scale {
        group: GroupName,
        uid: Uid,
        /// A precondition, for a write that would do harm if the replicas had changed meanwhile.
        resource_version: Option<String>,
        replicas: u32,
        down: bool,
        deletes_when_scaled: bool,
    },
    /// Gives the group its own update strategy back.
    ReleaseRollouts {
        group: GroupName,
        uid: Uid,
    },
    CreatePlaceholder(PodName),
    DeletePod {
        name: PodName,
        uid: Uid,
        why: Eviction,
    },
    CreateJob(Box<JobOrder>),
    DeleteJob {
        name: JobName,
        uid: Uid,
    },
    /// Makes a member's PVC from its group's template.
    CreateClaim {
        member: PodName,
    },
    DeleteClaim {
        name: ClaimName,
        uid: Uid,
    },
    SetFinalizers {
        claim: ClaimName,
        resource_version: String,
        keep: Vec<String>,
        remove: Vec<String>,
    },
    GrowClaim {
        claim: ClaimName,
        uid: Uid,
        bytes: u64,
    },
    RetainVolume {
        volume: VolumeName,
        uid: Uid,
        member: PodName,
    },
    SetExpandSecret {
        volume: VolumeName,
        uid: Uid,
        secret: SecretAddress,
    },
    /// Keeps the key that is already there, since saved identities may depend on it.
    CreateSealingKey,
    /// Replaces the one that is already there.
    SaveIdentity {
        member: PodName,
        sealed: SealedIdentity,
    },
    /// Replaces any that are already there.
    SaveLastWrites {
        member: PodName,
        sealed: SealedWrites,
    },
    /// Gives the pod of a swap that stands by its task.
    ReleaseSwap {
        name: PodName,
        uid: Uid,
        swap: Box<Swap>,
    },
    /// Removes the sealing key of the target with this UID, and these members' identities and last writes.
    ForgetIdentities {
        target: Uid,
        members: Vec<PodName>,
    },
    /// Replaces Kaniop's Secret with a member's certificate.
    PublishCertificate {
        member: PodName,
        certificate: Certificate,
    },
    /// Kaniop then resets its admin passwords.
    DeleteAdminSecret,
    /// Kaniop then asks the running member for its certificate.
    DeleteCertificate(PodName),
    /// Changes nothing: it asks whether each would be admitted, and what it would take of the quotas.
    Try(Vec<Trial>),
}

/// A write that is sent as a dry run.
#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    Own(Action),
    /// A controller's creation of a member's next pod.
    MemberPod(PodName),
}

impl Trial {
    pub fn digest(trials: &[Self]) -> String {
        digest(format!("{trials:?}"))
    }
}

/// Why a pod is deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Eviction {
    /// A member that must stay down.
    Stop,
    /// The primary, so that it lets go of its database and opens the other.
    Restart,
    /// A placeholder, or a pod that has lost its Job.
    Ours,
    /// A finished pod of someone else's, which uses this PVC.
    Release(ClaimName),
}

/// How current the world must be for an action to be safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    /// Watches will do, however far they lag.
    Cached,
    /// The target, its pods, PVCs and Jobs have just been read from the API server.
    Fresh,
    /// So has every other pod in the namespace.
    EveryPod,
}

impl Action {
    pub(super) fn evict(pod: &Pod, why: Eviction) -> Self {
        Self::DeletePod { name: pod.name.clone(), uid: pod.uid.clone(), why }
    }

    pub fn freshness(&self) -> Freshness {
        match self {
            Self::WriteHold { decisive: true, .. } | Self::DeleteClaim { .. } => Freshness::Fresh,
            Self::DeletePod { why: Eviction::Restart, .. } | Self::Scale { down: false, .. } => Freshness::Fresh,
            Self::CreateJob(order)
                if matches!(order.work, Work::Swap(Swap { stands_by: false, .. }) | Work::Revert(_)) =>
            {
                Freshness::Fresh
            }
            Self::Scale { resource_version: Some(_), .. } | Self::ReleaseSwap { .. } => Freshness::Fresh,
            Self::SetFinalizers { .. } => Freshness::EveryPod,
            _ => Freshness::Cached,
        }
    }
}

impl Rejection {
    pub fn postpones(&self, action: &Action, now: Timestamp) -> bool {
        self.retry_at > now && self.action == action.to_string()
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddFinalizer => write!(f, "add the restore's finalizer"),
            Self::RemoveFinalizer => write!(f, "remove the restore's finalizer"),
            Self::WriteHold { .. } => write!(f, "write the hold on the target"),
            Self::DropHold { .. } => write!(f, "drop the hold on the target"),
            Self::Scale { group, replicas, .. } => write!(f, "scale {group} to {replicas}"),
            Self::ReleaseRollouts { group, .. } => write!(f, "let {group} roll out again"),
            Self::CreatePlaceholder(name) => write!(f, "create placeholder pod {name}"),
            Self::DeletePod { name, .. } => write!(f, "delete pod {name}"),
            Self::CreateJob(order) => write!(f, "create Job {}", order.name),
            Self::DeleteJob { name, .. } => write!(f, "delete Job {name}"),
            Self::CreateClaim { member } => write!(f, "create the PVC of {member}"),
            Self::DeleteClaim { name, .. } => write!(f, "delete PVC {name}"),
            Self::SetFinalizers { claim, remove, .. } => write!(f, "remove {} from PVC {claim}", remove.join(", ")),
            Self::GrowClaim { claim, .. } => write!(f, "expand PVC {claim}"),
            Self::RetainVolume { volume, .. } => write!(f, "retain volume {volume}"),
            Self::SetExpandSecret { volume, .. } => write!(f, "set the expansion Secret of volume {volume}"),
            Self::CreateSealingKey => write!(f, "create the Secret with the sealing key"),
            Self::SaveIdentity { member, .. } => write!(f, "create the Secret with the identity of {member}"),
            Self::SaveLastWrites { member, .. } => write!(f, "create the Secret with the last writes to {member}"),
            Self::ReleaseSwap { name, .. } => write!(f, "annotate pod {name}"),
            Self::ForgetIdentities { .. } => write!(f, "delete the Secrets with saved identities"),
            Self::PublishCertificate { member, .. } => write!(f, "replace the certificate Secret of {member}"),
            Self::DeleteAdminSecret => write!(f, "delete Kaniop's admin Secret"),
            Self::DeleteCertificate(member) => write!(f, "delete the certificate Secret of {member}"),
            Self::Try(_) => write!(f, "try the restore's later requests in a dry run"),
        }
    }
}
