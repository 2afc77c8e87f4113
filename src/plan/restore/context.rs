//! What a phase is given, and what it may save: its own state, and the progress that all phases share.

use std::ops::Deref;

use api::{
    ApprovalState, Asking, AvailableBackup, BackupFile, BackupInfo, Blocker, Changes, Credentials, Data, Failure,
    KanidmRestore, KanidmRestoreSpec, Member, Mode, Outage, PodName, Reason, RecordedTarget, Replication, Role, Terms,
    Uid, Verifier,
};
use jiff::Timestamp;
use model::text::line;

use super::problems::Problems;
use crate::{
    jobs::JobOwner,
    plan::{
        Action, primary,
        runner::{Attempts, Runner},
        stop,
        world::{Claim, Pod, World},
    },
    target::{Group, Hold, Target, Workload},
};

/// How a phase with the state `S` stops.
pub type Stop<S> = stop::Stop<Update<S>>;
pub type Next<S, T = ()> = Result<T, Stop<S>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Update<S> {
    pub progress: Progress,
    pub state: S,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// The primary first.
    pub members: Vec<Member>,
    pub data: Data,
    pub outage: Option<Outage>,
    pub backup: Option<BackupInfo>,
    pub safety_backup: Option<BackupFile>,
    pub changes: Option<Changes>,
    pub credentials: Option<Credentials>,
    pub verified_by: Option<Verifier>,
    pub deletes_previous: Vec<String>,
    pub undoable: Vec<String>,
    pub available: Vec<AvailableBackup>,
    pub diff: Option<String>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<String>,
    /// What the hold says, so that a hold removed by hand can be written again.
    pub terms: Terms,
    pub attempts: Attempts,
    pub problems: Problems,
    /// The pod volume that holds the database, if a Job had to find that out.
    pub volume: Option<String>,
    pub asking: Asking,
    pub approval: ApprovalState,
    /// A swap Job may exist whose pod has yet to be told to go ahead.
    pub stands_by: bool,
    /// What is staged is the live data with some changes. Only the volume knows that of an undo.
    pub is_partial: bool,
    /// With one, the secondaries keep running, and pull the change. Up to Staging's verdict that may yet be given up.
    pub replication: Option<Replication>,
    /// Seeds get a copy of the primary's database, and need no refresh.
    pub may_copy: bool,
}

impl Progress {
    pub fn warn(&mut self, warning: impl AsRef<str>) {
        const MOST: usize = 20;
        const BYTES: usize = 1000;
        let warning = line(warning.as_ref(), BYTES);
        if !self.warnings.contains(&warning) && self.warnings.len() < MOST {
            self.warnings.push(warning);
        }
    }
}

/// How Validating found the target. No later phase can change it.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub target: RecordedTarget,
    /// The secondaries were stale already when this restore took over the hold.
    pub found_stale: bool,
    pub were_ready: Vec<PodName>,
    /// No Job may mount a member's volume beside its server.
    pub exclusive: bool,
    /// A rebuild could read the primary through replication.
    pub can_pull: bool,
}

/// A restore in its world, with or without a target.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub restore: &'a KanidmRestore,
    pub mode: Mode,
    pub owner: &'a JobOwner,
    pub world: &'a World,
    pub now: Timestamp,
    /// When the phase began.
    pub began: Timestamp,
    /// Quiescing has begun, so there are members to bring back.
    pub quiesced: bool,
    /// Nothing, until Validating has made it.
    pub record: Option<&'a Record>,
    pub progress: &'a Progress,
}

impl<'a> Context<'a> {
    pub fn spec(&self) -> &'a KanidmRestoreSpec {
        &self.restore.spec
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
        self.record.is_some_and(|record| record.found_stale)
    }

    pub fn is_exclusive(&self) -> bool {
        self.record.is_some_and(|record| record.exclusive)
    }

    /// The primary's volume cannot be shared, and a rebuild does without it.
    pub fn spares_primary(&self) -> bool {
        self.record.is_some_and(|record| record.exclusive && record.can_pull)
    }

    pub fn was_ready(&self, member: &PodName) -> bool {
        self.record.is_some_and(|record| record.were_ready.contains(member))
    }

    /// The primary has a pod to come back to, as it has unless the target was found scaled to zero.
    pub fn has_replicas(&self) -> bool {
        self.terms().groups.first().is_some_and(|group| group.replicas > 0)
    }

    pub fn secondaries(&self) -> impl Iterator<Item = &'a Member> + use<'a> {
        self.others().iter().filter(|member| member.role == Role::Secondary)
    }

    pub fn is_us(&self, restore: &Uid) -> bool {
        self.owner.id.uid == *restore
    }

    pub fn has_hold(&self) -> bool {
        let hold = self.world.target.as_ref().and_then(|target| target.holding.hold());
        hold.is_some_and(|hold| self.is_us(&hold.restore.uid))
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
}

/// A context whose target exists and is the one that the restore began with.
pub struct TargetContext<'a> {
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

    pub fn workload_of(&self, member: &PodName) -> Option<&'a Workload> {
        self.target.group_of(member)?.workload.as_deref().ok()
    }

    /// The hold of another restore that is running. Only a dry run goes on beside one.
    pub fn other_running_hold(&self) -> Option<&'a Hold> {
        let hold = self.target.holding.hold();
        hold.filter(|hold| !self.is_us(&hold.restore.uid) && self.world.running_restores.contains(&hold.restore.uid))
    }

    pub fn primary_member<S>(&self) -> Next<S, &'a Member> {
        self.progress.members.first().ok_or_else(|| Stop::abort(edited_status()))
    }
}

pub fn edited_status() -> Failure {
    let message = "The restore's status was edited, and no longer fits its phase. Make a new KanidmRestore.";
    Failure::new(Reason::InvalidSpec, message)
}

/// What the phase with the state `S` is given.
pub struct PhaseContext<'a, S> {
    pub base: &'a TargetContext<'a>,
    pub state: &'a S,
}

/// The state of a phase.
pub trait PhaseState: Clone + PartialEq {}
impl<S: Clone + PartialEq> PhaseState for S {}

/// The state of a phase that has a `P` in it, and so can use the shared code for `P`.
pub trait Has<P>: PhaseState + AsRef<P> + AsMut<P> {}
impl<P, S: PhaseState + AsRef<P> + AsMut<P>> Has<P> for S {}

impl<S: PhaseState> PhaseContext<'_, S> {
    pub fn edited(&self, edit: impl FnOnce(&mut Progress, &mut S)) -> Box<Update<S>> {
        let mut update = Box::new(Update { progress: self.progress.clone(), state: self.state.clone() });
        edit(&mut update.progress, &mut update.state);
        update
    }

    pub fn save(&self, edit: impl FnOnce(&mut Progress, &mut S)) -> Stop<S> {
        Stop::Save(self.edited(edit))
    }

    /// Goes on only once what is saved is as `edit` would leave it.
    pub fn ensure(&self, edit: impl FnOnce(&mut Progress, &mut S)) -> Next<S> {
        let update = self.edited(edit);
        if update.progress == *self.progress && update.state == *self.state { Ok(()) } else { Err(Stop::Save(update)) }
    }

    /// For a write whose effect the operator cannot see, and so must remember.
    pub fn act_then(&self, action: Action, edit: impl FnOnce(&mut Progress, &mut S)) -> Stop<S> {
        Stop::Act { action, then: Some(self.edited(edit)) }
    }
}

impl<'a> Deref for TargetContext<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl<'a, S> Deref for PhaseContext<'a, S> {
    type Target = TargetContext<'a>;

    fn deref(&self) -> &Self::Target {
        self.base
    }
}
