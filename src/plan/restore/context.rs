//! What a phase is given.

use api::{
    Allowance, Failure, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Member, Mode, Phase, PodName, Reason,
    Role, Supplier, Terms, Uid,
};
use derive_more::Deref;
use jiff::Timestamp;

use super::Progress;
use crate::{
    jobs::JobOwner,
    plan::{
        Action, primary,
        runner::Runner,
        stop,
        world::{Claim, Pod, World},
    },
    target::{Group, Hold, Target, Workload},
};

pub type Stop = stop::Stop<Progress>;
/// Goes on, or gives the step.
pub type Check<T = ()> = Result<T, Stop>;

/// A restore in its world, with or without a target.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub restore: &'a KanidmRestore,
    pub mode: Mode,
    pub owner: &'a JobOwner,
    pub world: &'a World,
    pub now: Timestamp,
    pub phase: Phase,
    /// When the phase began.
    pub began: Timestamp,
    /// Quiescing has begun, so there are members to bring back.
    pub quiesced: bool,
    pub progress: &'a Progress,
}

impl<'a> Context<'a> {
    pub fn new(
        restore: &'a KanidmRestore,
        owner: &'a JobOwner,
        world: &'a World,
        now: Timestamp,
        status: &KanidmRestoreStatus,
        progress: &'a Progress,
    ) -> Self {
        let (mode, phase) = (restore.spec.mode(), status.phase);
        let began = status.phase_timestamps.get(&phase).copied().unwrap_or(now);
        let quiesced = progress.quiesced || phase == Phase::Quiescing;

        Self { restore, mode, owner, world, now, phase, began, quiesced, progress }
    }

    pub fn spec(&self) -> &'a KanidmRestoreSpec {
        &self.restore.spec
    }

    pub fn allows(&self, allowance: Allowance) -> bool {
        self.spec().allows(allowance)
    }

    pub fn namespace(&self) -> &'a str {
        self.restore.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn terms(&self) -> &'a Terms {
        &self.progress.terms
    }

    /// Every write is meant to be taken back, so one that cannot be saved for an undo need not stop the restore.
    pub fn rewinds_all(&self) -> bool {
        self.mode.reads_source() && !self.spec().selection().names_entries() && !self.progress.is_partial
    }

    pub fn replicates(&self) -> bool {
        self.progress.replication.is_some()
    }

    pub fn found_stale(&self) -> bool {
        self.progress.target.is_some() && self.progress.found_stale
    }

    pub fn is_exclusive(&self) -> bool {
        self.progress.target.is_some() && self.progress.exclusive
    }

    /// The primary's volume cannot be shared, and a rebuild does without it.
    pub fn spares_primary(&self) -> bool {
        self.is_exclusive() && self.progress.can_pull
    }

    pub fn was_ready(&self, member: &PodName) -> bool {
        self.progress.were_ready.contains(member)
    }

    /// The primary has a pod to come back to, as it has unless the target was found scaled to zero.
    pub fn has_replicas(&self) -> bool {
        self.terms().groups.first().is_some_and(|group| group.replicas > 0)
    }

    pub fn has_secondaries(&self) -> bool {
        self.secondaries().next().is_some()
    }

    pub fn secondaries(&self) -> impl Iterator<Item = &'a Member> + use<'a> {
        self.others().iter().filter(|member| member.role == Role::Secondary)
    }

    pub fn is_us(&self, restore: &Uid) -> bool {
        self.owner.id.uid == *restore
    }

    /// The hold on the target, whoever has it.
    pub fn hold(&self) -> Option<&'a Hold> {
        self.world.target.as_ref()?.holding.hold()
    }

    pub fn has_hold(&self) -> bool {
        self.hold().is_some_and(|hold| self.is_us(&hold.restore.uid))
    }

    /// Every member but the primary.
    pub fn others(&self) -> &'a [Member] {
        self.progress.members.get(1..).unwrap_or_default()
    }

    pub fn claim(&self, member: &Member) -> Option<&'a Claim> {
        self.world.claims.get(&member.claim)
    }

    pub fn member_pod(&self, member: &PodName) -> Option<&'a Pod> {
        self.world.member_pod(member)
    }

    pub fn is_serving(&self, member: &PodName) -> bool {
        self.member_pod(member).is_some_and(Pod::is_serving)
    }

    pub fn runner(&self) -> Runner<'a> {
        Runner { owner: self.owner, attempts: &self.progress.attempts, world: self.world, now: self.now }
    }

    pub fn edited(&self, edit: impl FnOnce(&mut Progress)) -> Box<Progress> {
        let mut progress = Box::new(self.progress.clone());
        edit(&mut progress);
        progress
    }

    pub fn save(&self, edit: impl FnOnce(&mut Progress)) -> Stop {
        Stop::save(self.progress, edit)
    }

    /// Goes on only once what is saved is as `edit` would leave it.
    pub fn ensure(&self, edit: impl FnOnce(&mut Progress)) -> Check {
        let edited = self.edited(edit);
        if *edited == *self.progress { Ok(()) } else { Err(Stop::Save(edited)) }
    }

    /// For a write whose effect the operator cannot see, and so must remember.
    pub fn act_then(&self, action: Action, edit: impl FnOnce(&mut Progress)) -> Stop {
        Stop::Act { action, then: Some(self.edited(edit)) }
    }
}

/// A context whose target exists and is the one that the restore began with.
#[derive(Deref)]
pub struct TargetContext<'a> {
    #[deref]
    context: Context<'a>,
    pub target: &'a Target,
    pub primary_group: &'a Group,
    pub primary: PodName,
}

impl<'a> TargetContext<'a> {
    pub fn new(context: Context<'a>, target: &'a Target) -> Result<Self, Failure> {
        let recorded = context.progress.members.first().map(|primary| &primary.name);
        let primary_group = recorded.and_then(|it| target.group_of(it)).map_or_else(|| primary::group(target), Ok)?;
        let primary = recorded.cloned().unwrap_or_else(|| primary_group.member(0));
        Ok(Self { context, target, primary_group, primary })
    }

    pub fn fixes_names(&self) -> bool {
        self.target.capabilities().fixes_names
    }

    pub fn workload_of(&self, member: &PodName) -> Option<&'a Workload> {
        self.target.group_of(member)?.workload.as_deref().ok()
    }

    /// The hold of another restore that is running. Only a dry run goes on beside one.
    pub fn other_running_hold(&self) -> Option<&'a Hold> {
        self.hold().filter(|it| !self.is_us(&it.restore.uid) && self.world.running_restores.contains(&it.restore.uid))
    }

    pub fn primary_member(&self) -> Check<&'a Member> {
        self.progress.members.first().ok_or_else(|| Stop::abort(edited_status()))
    }

    pub fn supplier(&self) -> Check<&'a Supplier> {
        self.progress.supplier.as_ref().ok_or_else(|| Stop::abort(edited_status()))
    }
}

pub fn edited_status() -> Failure {
    let message = "The restore's status was edited, and no longer fits its phase. Make a new KanidmRestore.";
    Failure::new(Reason::InvalidSpec, message)
}
