//! Plans a restore. Each phase has a file, with its checks and its waits.

mod context;
mod deadline;
mod events;
mod guards;
mod planner;
mod preflight;
mod progress;
mod query;
mod quiescing;
mod rebuilding_replicas;
mod replicating;
mod restoring_primary;
mod resuming;
mod rolling_back;
mod sequence;
mod shared;
mod staging;
mod state;
mod status;
mod validating;
mod verifying;

use api::{KanidmRestore, KanidmRestoreStatus, Phase, history, keys};
use jiff::Timestamp;

use self::{
    context::{Check, Context, Stop, TargetContext},
    progress::Progress,
};
use super::{Action, Event, Freshness, Planned, world::World};

type Step = super::Step<KanidmRestoreStatus>;

impl Planned for KanidmRestore {
    fn has_begun(&self) -> bool {
        self.status.as_ref().is_some_and(|status| !status.phase_timestamps.is_empty())
    }

    fn is_settled(&self) -> bool {
        let has_diff = self.status.as_ref().is_some_and(|status| status.diff.is_some());
        let is_over = (history::phase(self).is_finished() && !has_diff) || self.metadata.deletion_timestamp.is_some();
        is_over && !has_finalizer(self)
    }

    fn plan(&self, world: &World, now: Timestamp) -> Step {
        match self.spec.query() {
            _ if self.is_settled() => Step::Done,
            Some(query) if !history::phase(self).is_finished() => query::plan(self, query, world, now),
            _ => planner::plan(self, world, now),
        }
    }

    fn freshness(&self, step: &Step) -> Freshness {
        let outage = self.status.as_ref().and_then(|status| status.outage);
        let restarted = self.status.as_ref().and_then(|status| status.checkpoint.restarted.as_ref());
        match step {
            Step::Act { action, then: Some(status) } if status.phase == Phase::Failed => {
                action.freshness().max(Freshness::Fresh)
            }
            Step::Act { action, .. } => action.freshness(),
            // To a watch that lags, a new PVC looks deleted, a finished Job's pod lost, and an outage that is over not.
            Step::Save(status) if is_bad_news(status) || status.outage != outage => Freshness::Fresh,
            // And a swap that has ended looks as if it had lost the race for the lock.
            Step::Save(status) if restarted.is_some_and(|it| status.checkpoint.restarted.as_ref() != Some(it)) => {
                Freshness::Fresh
            }
            Step::Save(_) | Step::Sleep(_) | Step::Done => Freshness::Cached,
        }
    }

    fn events(before: &Self::Status, after: &Self::Status) -> Vec<Event> {
        Event::of_change(before, after)
    }

    fn event_of(&self, action: &Action) -> Option<Event> {
        Event::of_action(action, history::phase(self))
    }

    fn reminders(&self) -> Vec<Event> {
        self.status.iter().flat_map(Event::of_blockers).collect()
    }
}

fn is_bad_news(status: &KanidmRestoreStatus) -> bool {
    let stored = &status.checkpoint;
    status.phase == Phase::Failed
        || stored.failure.is_some()
        || !stored.attempts.0.is_empty()
        || !stored.problems.0.is_empty()
}

/// Whether a restore may yet change its target, so that no other may take over its hold.
pub fn is_running(restore: &KanidmRestore) -> bool {
    !history::phase(restore).is_finished() && !restore.is_settled()
}

/// Whether a restore may yet read its source. With ReadWriteOncePod, Staging follows Quiescing.
pub fn needs_source(restore: &KanidmRestore) -> bool {
    matches!(history::phase(restore), Phase::Pending | Phase::Validating | Phase::Staging | Phase::Quiescing)
}

fn has_finalizer(restore: &KanidmRestore) -> bool {
    restore.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == keys::FINALIZER)
}
