//! `spec.approval: Manual`: nothing stops until `spec.approved` is set.

use api::{Approval, ApprovalState, Reason};
use model::Message;

use super::{Check, Context, TargetContext};
use crate::plan::Cause;

fn unapproved(context: &Context) -> Cause {
    let state = match context.is_exclusive() {
        false => "Every check has passed, and nothing has stopped. Read status.changes and status.warnings.",
        true => "There is no preview, because the members must stop before a Job can use their volumes.",
    };
    Cause::new(Reason::AwaitingApproval, state)
        .and(context.spec().caveat().unwrap_or_default())
        .and("To cancel, delete the restore. To go on, run:")
        .kubectl(format!(r#"patch kdr {} --type merge -p '{{"spec":{{"approved":true}}}}'"#, context.owner.id.name))
        .finally(Message::new("Nobody set spec.approved. To restore after all, make a new KanidmRestore."))
}

/// A restore that is about to be refused asks nobody.
pub fn is_pending(context: &Context) -> bool {
    let is_manual = context.spec().approval == Approval::Manual && context.mode.holds_target();
    is_manual && context.progress.problems.0.is_empty() && !matches!(context.progress.approval, ApprovalState::Given(_))
}

pub fn await_it(context: &TargetContext) -> Check {
    if !is_pending(context) {
        return Ok(());
    }
    Err(match context.progress.approval {
        _ if context.spec().approved => context.save(|progress| progress.approval = ApprovalState::Given(context.now)),
        ApprovalState::NotAsked => context.save(|progress| progress.approval = ApprovalState::Asked(context.now)),
        _ => unapproved(context).into(),
    })
}
