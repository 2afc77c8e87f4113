//! The part of the cluster that a restore or a backup depends on, as plain data.

mod pod;
mod storage;

use std::collections::{BTreeMap, BTreeSet};

use api::{ClaimName, Failure, JobName, PodName, S3Source, Source, Uid};
use jiff::Timestamp;

pub use self::{pod::*, storage::*};
use super::after;
use crate::target::Target;

/// A kubelet that is alive has confirmed a pod's end this long after its grace period.
const OVERDUE_SECONDS: i64 = 15;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct World {
    pub target: Option<Target>,
    /// The members, pods with a member's name, pods of ours, and pods that reference a member's PVC.
    pub pods: BTreeMap<PodName, Pod>,
    /// The Jobs of every restore of this target.
    pub jobs: BTreeMap<JobName, Job>,
    pub claims: BTreeMap<ClaimName, Claim>,
    /// Nothing, without the right to read it.
    pub storage: Option<Storage>,
    /// What became of the owners of pods that use a PVC. One that could not be looked up is absent.
    pub owners: BTreeMap<Uid, OwnerFate>,
    /// The restores in this namespace that have not finished.
    pub running_restores: BTreeSet<Uid>,
    /// Where `source.backupRef` points, if it names one of Kaniop's.
    pub backup_ref: Option<Result<S3Source, Failure>>,
    /// The same, if it names one of ours.
    pub own_backup: Option<Result<OwnBackup, Failure>>,
    /// The last answers to the preflight's dry runs.
    pub tried: Option<Tried>,
    pub may_release_finished_pods: bool,
    /// The last action, if the API server would not carry it out.
    pub rejection: Option<Rejection>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OwnBackup {
    pub source: Source,
    pub sha256: String,
    /// Its name has meant another file before.
    pub ambiguity: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    /// The action, as it displays.
    pub action: String,
    pub error: String,
    pub retry_at: Timestamp,
}

impl World {
    /// Whether one of the target's groups made this pod.
    pub fn is_member(&self, pod: &Pod) -> bool {
        let mut groups = self.target.iter().flat_map(|target| &target.groups);
        groups.any(|group| pod.is_member_of(group))
    }

    /// Whether this pod is neither a member nor the operator's.
    pub fn is_foreign(&self, pod: &Pod) -> bool {
        pod.purpose == Purpose::Other && !self.is_member(pod)
    }

    /// A Deployment can have several pods at once. Its member is the one that serves, or else the newest.
    pub(crate) fn member_pod(&self, member: &PodName) -> Option<&Pod> {
        let target = self.target.as_ref()?;
        if target.capabilities().fixes_names {
            return self.pods.get(member).filter(|pod| self.is_member(pod));
        }
        let group = target.group_of(member)?;
        let pods = self.pods.values().filter(|pod| pod.is_member_of(group) && !pod.is_finished());
        pods.max_by_key(|pod| (pod.termination.is_none(), pod.ready, pod.created))
    }

    /// When a terminating pod should surely have gone.
    ///
    /// The kubelet keeps to the first grace period that it hears of. For a member that may be the template's, although
    /// the API shows the shorter one that the operator asked for afterwards.
    pub(crate) fn overdue_at(&self, pod: &Pod) -> Option<Timestamp> {
        let termination = pod.termination?;
        let mut groups = self.target.iter().flat_map(|target| &target.groups);
        let group = groups.find(|group| pod.is_member_of(group));
        let usual = group.and_then(|group| group.workload.as_ref().ok()).map_or(0, |it| it.grace_seconds());
        let hidden = usual.saturating_sub(termination.grace_seconds.into()).max(0);
        Some(after(termination.due, hidden.saturating_add(OVERDUE_SECONDS)))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers {
    /// For each trial, in order, the API server's words if it refused.
    pub refusals: Vec<Option<String>>,
    /// Nothing, without the right to list ResourceQuotas.
    pub limits: Option<Vec<Limit>>,
}

/// One resource of one ResourceQuota, in cores, bytes or objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub quota: String,
    pub resource: String,
    pub hard: f64,
    /// What is used by others than the members' pods and the restore's own pods and Jobs.
    pub others: f64,
    /// For each trial, in order, what it adds. A deletion's is negative.
    pub costs: Vec<f64>,
}

/// Answers, with what they are good for.
#[derive(Clone, Debug, PartialEq)]
pub struct Tried {
    /// A digest of the trials.
    pub question: String,
    pub at: Timestamp,
    pub answers: Answers,
}
