//! `spec.approval: Manual`: nothing stops until `spec.approved` is set.

use api::{Approval, ApprovalState, Reason};
use model::Message;

use super::{Check, Context, TargetContext};
use crate::plan::Cause;

#[derive(Debug)]
struct Unapproved {
    restore: String,
    has_preview: bool,
    caveat: Option<&'static str>,
}

impl Cause for Unapproved {
    fn reason(&self) -> Reason {
        Reason::AwaitingApproval
    }

    fn message(&self, namespace: &str) -> Message {
        let state = match self.has_preview {
            true => "Every check has passed, and nothing has stopped. Read status.changes and status.warnings.",
            false => "There is no preview, because the members must stop before a Job can use their volumes.",
        };
        Message::new(state)
            .and(self.caveat.unwrap_or_default())
            .and("To cancel, delete the restore. To go on, run:")
            .kubectl(
                namespace,
                format!(r#"patch kdr {} --type merge -p '{{"spec":{{"approved":true}}}}'"#, self.restore),
            )
    }

    fn final_message(&self, _: &str) -> Message {
        Message::new("Nobody set spec.approved. To restore after all, make a new KanidmRestore.")
    }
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
        _ => Unapproved {
            restore: context.owner.id.name.clone(),
            has_preview: !context.is_exclusive(),
            caveat: context.spec().caveat(),
        }
        .into(),
    })
}
