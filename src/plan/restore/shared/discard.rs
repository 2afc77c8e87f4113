//! Removes the staged database of a restore that will not use it.

use api::protocol::{Report, Work};
use jiff::Timestamp;

use super::{Check, Progress, TargetContext, members, tasks};
use crate::plan::after;

/// A staging folder is not worth a longer wait: the next restore removes it.
const PATIENCE_SECONDS: i64 = 45;

pub fn run(context: &TargetContext, since: Timestamp) -> Check {
    if !context.progress.litter {
        return Ok(());
    }
    let due = after(since, PATIENCE_SECONDS);
    let is_left = if !members::primary_claim_stands(context) {
        false
    } else if context.is_exclusive() || context.now >= due {
        // A Job on an exclusive volume would keep the primary down for longer.
        true
    } else {
        let report = tasks::run(context, context.primary_member()?, Work::Discard);
        !matches!(report.map_err(|stop| stop.or_wake_at(due))?, Report::Tidied)
    };
    Err(context.save(|progress| {
        give_up(progress, is_left);
        progress.litter = false;
    }))
}

pub fn give_up(progress: &mut Progress, is_left: bool) {
    if is_left {
        progress.warn("A staged database may be left under .kanidm-restore/staging on the primary's volume. The next restore from a backup removes it.");
    }
}
