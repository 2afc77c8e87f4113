//! Removes the staged database of a restore that will not use it.

use api::protocol::{Report, TaskKind, Work};
use jiff::Timestamp;

use super::{members, tasks};
use crate::plan::{
    after,
    restore::context::{Has, Next, PhaseContext, Progress},
};

/// A staging folder is not worth a longer wait: the next restore removes it.
const PATIENCE_SECONDS: i64 = 45;

/// Whether a staging folder is left on the primary's volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StagingLeft {
    No,
    Maybe,
}

impl StagingLeft {
    pub fn awaits(self, task: TaskKind) -> bool {
        task == TaskKind::Discard && self == Self::Maybe
    }
}

pub fn run<S: Has<StagingLeft>>(context: &PhaseContext<S>, since: Timestamp) -> Next<S> {
    if *context.state.as_ref() == StagingLeft::No {
        return Ok(());
    }
    let due = after(since, PATIENCE_SECONDS);
    let left = if !members::primary_claim_stands(context) {
        StagingLeft::No
    } else if context.is_exclusive() || context.now >= due {
        // A Job on an exclusive volume would keep the primary down for longer.
        StagingLeft::Maybe
    } else {
        match tasks::run(context, context.primary_member()?, Work::Discard).map_err(|stop| stop.or_wake_at(due))? {
            Report::Tidied => StagingLeft::No,
            _ => StagingLeft::Maybe,
        }
    };
    Err(context.save(|progress, state| {
        give_up(progress, left);
        *state.as_mut() = StagingLeft::No;
    }))
}

pub fn give_up(progress: &mut Progress, left: StagingLeft) {
    if left == StagingLeft::Maybe {
        progress.warn("A staged database may be left under .kanidm-restore/staging on the primary's volume. The next restore from a backup removes it.");
    }
}
