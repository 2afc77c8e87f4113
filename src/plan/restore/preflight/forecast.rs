//! What a rebuild of the secondaries would meet.

use super::{Context, Progress};
use crate::plan::restore::shared::{blockers, fence, provisioning};

pub fn rebuild(context: &Context, progress: &mut Progress) {
    let recorded = Context { progress, ..*context };
    let checks = [("volumes", provisioning::check(&recorded)), ("names", fence::names_are_free(&recorded))];
    let likely = blockers::likely(&recorded);
    for (about, checked) in checks {
        progress.problems.note(about, checked);
    }
    if context.mode.holds_target() {
        likely.iter().for_each(|blocker| progress.warn(blockers::forecast(blocker)));
    } else {
        progress.blockers = likely;
    }
}

/// For a change that turns out not to replicate.
pub fn rebuild_instead(context: &Context, progress: &mut Progress) {
    if progress.replication.take().is_some() {
        rebuild(context, progress);
    }
}
