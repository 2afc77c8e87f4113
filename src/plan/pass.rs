//! One pass of the planner. A phase is a list of checks, and the first that does not hold yet stops the pass.

use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};

use super::{
    Action, Wait,
    world::{Claim, Pod, World},
};
use crate::{
    api::{
        Checkpoint, Failure, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Member, Phase, PodName, Reason, Uid,
    },
    target::{Group, Hold, Target},
};

pub type Next<T = ()> = Result<T, Stop>;

#[derive(Debug)]
pub enum Stop {
    Act {
        action: Action,
        then: Option<Box<KanidmRestoreStatus>>,
    },
    Record(Box<KanidmRestoreStatus>),
    /// `wake` is when the same world would lead to another step.
    Wait {
        wait: Box<Wait>,
        wake: Option<Timestamp>,
    },
    /// Put back what can be put back, then fail.
    Fail(Failure),
    /// Fail at once, and leave everything as it stands.
    Abort(Failure),
}

impl Stop {
    pub fn act(action: Action) -> Self {
        Self::Act { action, then: None }
    }

    pub fn fail(reason: Reason, message: impl Into<String>) -> Self {
        Self::Fail(Failure::new(reason, message))
    }

    /// If this is a wait, look again at `time` at the latest.
    pub fn or_wake_at(self, time: Timestamp) -> Self {
        match self {
            Self::Wait { wait, wake } => Self::Wait { wait, wake: Some(wake.map_or(time, |wake| wake.min(time))) },
            other => other,
        }
    }
}

impl From<Wait> for Stop {
    fn from(wait: Wait) -> Self {
        Self::Wait { wait: Box::new(wait), wake: None }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Fail(failure)
    }
}

/// Runs checks side by side: one that only waits holds up none of the others. The most pressing wait is reported.
pub fn together(checks: impl IntoIterator<Item = Next>) -> Next {
    let mut waits = Vec::new();
    for check in checks {
        match check {
            Ok(()) => {}
            Err(Stop::Wait { wait, wake }) => waits.push((wait, wake)),
            Err(stop) => return Err(stop),
        }
    }
    let wake = waits.iter().flat_map(|(wait, wake)| [wait.wake(), *wake]).flatten().min();
    let pressing = waits.into_iter().rev().map(|(wait, _)| wait).max_by_key(|wait| wait.urgency());
    pressing.map_or(Ok(()), |wait| Err(Stop::Wait { wait, wake }))
}

pub fn after(time: Timestamp, seconds: i64) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

/// What the planner was given.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub restore: &'a KanidmRestore,
    pub status: &'a KanidmRestoreStatus,
    pub world: &'a World,
    pub now: Timestamp,
}

impl<'a> Context<'a> {
    pub fn spec(&self) -> &'a KanidmRestoreSpec {
        &self.restore.spec
    }

    pub fn notes(&self) -> &'a Checkpoint {
        &self.status.checkpoint
    }

    pub fn namespace(&self) -> &'a str {
        self.restore.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn is_us(&self, restore: &Uid) -> bool {
        self.restore.metadata.uid.as_deref() == Some(restore.as_str())
    }

    pub fn has_hold(&self) -> bool {
        let hold = self.world.target.as_ref().and_then(|target| target.holding.hold());
        hold.is_some_and(|hold| self.is_us(&hold.restore.uid))
    }

    /// Every member but the primary.
    pub fn others(&self) -> &'a [Member] {
        self.status.members.get(1..).unwrap_or_default()
    }

    pub fn claim(&self, member: &Member) -> Option<&'a Claim> {
        self.world.claims.get(&member.claim)
    }

    pub fn member_pod(&self, member: &PodName) -> Option<&'a Pod> {
        self.world.pods.get(member).filter(|pod| self.world.is_member(pod))
    }

    pub fn is_serving(&self, member: &PodName) -> bool {
        self.member_pod(member).is_some_and(Pod::is_serving)
    }

    pub fn edited(&self, edit: impl FnOnce(&mut KanidmRestoreStatus)) -> Box<KanidmRestoreStatus> {
        let mut status = Box::new(self.status.clone());
        edit(&mut status);
        status
    }

    pub fn record(&self, edit: impl FnOnce(&mut KanidmRestoreStatus)) -> Stop {
        Stop::Record(self.edited(edit))
    }

    /// Goes on only once the saved status is as `edit` would leave it.
    pub fn ensure(&self, edit: impl FnOnce(&mut KanidmRestoreStatus)) -> Next {
        let status = self.edited(edit);
        if *status == *self.status { Ok(()) } else { Err(Stop::Record(status)) }
    }

    /// For a write whose effect the operator cannot see, and so must remember.
    pub fn act_then(&self, action: Action, edit: impl FnOnce(&mut KanidmRestoreStatus)) -> Stop {
        Stop::Act { action, then: Some(self.edited(edit)) }
    }

    pub fn enter(&self, status: &mut KanidmRestoreStatus, phase: Phase) {
        status.phase = phase;
        status.phase_timestamps.insert(phase, self.now);
        super::present::entered(self, status);
    }
}

/// A context whose target exists and is the one that the restore began with.
pub struct Pass<'a> {
    context: &'a Context<'a>,
    pub target: &'a Target,
    pub primary_group: &'a Group,
    pub primary: PodName,
}

impl<'a> Pass<'a> {
    pub fn new(context: &'a Context<'a>) -> Next<Self> {
        let target = super::failure::find_target(context)?;
        let recorded = context.status.members.first().map(|primary| &primary.name);
        let group = recorded.and_then(|primary| target.group_of(primary)).or(target.groups.first());
        let primary_group = group.ok_or_else(|| {
            let message =
                format!("Kanidm {} has no StatefulSet. Let Kaniop create it, then restore again.", target.name);
            Failure::new(Reason::UnsupportedTarget, message)
        })?;
        let primary = recorded.cloned().unwrap_or_else(|| primary_group.member(0));
        Ok(Self { context, target, primary_group, primary })
    }

    /// The hold of another restore that is running. Only a dry run goes on beside one.
    pub fn running_rival(&self) -> Option<&'a Hold> {
        let hold = self.target.holding.hold();
        hold.filter(|hold| !self.is_us(&hold.restore.uid) && self.world.running_restores.contains(&hold.restore.uid))
    }

    pub fn primary_member(&self) -> Next<&'a Member> {
        let lost =
            || Stop::Abort(Failure::new(Reason::InvalidSpec, "status.members was edited. Make a new KanidmRestore."));
        self.status.members.first().ok_or_else(lost)
    }
}

impl<'a> Deref for Pass<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Self::Target {
        self.context
    }
}

pub fn warn(status: &mut KanidmRestoreStatus, warning: String) {
    const MOST: usize = 20;
    if !status.warnings.contains(&warning) && status.warnings.len() < MOST {
        status.warnings.push(warning);
    }
}
