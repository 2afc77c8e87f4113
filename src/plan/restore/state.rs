//! The state of a restore: that of the phase which it is in, and no more.

use api::{
    ApprovalState, Failure, Timeout,
    protocol::{Supply, TaskKind},
};
use jiff::Timestamp;

use super::{
    cleaning_up::{self, CleaningUp},
    context::{Context, Next, PhaseContext, Stop, TargetContext, Update, edited_status},
    deadline::Deadline,
    quiescing::{self, Quiescing},
    rebuilding_replicas::{self, RebuildingReplicas},
    replicating::{self, Replicating},
    restoring_primary::{self, RestoringPrimary},
    resuming::{self, Resuming},
    rolling_back::{self, RollingBack},
    shared::{asking, blockers, discard::StagingLeft, fence::Fence, following, hold::Release, supply, tasks},
    staging::{self, Staging},
    validating::{self, Validating},
    verifying::{self, Verifying},
};
use crate::plan::{runner::Slot, wait::Wait, world::Assignment};

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Pending,
    Validating(Validating),
    Staging(Box<Staging>),
    Quiescing(Quiescing),
    RestoringPrimary(RestoringPrimary),
    Verifying(Verifying),
    Replicating(Replicating),
    RebuildingReplicas(RebuildingReplicas),
    Resuming(Resuming),
    RollingBack(RollingBack),
    /// A dry run that has failed. It has nothing to roll back, so its phase stays as it was.
    CleaningUp(CleaningUp),
    Finished,
    /// The checkpoint lacks something that the phase must have.
    Damaged,
}

/// What a failure leads to.
#[derive(Clone, Copy, PartialEq)]
pub enum WayOut {
    RollBack,
    CleanUp,
    /// Hand the target back with the change on it, for the secondaries to pull.
    Leave,
    /// Nothing has been changed, or there is no way back.
    End,
}

impl State {
    /// Goes on once everything in the phase holds.
    pub fn run(&self, base: &TargetContext) -> Next<Self> {
        fn lift<S>(next: Next<S>, wrap: impl FnOnce(S) -> State) -> Next<State> {
            next.map_err(|stop| stop.map(|Update { progress, state }| Update { progress, state: wrap(state) }))
        }
        match self {
            Self::Pending | Self::Finished => Ok(()),
            Self::Validating(state) => lift(validating::run(&PhaseContext { base, state }), Self::Validating),
            Self::Staging(state) => lift(staging::run(&PhaseContext { base, state }), |it| Self::Staging(it.into())),
            Self::Quiescing(state) => lift(quiescing::run(&PhaseContext { base, state }), Self::Quiescing),
            Self::RestoringPrimary(state) => {
                lift(restoring_primary::run(&PhaseContext { base, state }), Self::RestoringPrimary)
            }
            Self::Verifying(state) => lift(verifying::run(&PhaseContext { base, state }), Self::Verifying),
            Self::Replicating(state) => lift(replicating::run(&PhaseContext { base, state }), Self::Replicating),
            Self::RebuildingReplicas(state) => {
                lift(rebuilding_replicas::run(&PhaseContext { base, state }), Self::RebuildingReplicas)
            }
            Self::Resuming(state) => lift(resuming::run(&PhaseContext { base, state }), Self::Resuming),
            Self::RollingBack(state) => lift(rolling_back::run(&PhaseContext { base, state }), Self::RollingBack),
            Self::CleaningUp(state) => lift(cleaning_up::run(&PhaseContext { base, state }), Self::CleaningUp),
            Self::Damaged => Err(Stop::abort(edited_status())),
        }
    }

    /// Nothing once the restore can no longer be cancelled. Up to and including Verifying, everything can be put back.
    pub fn way_out(&self, context: &Context) -> Option<WayOut> {
        match self {
            Self::Pending | Self::Validating(_) if !context.has_hold() => Some(WayOut::End),
            Self::Staging(_) if !context.mode.holds_target() => Some(WayOut::CleanUp),
            Self::Pending
            | Self::Validating(_)
            | Self::Staging(_)
            | Self::Quiescing(_)
            | Self::RestoringPrimary(_)
            | Self::Verifying(_) => Some(WayOut::RollBack),
            Self::Replicating(_) => Some(WayOut::Leave),
            Self::RebuildingReplicas(_)
            | Self::Resuming(_)
            | Self::RollingBack(_)
            | Self::CleaningUp(_)
            | Self::Finished
            | Self::Damaged => None,
        }
    }

