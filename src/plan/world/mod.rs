//! The part of the cluster that a restore depends on, as plain data.

mod pod;
mod storage;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
pub use pod::*;
pub use storage::*;

use super::Action;
use crate::{
    api::{ClaimName, Failure, JobName, PodName, S3Source, Uid},
    target::Target,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct World {
    pub target: Option<Target>,
    /// The members, pods with a member's name, pods of ours, and pods that reference a member's claim.
    pub pods: BTreeMap<PodName, Pod>,
    /// The Jobs of every restore of this target.
    pub jobs: BTreeMap<JobName, Job>,
    pub claims: BTreeMap<ClaimName, Claim>,
    /// Nothing, without the right to read it.
    pub storage: Option<Storage>,
    /// What became of the owners of pods that hold a claim. One that could not be looked up is absent.
    pub owners: BTreeMap<Uid, OwnerFate>,
    /// The restores in this namespace that have not finished.
    pub running_restores: BTreeSet<Uid>,
    /// Where `source.backupRef` points.
    pub backup_ref: Option<Result<S3Source, Failure>>,
    pub may_release_finished_pods: bool,
    pub may_create_aliases: bool,
    /// The last action, if the API server would not carry it out.
    pub rejection: Option<Rejection>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    /// The action, as it displays.
    pub action: String,
    pub error: String,
    pub retry_at: Timestamp,
}

impl World {
    /// Whether one of the target's StatefulSets made this pod. It owns the placeholders too.
    pub fn is_member(&self, pod: &Pod) -> bool {
        let mut groups = self.target.iter().flat_map(|target| &target.groups);
        pod.purpose == Purpose::Other && groups.any(|group| pod.is_owned_by(&group.uid))
    }

    /// Whether this pod is neither a member nor the operator's.
    pub fn is_foreign(&self, pod: &Pod) -> bool {
        pod.purpose == Purpose::Other && !self.is_member(pod)
    }
}

impl Rejection {
    pub fn postpones(&self, action: &Action, now: Timestamp) -> bool {
        self.retry_at > now && self.action == action.to_string()
    }
}
