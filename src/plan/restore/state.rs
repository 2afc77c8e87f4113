//! The phase that a restore is in, and what follows from that.

use api::{ApprovalState, Failure, KanidmRestoreStatus, Mode, Phase, SwapState, Timeout, protocol::TaskKind};
use jiff::Timestamp;

use super::{
    Check, Context, Progress, Stop, TargetContext,
    context::edited_status,
    deadline::Deadline,
    quiescing, rebuilding_replicas, replicating, restoring_primary, resuming, rolling_back,
    shared::{discard, following, tasks},
    staging, validating, verifying,
};
use crate::plan::{Wait, runner::Slot, world::Assignment};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Pending,
    Validating,
    Staging,
    Quiescing,
    RestoringPrimary,
    Verifying,
    Replicating,
    RebuildingReplicas,
    Resuming,
    RollingBack,
    /// A dry run that has failed. It has nothing to roll back, so its phase stays as it was.
    CleaningUp,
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
    pub fn of(status: &KanidmRestoreStatus, progress: &Progress, mode: Mode) -> Self {
        let (has_verdict, has_failed) = (progress.supplier.is_some(), progress.failure.is_some());
        let has_time = progress.failed_at.is_some() || status.phase_timestamps.contains_key(&status.phase);
        let has_author = progress.replication.as_ref().is_some_and(|it| it.author.is_some());
        match (status.phase, progress.swap) {
            (Phase::Pending, _) => Self::Pending,
            (Phase::Validating, _) => Self::Validating,
            (Phase::Completed | Phase::Failed, _) => Self::Finished,
            _ if progress.target.is_none() => Self::Damaged,
            // Release 0.1.0 put a dry run in RollingBack.
            (Phase::Staging | Phase::RollingBack, _) if has_failed && !mode.holds_target() => {
                if has_time {
                    Self::CleaningUp
                } else {
                    Self::Damaged
                }
            }
            (Phase::Staging, _) => Self::Staging,
            _ if !mode.holds_target() => Self::Damaged,
            (Phase::Quiescing, _) if has_verdict || progress.exclusive => Self::Quiescing,
            (Phase::RestoringPrimary, SwapState::Disarmed | SwapState::Reverted(_)) => Self::Damaged,
            (Phase::RestoringPrimary, _) if has_verdict && progress.staged.is_some() => Self::RestoringPrimary,
            (Phase::Verifying, SwapState::Swapped(_)) if mode.swaps() => Self::Verifying,
            (Phase::Verifying, SwapState::NotArmed) if !mode.swaps() => Self::Verifying,
            (Phase::Replicating, _) if has_verdict && has_author => Self::Replicating,
            (Phase::RebuildingReplicas, _) if has_verdict => Self::RebuildingReplicas,
            (Phase::Resuming, _) => Self::Resuming,
            (Phase::RollingBack, _) if has_failed => Self::RollingBack,
            _ => Self::Damaged,
        }
    }

    /// Goes on once everything in the phase holds.
    pub fn run(&self, context: &TargetContext) -> Check {
        match self {
            Self::Pending | Self::Finished => Ok(()),
            Self::Validating => validating::run(context),
            Self::Staging => staging::run(context),
            Self::Quiescing => quiescing::run(context),
            Self::RestoringPrimary => restoring_primary::run(context),
            Self::Verifying => verifying::run(context),
            Self::Replicating => replicating::run(context),
            Self::RebuildingReplicas => rebuilding_replicas::run(context),
            Self::Resuming => resuming::run(context),
            Self::RollingBack => rolling_back::run(context),
            Self::CleaningUp => discard::run(context, failed_at(context)).and_then(|()| context.runner().all_gone()),
            Self::Damaged => Err(Stop::abort(edited_status())),
        }
    }

    /// What every save in this phase says, for the phases that follow.
    pub fn stamp(&self, progress: &mut Progress) {
        match self {
            Self::Staging if progress.supplier.is_some() => progress.locking = progress.locking(),
            Self::Quiescing => (progress.quiesced, progress.locking) = (true, progress.locking()),
            Self::RestoringPrimary => progress.litter = !matches!(progress.swap, SwapState::Swapped(_)),
            _ => {}
        }
    }

    /// Nothing once the restore can no longer be cancelled. Up to and including Verifying, everything can be put back.
    pub fn way_out(&self, context: &Context) -> Option<WayOut> {
        match self {
            Self::Pending | Self::Validating if !context.has_hold() => Some(WayOut::End),
            Self::Staging if !context.mode.holds_target() => Some(WayOut::CleanUp),
            Self::Pending | Self::Validating | Self::Staging => Some(WayOut::RollBack),
            Self::Quiescing | Self::RestoringPrimary | Self::Verifying => Some(WayOut::RollBack),
            Self::Replicating => Some(WayOut::Leave),
            Self::RebuildingReplicas | Self::Resuming => None,
            Self::RollingBack | Self::CleaningUp | Self::Finished | Self::Damaged => None,
        }
    }

    /// The deadline of `wait`, or of the phase as a whole.
    pub fn deadline(&self, context: &Context, wait: Option<&Wait>) -> Deadline {
        let (timeout, from) = match self {
            Self::Pending | Self::Validating | Self::Staging => match context.progress.approval {
                ApprovalState::NotAsked => (Timeout::Staging, context.began),
                ApprovalState::Asked(since) => (Timeout::Approval, since),
                ApprovalState::Given(at) => (Timeout::Staging, at.max(context.began)),
            },
            Self::Quiescing => (Timeout::Quiescing, context.began),
            Self::RestoringPrimary => (Timeout::RestoringPrimary, context.began),
            Self::Verifying => (Timeout::Verifying, context.began),
            Self::Replicating => (Timeout::ReplicaSync, context.began),
            Self::RebuildingReplicas => match context.progress.cleaned_at {
                Some(cleaned) if !wait.is_some_and(|wait| wait.cause.is_cleanup()) => (Timeout::ReplicaSync, cleaned),
                _ => (Timeout::ReplicaCleanup, context.began),
            },
            Self::Resuming => (Timeout::Resuming, context.began),
            Self::CleaningUp => (Timeout::RollingBack, failed_at(context)),
            Self::RollingBack | Self::Finished | Self::Damaged => (Timeout::RollingBack, context.began),
        };
        Deadline::new(context, timeout, from)
    }

    /// The slot of a Job whose report has not been saved yet. Any other Job is deleted.
    pub fn awaits<'a>(&self, context: &Context<'a>, job: &Assignment) -> Option<Slot<'a>> {
        let (progress, task) = (context.progress, job.task);
        let member = progress.members.iter().find(|member| member.name == job.member)?;
        let (is_serving, is_unarmed) = (context.is_serving(&member.name), progress.swap == SwapState::NotArmed);
        let is_awaited = match (self, task) {
            // The Job of a member that no longer serves may be on a node that is lost.
            (Self::Validating, TaskKind::Selinux) => !context.is_exclusive() && is_serving,
            (Self::Validating, TaskKind::Locate) => progress.volume.is_none(),
            (Self::Validating, TaskKind::Schedule | TaskKind::Start) => context.is_exclusive(),
            (Self::Staging | Self::Quiescing, TaskKind::Swap) => progress.stands_by,
            (Self::Staging, TaskKind::Backup) => !progress.safety_backup_done,
            (Self::Staging, TaskKind::Schedule | TaskKind::Start) => {
                !progress.preflight_done && !context.is_exclusive()
            }
            (Self::Staging, _) if progress.supplier.is_some() => false,
            (Self::Staging, TaskKind::Supply) => staging::tries_supply(context),
            (Self::Staging, TaskKind::Stage | TaskKind::Review | TaskKind::Survey) => !progress.is_surveyed(member),
            (Self::Staging, TaskKind::Pull) => !progress.is_surveyed(progress.members.first()?),
            (Self::RestoringPrimary, TaskKind::Schedule) => is_unarmed,
            (Self::RestoringPrimary, TaskKind::Survey) => is_unarmed && !progress.is_surveyed(member),
            (Self::RestoringPrimary, TaskKind::Swap) => progress.stands_by || progress.swap == SwapState::Armed,
            (Self::RestoringPrimary | Self::Verifying | Self::Replicating, TaskKind::Follow) => {
                following::awaits(context, member)
            }
            (Self::Verifying, TaskKind::Survey) => !progress.is_surveyed(member),
            (Self::Verifying | Self::RebuildingReplicas, TaskKind::Ask) => {
                is_serving && !progress.asking.done.contains(&member.name)
            }
            (Self::Replicating, TaskKind::Replay) => progress.replication.as_ref()?.replay.is_some(),
            (Self::RebuildingReplicas, TaskKind::Supply) => rebuilding_replicas::needs_supply(context),
            (Self::RebuildingReplicas, TaskKind::Seed | TaskKind::Clear) => {
                !rebuilding_replicas::is_rebuilt(context, member)
            }
            (Self::RollingBack, TaskKind::Revert) => rolling_back::may_have_swapped(context),
            (Self::RollingBack | Self::CleaningUp, TaskKind::Discard) => progress.litter,
            _ => false,
        };
        is_awaited.then(|| tasks::slot(context, task, member))
    }

    /// Whether the restore relies on the target staying as it was recorded: after Validating, until it lets go.
    pub fn relies_on_record(&self, context: &Context) -> bool {
        match self {
            Self::Pending | Self::Validating | Self::Finished | Self::Damaged => false,
            Self::Resuming | Self::RollingBack => !context.progress.releasing,
            Self::Staging | Self::Quiescing | Self::RestoringPrimary | Self::Verifying => true,
            Self::Replicating | Self::RebuildingReplicas | Self::CleaningUp => true,
        }
    }

    /// Why the restore is on its way out.
    pub fn failure<'a>(&self, context: &Context<'a>) -> Option<&'a Failure> {
        context
            .progress
            .failure
            .as_ref()
            .filter(|_| matches!(self, Self::RollingBack | Self::CleaningUp | Self::Resuming))
    }

    pub fn may_fence(&self) -> bool {
        match self {
            Self::Staging | Self::Quiescing | Self::RestoringPrimary | Self::Verifying => true,
            Self::RebuildingReplicas | Self::RollingBack => true,
            Self::Pending | Self::Validating | Self::Replicating | Self::Resuming => false,
            Self::CleaningUp | Self::Finished | Self::Damaged => false,
        }
    }
}

fn failed_at(context: &Context) -> Timestamp {
    context.progress.failed_at.unwrap_or(context.began)
}
