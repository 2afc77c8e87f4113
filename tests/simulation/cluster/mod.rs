//! A namespace in memory: the API's objects, the processes and disks behind them, and what keeps them moving.

mod agent;
mod api;
mod controllers;
mod deployment;
pub mod disk;
mod history;
mod kubelet;
mod replicating;
mod rules;
mod servers;
mod setup;
mod stateful_set;
mod swap;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    rc::Rc,
    sync::Arc,
};

use ::api::{ClaimName, JobName, KanidmBackup, KanidmRestore, PodName, TargetKind, Uid, protocol::TaskKind};
pub use api::{Caller, Refusal};
use disk::{Disk, Key};
use history::History;
use kanidm_restore_operator::{
    jobs::JobOrder,
    plan::world::{Claim, Job, Pod, Storage},
    target::Target,
};
use kubelet::Process;
pub use setup::HOLDER;

use crate::{
    clock::{Clock, Millis},
    ledger::Ledger,
    scenario::{Rule, Scenario},
};

#[derive(Clone)]
pub struct Cluster {
    pub scenario: Scenario,
    pub clock: Clock,
    pub ledger: Ledger,
    /// Kept only when a run is replayed.
    pub trace: Option<Vec<String>>,

    pub restores: History<BTreeMap<Uid, Arc<KanidmRestore>>>,
    pub backups: BTreeMap<Uid, KanidmBackup>,
    pub target: History<Target>,
    pub pods: History<BTreeMap<PodName, Pod>>,
    pub jobs: History<BTreeMap<JobName, Job>>,
    pub claims: History<BTreeMap<ClaimName, Claim>>,
    pub storage: History<Storage>,
    pub secrets: BTreeMap<Uid, Secrets>,
    /// The pods of swaps that stood by, and have been told to go ahead.
    released: std::collections::BTreeMap<Uid, ::api::protocol::Swap>,

    /// Each has the bit of its place.
    authors: Vec<uuid::Uuid>,
    /// What each supply Job's pod has copied.
    copies: BTreeMap<Uid, disk::Database>,

    pub primary: PodName,
    /// The members that the scenario asks for, the primary first.
    pub members: Vec<PodName>,
    /// By the UID of their claim.
    pub disks: BTreeMap<Uid, Disk>,
    /// The identity that the members' configuration expects of each.
    pub pins: BTreeMap<PodName, Key>,
    /// When each write was made, by its bit.
    pub written_at: Vec<Millis>,
    /// How long a deleted pod's agent goes on working.
    pub agent_exit: Millis,
    pub slow_servers: bool,
    /// How many times an agent will yet miss the moment at which the server's lock is free.
    pub races_to_lose: u32,
    /// The scenario's, while it is in force.
    pub rule: Option<Rule>,
    /// Pods that a rollout has yet to replace.
    pub outdated: BTreeSet<Uid>,
    /// The claims that the run began with.
    first_claims: BTreeSet<Uid>,

    /// By the UID of their pod.
    processes: BTreeMap<Uid, Process>,
    /// What each Job that has no pod yet is to do.
    errands: BTreeMap<Uid, Rc<Errand>>,
    /// Claims that go with a pod, under `whenScaled: Delete`.
    condemned: BTreeSet<(Uid, PodName)>,
    /// The replicas of a Deployment's ReplicaSet, which follow its own.
    replica_set: u32,
    next_pull: Option<Millis>,
    serial: u64,
}

/// The Secrets that one target owns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Secrets {
    sealing_key: Option<u64>,
    identities: BTreeMap<PodName, String>,
    last_writes: BTreeMap<PodName, u64>,
}

struct Errand {
    restore: Uid,
    target: Uid,
    order: JobOrder,
}

pub fn claim_of(member: &PodName) -> ClaimName {
    format!("kanidm-data-{member}").into()
}

impl Cluster {
    /// Gives everything but the operator one turn.
    pub fn tick(&mut self) {
        self.collect_garbage();
        self.run_kaniop();
        if self.is_deployment() {
            self.run_deployment()
        } else {
            self.run_stateful_sets()
        }
        self.run_jobs();
        self.run_claims();
        self.run_pods();
        self.replicate();
    }

    pub fn note(&mut self, what: fmt::Arguments) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:9.2}  {what}", self.clock.now as f64 / 1000.0));
        }
    }

    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn new_uid(&mut self) -> Uid {
        format!("u{:04}", self.serial()).into()
    }

    /// The disk behind the claim that a member has now.
    pub fn disk_of(&self, member: &PodName) -> Option<&Disk> {
        self.disks.get(&self.claims.get(&claim_of(member))?.uid)
    }

    pub fn is_member_pod(&self, pod: &Pod) -> bool {
        self.target.groups.iter().any(|group| stateful_set::controls(group, pod))
    }

    pub fn is_serving(&self, member: &PodName) -> bool {
        self.pods_of(member).any(Pod::is_serving)
    }

    pub fn is_backing_up(&self) -> bool {
        let is_backup = |pod: &Pod| pod.assignment().is_some_and(|job| job.task == TaskKind::Backup);
        self.pods.values().any(|pod| is_backup(pod) && pod.running_since().is_some())
    }

    pub fn is_deployment(&self) -> bool {
        self.scenario.kind == TargetKind::Deployment
    }

    pub fn member_of(&self, pod: &Pod) -> PodName {
        if pod.deployment.is_some() { self.primary.clone() } else { pod.name.clone() }
    }

    pub fn pods_of(&self, member: &PodName) -> impl Iterator<Item = &Pod> {
        let is_its =
            move |pod: &&Pod| if pod.deployment.is_some() { self.primary == *member } else { pod.name == *member };
        self.pods.values().filter(is_its).filter(|pod| self.is_member_pod(pod))
    }

    pub fn edit_target(&mut self) -> &mut Target {
        let version = self.serial().to_string();
        let target = self.target.edit();
        target.groups.iter_mut().for_each(|group| group.resource_version.clone_from(&version));
        target.resource_version = version;
        target
    }

    pub fn edit_claim(&mut self, name: &ClaimName) -> &mut Claim {
        let version = self.serial().to_string();
        let claim = self.claims.edit().get_mut(name).unwrap();
        claim.resource_version = version;
        claim
    }

    fn edit_pod(&mut self, name: &PodName) -> &mut Pod {
        self.pods.edit().get_mut(name).unwrap()
    }

    /// Stores a restore, or removes one that is deleted and has no finalizer.
    pub fn put_restore(&mut self, mut restore: KanidmRestore) -> Arc<KanidmRestore> {
        restore.metadata.resource_version = Some(self.serial().to_string());
        let (uid, restore) = (restore.id().uid, Arc::new(restore));
        let metadata = &restore.metadata;
        if metadata.deletion_timestamp.is_some() && metadata.finalizers.as_ref().is_none_or(Vec::is_empty) {
            self.restores.edit().remove(&uid);
        } else {
            self.restores.edit().insert(uid.clone(), Arc::clone(&restore));
        }
        self.ledger.of(&uid).last_seen = Some(Arc::clone(&restore));
        self.clock.stir();
        restore
    }
}
