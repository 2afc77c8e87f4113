//! The member that a backup or a query reads, and what must hold before a Job may mount its volume.

use api::{
    Failure, JobName, PodName, Reason, TargetRef, Uid,
    protocol::{TaskKind, Work},
};
use model::Message;

use super::{
    Cause,
    runner::{Runner, Slot},
    stop::Stop,
    world::{Claim, Pod, World},
};
use crate::target::{Group, Hold, Holding, Target, Workload};

/// While it waits for one of these, a backup has no Job.
#[derive(Debug)]
pub enum Delay {
    Restore(Option<String>),
    Kaniop(&'static str),
    Pod(PodName),
    /// Another backup's Job.
    Turn(JobName),
}

impl Cause for Delay {
    fn reason(&self) -> Reason {
        match self {
            Self::Restore(_) | Self::Kaniop(_) => Reason::AwaitingRestore,
            Self::Pod(_) => Reason::StartingMembers,
            Self::Turn(_) => Reason::AwaitingBackup,
        }
    }

    fn message(&self, namespace: &str) -> Message {
        match self {
            Self::Restore(name) => {
                let holder = name.as_ref().map_or("a restore".to_owned(), |name| format!("restore {name:?}"));
                Message::new(format!(
                    "Waiting for {holder} to finish or, if it has failed, for the primary to serve. To see which:"
                ))
                .kubectl(namespace, "get kdr")
            }
            Self::Kaniop(annotation) => {
                Message::new(format!("Waiting for Kaniop, which has put the annotation {annotation} on the target."))
            }
            Self::Turn(job) => Message::new(format!("Waiting for another backup of this target, in Job {job}.")),
            Self::Pod(name) => Message::new(format!(
                "Waiting for {name} to have a node, since a Job could keep its volume on another. If it cannot be scheduled, scale the target to zero."
            )),
        }
    }
}

pub struct Primary<'a> {
    pub name: PodName,
    pub workload: &'a Workload,
    pub claim: &'a Claim,
    /// Nothing, while it has no node or is on its way out.
    pub pod: Option<&'a Pod>,
    /// It has a pod, or is to have one.
    is_wanted: bool,
}

pub fn target<'a>(reference: &TargetRef, namespace: &str, world: &'a World) -> Result<&'a Target, Failure> {
    let Some(target) = world.target.as_ref().filter(|target| !target.terminating) else {
        return Err(not_found(reference, namespace));
    };
    let Target { kind, name, uid, .. } = target;
    if let Some(wanted) = reference.uid.as_ref().filter(|wanted| *wanted != uid).map(Uid::as_str) {
        let message = format!(
            "{kind} {name} has UID {uid}, not {wanted:?}. It may have been re-created: correct or remove spec.targetRef.uid."
        );
        return Err(Failure::new(Reason::TargetUidMismatch, message));
    }
    // Kaniop would undo a restore of its StatefulSet, and a backup of that would not see the Kanidm's hold.
    if let Some(kanidm) = &target.owning_kanidm {
        let message = format!("StatefulSet {name} belongs to Kaniop. Make the Kanidm {kanidm:?} the target.");
        return Err(Failure::new(Reason::UnsupportedTarget, message));
    }
    Ok(target)
}

pub fn not_found(reference: &TargetRef, namespace: &str) -> Failure {
    let kind = reference.kind.map_or("Kanidm, StatefulSet or Deployment".to_owned(), |kind| kind.to_string());
    let name = &reference.name;
    let message =
        format!("There is no {kind} named {name} in namespace {namespace}. Correct the name or the namespace.");
    Failure::new(Reason::TargetNotFound, message)
}

/// Reading the live database would delay another restore's swap.
pub fn give_way(target: &Target, world: &World) -> Result<(), Failure> {
    let hold =
        target.holding.hold().filter(|hold| hold.terms.stale && world.running_restores.contains(&hold.restore.uid));
    let Some(name) = hold.map(|hold| &hold.restore.name) else { return Ok(()) };
    let message = format!("Restore {name} is replacing this target's data. Try again once it has finished.");
    Err(Failure::new(Reason::TargetBusy, message))
}

/// The hold of a restore that has failed stays for good, and is no cause to go without backups.
pub fn holder(target: &Target, world: &World) -> Option<Delay> {
    let primary = target.groups.first().and_then(|group| world.member_pod(&group.member(0)));
    let is_left =
        |hold: &Hold| !world.running_restores.contains(&hold.restore.uid) && primary.is_some_and(Pod::is_serving);
    match &target.holding {
        Holding::Held(hold) if !is_left(hold) => Some(Delay::Restore(Some(hold.restore.name.clone()))),
        Holding::Unreadable => Some(Delay::Restore(None)),
        Holding::Held(_) | Holding::Free => target.busy.map(Delay::Kaniop),
    }
}

pub fn group(target: &Target) -> Result<&Group, Failure> {
    target.groups.first().ok_or_else(|| {
        let message = format!("Kanidm {} has no StatefulSet. Let Kaniop create it first.", target.name);
        Failure::new(Reason::UnsupportedTarget, message)
    })
}

impl<'a> Primary<'a> {
    pub fn find(target: &'a Target, world: &'a World) -> Result<Self, Failure> {
        let group = group(target)?;
        let (name, workload) = (group.member(0), group.workload.as_deref().map_err(Failure::clone)?);
        let claim_name = workload.data.claim_of(&name);
        let claim = world.claims.get(&claim_name).filter(|claim| claim.deleted.is_none()).ok_or_else(|| {
            let message =
                format!("The primary's PVC {claim_name} is missing or being deleted, so no Job can mount it.");
            Failure::new(Reason::PrimaryUnusable, message)
        })?;
        let own_pod = world.member_pod(&name);
        let pod = own_pod.filter(|pod| pod.node.is_some() && pod.termination.is_none());
        Ok(Self { name, workload, claim, pod, is_wanted: group.replicas > 0 || own_pod.is_some() })
    }

    pub fn delay(&self) -> Option<Delay> {
        (self.is_wanted && self.pod.is_none()).then(|| Delay::Pod(self.name.clone()))
    }

    /// Why no Job can mount its volumes beside it.
    pub fn exclusive_claim(&self, world: &World) -> Option<String> {
        let others = self.workload.other_claims(&self.name);
        let mut claims = others.iter().filter_map(|name| world.claims.get(name)).chain([self.claim]);
        let claim = claims.find(|claim| claim.exclusive && self.is_wanted)?;
        Some(format!("PVC {} is ReadWriteOncePod", claim.name))
    }

    /// What a Job has yet to find out: whether SELinux would relabel the volume, and which volume has the database.
    pub fn question<U>(&self, runner: Runner, is_shareable: bool, is_located: bool) -> Result<Option<Work>, Stop<U>> {
        match self.pod {
            Some(pod) if pod.selinux_level.is_none() && !is_shareable => Ok(Some(Work::Selinux)),
            _ if self.workload.undecided.is_empty() => Ok(None),
            _ if is_located => Err(runner.working(self.slot(TaskKind::Locate)).into()),
            _ => Ok(Some(Work::Locate)),
        }
    }

    pub fn slot(&self, task: TaskKind) -> Slot<'_> {
        Slot::new(task, &self.name, task.mounts_volume().then_some(self.claim))
    }
}

pub const RELABELS: &str = "Under SELinux a Job would relabel the volume";
