//! What is checked before every phase: that the target is still the one that the restore began with.

use api::{Failure, Reason};

use super::{
    Check, Context, Stop, TargetContext,
    shared::{hold, members, refusals},
};
use crate::{plan::primary, target::Target};

/// `may_have_secrets`: the restore may have made Secrets and placeholders, and has not removed them yet.
pub fn find_target<'a>(context: &Context<'a>, may_have_secrets: bool) -> Check<&'a Target> {
    let reference = &context.spec().target_ref;
    let target = context.world.target.as_ref().filter(|target| !target.terminating);
    match (target, context.progress.target.as_ref()) {
        (Some(target), None) => Ok(target),
        (Some(target), Some(recorded)) if recorded.uid == target.uid => Ok(target),
        (_, Some(recorded)) => {
            let failure = replaced(format!("{} {}", recorded.kind, reference.name));
            if may_have_secrets {
                return Err(hold::outlive_target(context, &recorded.uid, failure));
            }
            Err(Stop::abort(failure))
        }
        (None, None) => Err(primary::not_found(reference, context.namespace()).into()),
    }
}

/// Stops when someone else has changed what the restore rests on. One that `has_failed` goes on putting things back.
pub fn check_interference(context: &TargetContext, has_failed: bool) -> Check {
    let holds_target = context.mode.holds_target();
    if let Some(hold) = context.hold().filter(|hold| holds_target && !context.is_us(&hold.restore.uid)) {
        let message = format!("Restore {:?} has taken over the target.", hold.restore.name);
        return Err(Stop::abort(Failure::new(Reason::TargetBusy, message)));
    }
    match interference(context) {
        None => Ok(()),
        // Going either way would touch what is no longer ours, and the fence is what keeps it safe.
        Some(failure) if holds_target && context.terms().stale => Err(Stop::abort(failure)),
        Some(_) if has_failed => Ok(()),
        Some(failure) => Err(failure.into()),
    }
}

fn interference(context: &TargetContext) -> Option<Failure> {
    let mut recorded = context.terms().groups.iter();
    if let Some(group) = recorded.find(|terms| !context.target.groups.iter().any(|group| group.uid == terms.uid)) {
        return Some(replaced(format!("StatefulSet {}", group.name)));
    }
    if !members::primary_claim_stands(context) {
        return Some(replaced(format!("The PVC of the primary, {},", context.primary)));
    }
    refusals::busy_with_kaniop(context.target).filter(|_| context.mode.holds_target())
}

fn replaced(what: String) -> Failure {
    let message = format!("{what} was deleted during the restore. Anything new of that name was left alone.");
    Failure::new(Reason::TargetReplaced, message)
}
