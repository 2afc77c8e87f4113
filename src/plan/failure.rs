//! What ends a restore early, and which way out it takes.

use super::{Context, Next, Pass, Stop, hold, pass::warn};
use crate::{
    api::{Data, Failure, KanidmRestoreStatus, Phase, Reason, SwapState, TargetKind},
    target::Target,
};

pub const LITTER_WARNING: &str = "A staged database may be left under .kanidm-restore/staging on the primary's volume. The next restore from a backup removes it.";

/// Up to and including Verifying, everything can be put back.
fn is_reversible(phase: Phase) -> bool {
    phase <= Phase::Verifying
}

pub fn check_cancelled(context: &Context) -> Next {
    if context.restore.metadata.deletion_timestamp.is_some() && is_reversible(context.status.phase) {
        return Err(Stop::fail(Reason::Cancelled, "The restore was deleted."));
    }
    Ok(())
}

pub fn find_target<'a>(context: &Context<'a>) -> Next<&'a Target> {
    let reference = &context.spec().target_ref;
    let target = context.world.target.as_ref().filter(|target| !target.terminating);
    match (target, &context.notes().target) {
        (Some(target), None) => Ok(target),
        (Some(target), Some(recorded)) if recorded.uid == target.uid => Ok(target),
        (_, Some(recorded)) => {
            hold::outlive_target(context, &recorded.uid)?;
            let message = format!(
                "{} {} was deleted during the restore. Anything new of that name was left alone.",
                recorded.kind, reference.name
            );
            Err(Stop::Abort(Failure::new(Reason::TargetReplaced, message)))
        }
        (None, None) => {
            let kind = reference
                .kind
                .map_or(format!("{} or {}", TargetKind::Kanidm, TargetKind::StatefulSet), |kind| kind.to_string());
            let message = format!(
                "There is no {kind} named {} in namespace {}. Correct spec.targetRef, or create the restore in the target's namespace.",
                reference.name,
                context.namespace()
            );
            Err(Stop::fail(Reason::TargetNotFound, message))
        }
    }
}

/// Stops when someone else has changed what the restore rests on.
pub fn check_interference(pass: &Pass) -> Next {
    let notes = pass.notes();
    if pass.status.phase == Phase::Validating || notes.releasing {
        return Ok(());
    }
    let other = pass.target.holding.hold().filter(|hold| !pass.is_us(&hold.restore.uid) && !pass.spec().dry_run);
    if let Some(hold) = other {
        let message = format!("Restore {} has taken over the target.", hold.restore.name);
        return Err(Stop::Abort(Failure::new(Reason::TargetBusy, message)));
    }
    match interference(pass) {
        None => Ok(()),
        // Going either way would touch what is no longer ours, and the fence is what keeps it safe.
        Some(failure) if notes.terms.stale && !pass.spec().dry_run => Err(Stop::Abort(failure)),
        Some(_) if pass.status.phase == Phase::RollingBack => Ok(()),
        Some(failure) => Err(failure.into()),
    }
}

fn interference(pass: &Pass) -> Option<Failure> {
    let replaced = |what: String| {
        Failure::new(
            Reason::TargetReplaced,
            format!("{what} was deleted during the restore. Anything new of that name was left alone."),
        )
    };
    let mut recorded = pass.notes().terms.groups.iter();
    if let Some(group) = recorded.find(|terms| !pass.target.groups.iter().any(|group| group.uid == terms.uid)) {
        return Some(replaced(format!("StatefulSet {}", group.name)));
    }
    if !primary_claim_stands(pass) {
        return Some(replaced(format!("The claim of the primary, {},", pass.primary)));
    }
    busy_with_kaniop(pass.target).filter(|_| !pass.spec().dry_run)
}

pub fn primary_claim_stands(context: &Context) -> bool {
    context.status.members.first().is_some_and(|primary| {
        context
            .claim(primary)
            .is_some_and(|claim| claim.deleted.is_none() && primary.claim_uid.as_ref() == Some(&claim.uid))
    })
}

pub fn busy_with_kaniop(target: &Target) -> Option<Failure> {
    let annotation = target.busy?;
    let message = format!(
        "Kaniop is restoring or maintaining Kanidm {}: it has the annotation {annotation}. Let that finish, or end it, then restore again.",
        target.name
    );
    Some(Failure::new(Reason::TargetBusy, message))
}

/// The status of a restore that has just met `failure`.
pub fn begin(context: &Context, failure: Failure) -> Box<KanidmRestoreStatus> {
    let phase = context.status.phase;
    let touched = phase > Phase::Validating || context.has_hold();
    if !touched || !is_reversible(phase) {
        return end(context, failure);
    }
    context.edited(|status| {
        status.checkpoint.failure = Some(failure);
        status.checkpoint.restarted = None;
        // The revert happens on the disk first, and the operator may be away when it does.
        if status.data == Data::Restored {
            status.data = Data::Unknown;
        }
        context.enter(status, Phase::RollingBack);
    })
}

/// A stage Job that refuses has removed its own folder.
pub fn refused_in_staging(context: &Context, failure: Failure) -> Stop {
    let mut status = begin(context, failure);
    status.checkpoint.litter = false;
    Stop::Record(status)
}

/// The status of a restore that ends where it stands.
pub fn end(context: &Context, mut failure: Failure) -> Box<KanidmRestoreStatus> {
    context.edited(|status| {
        if let Some(first) = &status.checkpoint.failure {
            failure.message =
                format!("{} It was rolling back from {}: {}", failure.message, first.reason, first.message);
        }
        let unconfirmed = match status.checkpoint.swap {
            SwapState::Armed => true,
            SwapState::Swapped(_) => status.phase == Phase::RollingBack || !primary_claim_stands(context),
            SwapState::NotArmed | SwapState::Disarmed | SwapState::Reverted(_) => false,
        };
        if unconfirmed {
            status.data = Data::Unknown;
        }
        if status.phase == Phase::RollingBack && status.checkpoint.litter {
            warn(status, LITTER_WARNING.to_owned());
        }
        status.checkpoint.failure = Some(failure);
        context.enter(status, Phase::Failed);
    })
}
