//! Resuming: leave nothing of the restore behind, and hand the target back.

use super::{Check, TargetContext, shared::hold};

pub fn run(context: &TargetContext) -> Check {
    if !context.progress.releasing {
        hold::keep(context)?;
        context.runner().all_gone()?;
    }
    hold::release(context, context.progress.failure.is_none().then(|| hold::completions(context)))
}