    /// The deadline of `wait`, or of the phase as a whole.
    pub fn deadline(&self, context: &Context, wait: Option<&Wait>) -> Deadline {
        let (timeout, from) = match self {
            Self::Pending | Self::Validating(_) | Self::Staging(_) => match context.progress.approval {
                ApprovalState::NotAsked => (Timeout::Staging, context.began),
                ApprovalState::Asked(since) => (Timeout::Approval, since),
                ApprovalState::Given(at) => (Timeout::Staging, at.max(context.began)),
            },
            Self::Quiescing(_) => (Timeout::Quiescing, context.began),
            Self::RestoringPrimary(_) => (Timeout::RestoringPrimary, context.began),
            Self::Verifying(_) => (Timeout::Verifying, context.began),
            Self::Replicating(_) => (Timeout::ReplicaSync, context.began),
            Self::RebuildingReplicas(state) => state.timeout(context, wait),
            Self::Resuming(_) => (Timeout::Resuming, context.began),
            Self::CleaningUp(state) => (Timeout::RollingBack, state.since),
            Self::RollingBack(_) | Self::Finished | Self::Damaged => (Timeout::RollingBack, context.began),
        };
        Deadline::new(context, timeout, from)
    }

    /// The slot of a Job whose report has not been saved yet. Any other Job is deleted.
    pub fn awaits<'a>(&self, context: &Context<'a>, job: &Assignment) -> Option<Slot<'a>> {
        let member = context.progress.members.iter().find(|member| member.name == job.member)?;
        let is_awaited = match self {
            Self::Verifying(_) | Self::RebuildingReplicas(_) if job.task == TaskKind::Ask => {
                return asking::awaits(context, member);
            }
            Self::Staging(_) | Self::Quiescing(_) | Self::RestoringPrimary(_)
                if job.task == TaskKind::Swap && context.progress.stands_by =>
            {
                true
            }
            Self::RestoringPrimary(_) | Self::Verifying(_) | Self::Replicating(_) if job.task == TaskKind::Follow => {
                following::awaits(context, member)
            }
            Self::Replicating(_) => job.task == TaskKind::Replay && following::replay(context).is_some(),
            Self::RebuildingReplicas(state) if job.task == TaskKind::Supply => {
                return state.needs_supply(context).then(|| supply::slot(context, member, Supply::Copies));
            }
            Self::Validating(_) => return Validating::awaits(context, job.task, member),
            Self::Staging(state) => return state.awaits(context, job.task, member),
            Self::Verifying(state) => return state.last_writes.awaits(context, job.task, member),
            Self::RestoringPrimary(state) => return state.awaits(context, job.task, member),
            Self::RebuildingReplicas(state) => state.awaits(context, job.task, member),
            Self::RollingBack(state) => state.awaits(job.task),
            Self::CleaningUp(state) => state.staging_left.awaits(job.task),
            Self::Pending | Self::Quiescing(_) | Self::Resuming(_) | Self::Finished | Self::Damaged => false,
        };
        is_awaited.then(|| tasks::slot(context, job.task, member))
    }

    /// Whether the restore relies on the target staying as it was recorded: after Validating, until it lets go.
    pub fn relies_on_record(&self) -> bool {
        match self {
            Self::Pending | Self::Validating(_) | Self::Finished | Self::Damaged => false,
            Self::Resuming(Resuming { release, .. }) | Self::RollingBack(RollingBack { release, .. }) => {
                *release == Release::NotBegun
            }
            Self::Staging(_)
            | Self::Quiescing(_)
            | Self::RestoringPrimary(_)
            | Self::Verifying(_)
            | Self::Replicating(_)
            | Self::RebuildingReplicas(_)
            | Self::CleaningUp(_) => true,
        }
    }

    /// Why the restore is on its way out, and whether it has a staged database to remove.
    pub fn failure(&self) -> Option<(&Failure, StagingLeft)> {
        match self {
            Self::RollingBack(state) => Some((&state.failure, state.staging_left)),
            Self::CleaningUp(state) => Some((&state.failure, state.staging_left)),
            Self::Resuming(state) => Some((state.failure.as_ref()?, StagingLeft::No)),
            _ => None,
        }
    }

    pub fn fence(&self) -> Option<&Fence> {
        match self {
            Self::Staging(state) => Some(&state.fence),
            Self::Quiescing(Quiescing { fence, .. })
            | Self::RestoringPrimary(RestoringPrimary { fence, .. })
            | Self::Verifying(Verifying { fence, .. })
            | Self::RebuildingReplicas(RebuildingReplicas { fence, .. })
            | Self::RollingBack(RollingBack { fence, .. }) => Some(fence),
            _ => None,
        }
    }

    /// The next time at which the status would read differently, in the same world.
    pub fn next_change(&self, context: &Context) -> Option<Timestamp> {
        matches!(self, Self::RebuildingReplicas(_)).then(|| blockers::next_change(context)).flatten()
    }
}
