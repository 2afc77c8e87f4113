//! The planner: from a restore, the observed world and the time, the one next step. No client, clock or I/O.

mod action;
mod aliases;
mod blockers;
mod deadline;
mod doubt;
mod exchange;
mod failure;
mod fence;
mod hold;
mod members;
mod notice;
mod pass;
mod phases;
mod present;
mod refusals;
mod space;
mod supply;
mod tasks;
mod wait;
pub mod world;

pub use action::{Action, Eviction, Freshness, GRACE_SECONDS};
pub use doubt::{Doubt, backoff};
use jiff::Timestamp;
pub use notice::{Notice, Severity};
use pass::{Context, Next, Pass, Stop};
use wait::Wait;
use world::World;

use crate::{
    api::history,
    api::{KanidmRestore, KanidmRestoreStatus, Phase, keys},
    model::text,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Make one write. If it succeeds, save the status that says so.
    Act {
        action: Action,
        then: Option<Box<KanidmRestoreStatus>>,
    },
    Save(Box<KanidmRestoreStatus>),
    /// Nothing to do until the world changes, or this time comes.
    Sleep(Timestamp),
    Done,
}

impl Step {
    /// How current the world must be for this step to be taken.
    pub fn freshness(&self) -> Freshness {
        match self {
            Self::Act { action, .. } => action.freshness(),
            // To a watch that lags, a new claim looks deleted, and a finished Job's pod looks lost.
            Self::Save(status) if is_bad_news(status) => Freshness::Fresh,
            Self::Save(_) | Self::Sleep(_) | Self::Done => Freshness::Cached,
        }
    }
}

fn is_bad_news(status: &KanidmRestoreStatus) -> bool {
    matches!(status.phase, Phase::RollingBack | Phase::Failed) || !status.checkpoint.setbacks.is_empty()
}

pub fn plan(restore: &KanidmRestore, world: &World, now: Timestamp) -> Step {
    /// Far more saves in a row than any phase makes.
    const MOST_MERGED: usize = 32;
    let unset = KanidmRestoreStatus::default();
    let saved = restore.status.as_ref().unwrap_or(&unset);
    let mut step = next_step(Context { restore, status: saved, world, now });
    // Saves with no act between them become one, so long as every phase is still seen.
    for _ in 0..MOST_MERGED {
        let Step::Save(status) = &step else { break };
        match next_step(Context { restore, status, world, now }) {
            Step::Save(next) if next.phase == status.phase || status.phase == saved.phase => step = Step::Save(next),
            _ => break,
        }
    }
    step
}

fn next_step(context: Context) -> Step {
    let restore = context.restore;
    if is_settled(restore) {
        return Step::Done;
    }
    if context.status.phase.is_finished() {
        let action = tasks::reap(&context).unwrap_or(Action::RemoveFinalizer);
        return Step::Act { action, then: None };
    }
    let stop = match advance(&context) {
        Ok(phase) => context.record(|status| context.enter(status, phase)),
        Err(stop) => stop,
    };
    conclude(&context, stop)
}

/// Whether there is nothing left to do for a restore, whatever the world looks like.
pub fn is_settled(restore: &KanidmRestore) -> bool {
    !has_finalizer(restore) && (history::phase(restore).is_finished() || restore.metadata.deletion_timestamp.is_some())
}

/// Whether a restore may yet change its target, so that no other may take over its hold.
pub fn is_running(restore: &KanidmRestore) -> bool {
    !history::phase(restore).is_finished() && !is_settled(restore)
}

fn has_finalizer(restore: &KanidmRestore) -> bool {
    restore.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == keys::FINALIZER)
}

fn advance(context: &Context) -> Next<Phase> {
    if !has_finalizer(context.restore) {
        return Err(Stop::act(Action::AddFinalizer));
    }
    if context.status.phase == Phase::Pending {
        return Ok(Phase::Validating);
    }
    deadline::start(context)?;
    failure::check_cancelled(context)?;
    let pass = Pass::new(context)?;
    failure::check_interference(&pass)?;
    if let Some(action) = tasks::reap(context) {
        return Err(Stop::act(action));
    }
    phases::run(&pass)
}

fn conclude(context: &Context, stop: Stop) -> Step {
    let save = |mut status: Box<KanidmRestoreStatus>| {
        present::refresh(context, &mut status);
        status
    };
    match stop {
        Stop::Act { action, then } => match &context.world.rejection {
            Some(rejection) if rejection.postpones(&action, context.now) => {
                conclude(context, Wait::Rejected(rejection.clone()).into())
            }
            _ => Step::Act { action, then: then.map(save) },
        },
        Stop::Record(status) => Step::Save(save(status)),
        Stop::Fail(failure) => Step::Save(save(failure::begin(context, failure))),
        Stop::Abort(failure) => Step::Save(save(failure::end(context, failure))),
        Stop::Wait { wait, wake } => {
            let deadline = deadline::of(context, &wait);
            if context.now >= deadline.at {
                return conclude(context, Stop::Fail(deadline.missed(&wait)));
            }
            let mut status = Box::new(context.status.clone());
            // Pending has no timestamp unless it has to wait, as it does when the finalizer is refused.
            status.phase_timestamps.entry(status.phase).or_insert(context.now);
            present::waiting(context, &mut status, &wait);
            let status = save(status);
            if *status != *context.status {
                return Step::Save(status);
            }
            let times = [wake, wait.wake(), blockers::next_change(context)];
            Step::Sleep(
                times.into_iter().flatten().filter(|time| *time > context.now).fold(deadline.at, Timestamp::min),
            )
        }
    }
}
