//! The garbage collector, the Job controller, claim protection and provisioning, and Kaniop.

use ::api::{ClaimName, TargetKind, VolumeName};
use kanidm_restore_operator::{
    jobs::Placement,
    plan::world::{CLAIM_PROTECTION, Owner, Pod, Purpose, Volume},
};

use super::{Cluster, Secrets, kubelet::Process};

impl Cluster {
    pub(super) fn collect_garbage(&mut self) {
        for job in self.jobs.snapshot().values() {
            let owner = &job.assignment.restore;
            if !self.restores.contains_key(owner) && !self.backups.contains_key(owner) && self.clock.acts() {
                self.note(format_args!("Job {} is collected", job.name));
                self.jobs.edit().remove(&job.name);
            }
        }
        for pod in self.pods.snapshot().values().filter(|pod| pod.termination.is_none()) {
            let is_owned = match &pod.purpose {
                Purpose::Job(job, _) => self.jobs.get(job).is_some_and(|job| pod.is_owned_by(&job.uid)),
                Purpose::Placeholder => pod.is_owned_by(&self.target.uid),
                Purpose::Other => pod.owner.is_none() || self.is_member_pod(pod),
            };
            if !is_owned && self.clock.acts() {
                self.delete_pod(&pod.name, None);
            }
        }
        self.secrets.retain(|owner, secrets| *owner == self.target.uid && *secrets != Secrets::default());
    }

    /// A Job gets one pod, as `backoffLimit: 0` has it.
    pub(super) fn run_jobs(&mut self) {
        for job in self.jobs.snapshot().values().filter(|job| !job.finished) {
            let is_over_quota = self.errands.contains_key(&job.uid) && !self.has_room();
            if is_over_quota
                || self.pods.values().any(|pod| pod.is_owned_by(&job.uid) && !pod.is_finished())
                || !self.clock.acts()
            {
                continue;
            }
            let Some(errand) = self.errands.remove(&job.uid) else {
                self.jobs.edit().get_mut(&job.name).unwrap().finished = true;
                continue;
            };
            let pod = self.create_pod(Pod {
                name: format!("{}-{}", job.name, job.uid).into(),
                purpose: Purpose::Job(job.name.clone(), job.assignment.clone()),
                owner: Some(Owner { kind: "Job".to_owned(), name: job.name.to_string(), uid: job.uid.clone() }),
                claims: errand.order.claim.iter().cloned().collect(),
                node: match &errand.order.placement {
                    Placement::Node(node) => Some(node.clone()),
                    Placement::Anywhere | Placement::AsMember | Placement::WithMember => None,
                },
                ..Pod::default()
            });
            self.processes.insert(pod, Process::new(Some(errand), self.clock.after(1000)));
        }
    }

    pub fn run_claims(&mut self) {
        for claim in self.claims.snapshot().values() {
            let mut users = self.pods.values().filter(|pod| pod.claims.contains(&claim.name));
            if claim.deleted.is_some() {
                let is_protected = claim.finalizers.iter().any(|finalizer| finalizer == CLAIM_PROTECTION);
                if is_protected && users.all(|pod| pod.node.is_none()) && self.clock.acts() {
                    let others = claim.finalizers.iter().filter(|finalizer| *finalizer != CLAIM_PROTECTION);
                    self.set_finalizers(&claim.name, others.cloned().collect());
                }
            } else if claim.volume.is_none() {
                // Only the scheduler chooses a node for a volume, and a pod that names its node goes past it.
                if (!self.scenario.waits_for_consumer || users.any(|pod| pod.node.is_none())) && self.clock.acts() {
                    self.bind(&claim.name);
                }
            } else if claim.capacity_bytes < claim.requested_bytes && self.clock.acts() {
                self.edit_claim(&claim.name).capacity_bytes = claim.requested_bytes;
            }
        }
    }

    pub(super) fn bind(&mut self, name: &ClaimName) {
        let claim = self.edit_claim(name);
        let (uid, name) = (claim.uid.clone(), VolumeName::from(format!("pv-{}", claim.uid)));
        (claim.volume, claim.capacity_bytes) = (Some(name.clone()), claim.requested_bytes);
        let (class, capacity_bytes) = (claim.class.clone(), claim.capacity_bytes);
        let volume =
            Volume { name: name.clone(), uid: name.as_str().into(), class, capacity_bytes, ..Volume::default() };
        self.storage.edit().volumes.insert(name, volume);
        self.disks.insert(uid, Default::default());
    }

    /// Unless it is paused, Kaniop puts back the replicas that its Kanidm asks for.
    pub(super) fn run_kaniop(&mut self) {
        if self.target.kind != TargetKind::Kanidm || self.target.paused {
            return;
        }
        for (index, wanted) in self.scenario.replicas.iter().enumerate() {
            if self.target.groups[index].replicas != *wanted && self.clock.acts() {
                self.scale(index, *wanted, "kaniop");
            }
        }
    }

    pub fn scale(&mut self, group: usize, replicas: u32, manager: &str) {
        let group = &mut self.edit_target().groups[group];
        (group.replicas, group.scaled_by) = (replicas, Some(manager.to_owned()));
        let name = group.name.clone();
        self.note(format_args!("{manager} scales {name} to {replicas}"));
    }
}
