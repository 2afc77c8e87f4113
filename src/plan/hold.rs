//! The hold: one restore at a time has the target, and the target itself says what must be put back.

use std::collections::BTreeSet;

use super::{Action, Context, Eviction, Next, Pass, Stop, world::Purpose};
use crate::{
    api::{Phase, TargetKind, Uid},
    target::{Completion, Hold},
};

/// How many completed restores a target remembers.
const REMEMBERED: usize = 20;

/// Goes on only once the hold on the target says what the checkpoint says.
pub fn keep(pass: &Pass) -> Next {
    if pass.spec().dry_run {
        return Ok(());
    }
    let pause = pass.target.kind == TargetKind::Kanidm
        && !pass.target.paused
        && pass.target.busy.is_none()
        && pass.notes().quiesced;
    let written = pass
        .target
        .holding
        .hold()
        .is_some_and(|hold| pass.is_us(&hold.restore.uid) && hold.terms == pass.notes().terms);
    if written && !pause {
        return Ok(());
    }
    let says_stale = pass.target.holding.hold().is_some_and(|hold| hold.terms.stale);
    Err(Stop::act(Action::WriteHold {
        resource_version: pass.target.resource_version.clone(),
        hold: Box::new(Hold::new(pass.restore.id(), pass.notes().terms.clone())),
        pause,
        decisive: !pass.has_hold() || (says_stale && !pass.notes().terms.stale),
    }))
}

/// Says on the target whether the secondaries are stale, before anything depends on it.
pub fn mark_stale(pass: &Pass, stale: bool) -> Next {
    pass.ensure(|status| status.checkpoint.terms.stale = stale)?;
    keep(pass)
}

/// Removes the Secrets that the hold needed, then the hold.
pub fn release(pass: &Pass) -> Next {
    let notes = pass.notes();
    if !notes.releasing {
        if notes.terms.admin_changed {
            return Err(
                pass.act_then(Action::DeleteAdminSecret, |status| status.checkpoint.terms.admin_changed = false)
            );
        }
        return Err(forget_identities(pass, &pass.target.uid));
    }
    if !pass.has_hold() {
        return Ok(());
    }
    Err(Stop::act(Action::DropHold {
        resource_version: pass.target.resource_version.clone(),
        unpause: pass.target.paused,
        completed: (pass.status.phase == Phase::Resuming).then(|| completed(pass)),
    }))
}

/// The garbage collector takes the Secrets and placeholders with a deleted target, unless it was told to orphan them.
pub fn outlive_target(context: &Context, target: &Uid) -> Next {
    if context.spec().dry_run || context.notes().releasing || context.status.phase == Phase::Validating {
        return Ok(());
    }
    // While the secondaries are stale, an orphaned fence still guards the new target.
    let mut orphans = context.world.pods.values().filter(|pod| pod.owner.is_none() && pod.termination.is_none());
    match orphans.find(|pod| pod.purpose == Purpose::Placeholder && !context.notes().terms.stale) {
        Some(pod) => Err(Stop::act(Action::evict(pod, Eviction::Ours))),
        None => Err(forget_identities(context, target)),
    }
}

fn forget_identities(context: &Context, target: &Uid) -> Stop {
    // A leftover whose claim an earlier restore deleted is no member any more, but still has its Secret.
    let names = context.others().iter().map(|member| &member.name).chain(&context.notes().terms.recorded);
    let members: Vec<_> = BTreeSet::from_iter(names).into_iter().cloned().collect();
    let forgotten = context.edited(|status| status.checkpoint.releasing = true);
    match members.is_empty() {
        true => Stop::Record(forgotten),
        false => {
            Stop::Act { action: Action::ForgetIdentities { target: target.clone(), members }, then: Some(forgotten) }
        }
    }
}

fn completed(pass: &Pass) -> Vec<Completion> {
    let id = pass.restore.id();
    let earlier = &pass.target.completed;
    let this = Completion { name: id.name, uid: id.uid, spec: pass.spec().fingerprint() };
    earlier.iter().skip(earlier.len().saturating_sub(REMEMBERED - 1)).cloned().chain([this]).collect()
}
