//! The member that a backup is taken from, and what must hold before a Job may mount its volume.

use crate::{
    api::{Failure, JobName, KanidmBackup, PodName, Reason},
    model::Message,
    plan::{
        wait::Cause,
        world::{Claim, Pod, World},
    },
    target::{Hold, Holding, Target, Workload},
};

pub struct Primary<'a> {
    pub name: PodName,
    pub workload: &'a Workload,
    pub claim: &'a Claim,
    /// Nothing, while it has no node or is on its way out.
    pub pod: Option<&'a Pod>,
    /// It has a pod, or is to have one.
    is_wanted: bool,
}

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

pub fn target<'a>(backup: &KanidmBackup, world: &'a World) -> Result<&'a Target, Failure> {
    let reference = &backup.spec.target_ref;
    let Some(target) = world.target.as_ref().filter(|target| !target.terminating) else {
        let kind = reference.kind.map_or("Kanidm, StatefulSet or Deployment".to_owned(), |kind| kind.to_string());
        let message = format!("There is no {kind} named {} in this namespace. Correct targetRef.", reference.name);
        return Err(Failure::new(Reason::TargetNotFound, message));
    };
    if reference.uid.as_ref().is_some_and(|uid| *uid != target.uid) {
        let message =
            format!("{} {} has UID {}. Correct or remove targetRef.uid.", target.kind, target.name, target.uid);
        return Err(Failure::new(Reason::TargetUidMismatch, message));
    }
    // Restores hold the Kanidm, so a backup of its StatefulSet would not see them.
    if let Some(kanidm) = &target.owning_kanidm {
        let message = format!("StatefulSet {} belongs to Kaniop. Set targetRef to the Kanidm {kanidm:?}.", target.name);
        return Err(Failure::new(Reason::UnsupportedTarget, message));
    }
    Ok(target)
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

impl<'a> Primary<'a> {
    pub fn find(target: &'a Target, world: &'a World) -> Result<Self, Failure> {
        let group = target.groups.first().ok_or_else(|| {
            let message = format!("Kanidm {} has no StatefulSet. Let Kaniop create it first.", target.name);
            Failure::new(Reason::UnsupportedTarget, message)
        })?;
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

    pub fn check_shareable(&self, world: &World) -> Result<(), Failure> {
        let others = self.workload.other_claims(&self.name);
        let mut claims = others.iter().filter_map(|name| world.claims.get(name)).chain([self.claim]);
        claims.find(|claim| claim.exclusive && self.is_wanted).map_or(Ok(()), |claim| {
            Err(not_shareable(
                &format!("PVC {} is ReadWriteOncePod", claim.name),
                "Move to a PVC that is ReadWriteOnce",
            ))
        })
    }
}

pub fn not_shareable(cause: &str, remedy: &str) -> Failure {
    let message = format!(
        "{cause}, so no Job can read it beside its server, and a backup stops nothing. {remedy}, or turn on Kanidm's own [online_backup] in server.toml."
    );
    Failure::new(Reason::VolumeNotShareable, message)
}
