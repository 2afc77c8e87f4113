//! The hold: one restore at a time has the target, and the target itself says what must be put back.

use std::collections::BTreeSet;

use api::{Completion, Failure, Uid};

use super::{Check, Context, Stop, TargetContext};
use crate::{
    plan::{Action, Eviction, world::Purpose},
    target::Hold,
};

/// How many completed restores a target remembers.
const REMEMBERED: usize = 20;

/// Goes on only once the hold on the target has the saved terms.
pub fn keep(context: &TargetContext) -> Check {
    if !context.mode.holds_target() {
        return Ok(());
    }
    let (target, terms) = (context.target, context.terms());
    let pause = target.capabilities().pauses && !target.paused && target.busy.is_none() && context.quiesced;
    let written = context.hold().is_some_and(|hold| context.is_us(&hold.restore.uid) && hold.terms == *terms);
    if written && !pause {
        return Ok(());
    }
    let says_stale = context.hold().is_some_and(|hold| hold.terms.stale);
    Err(Stop::act(Action::WriteHold {
        resource_version: target.resource_version.clone(),
        hold: Box::new(Hold::new(context.owner.id.clone(), terms.clone())),
        pause,
        decisive: !context.has_hold() || (says_stale && !terms.stale),
    }))
}

/// Says on the target whether the secondaries are stale, before anything depends on it.
pub fn mark_stale(context: &TargetContext, stale: bool) -> Check {
    context.ensure(|progress| progress.terms.stale = stale)?;
    keep(context)
}

/// Lets rollouts go on, and removes the Secrets and then the hold. `completed` replaces the target's list of restores.
pub fn release(context: &TargetContext, completed: Option<Vec<Completion>>) -> Check {
    let may_write = !context.progress.releasing || context.has_hold();
    let is_recorded = |uid: &Uid| context.terms().groups.iter().any(|terms| terms.uid == *uid);
    if let Some(group) = context.target.groups.iter().find(|it| may_write && it.rollouts.held && is_recorded(&it.uid)) {
        return Err(Stop::act(Action::ReleaseRollouts { group: group.name.clone(), uid: group.uid.clone() }));
    }
    if context.progress.releasing {
        let (resource_version, unpause) = (context.target.resource_version.clone(), context.target.paused);
        return if context.has_hold() {
            Err(Stop::act(Action::DropHold { resource_version, unpause, completed }))
        } else {
            Ok(())
        };
    }
    if context.terms().admin_changed {
        return Err(context.act_then(Action::DeleteAdminSecret, |progress| progress.terms.admin_changed = false));
    }
    Err(match forget_identities(context, &context.target.uid) {
        Some(action) => context.act_then(action, |progress| progress.releasing = true),
        None => context.save(|progress| progress.releasing = true),
    })
}

/// The target's list of completed restores, with this one added.
pub fn completions(context: &TargetContext) -> Vec<Completion> {
    let (id, earlier) = (context.owner.id.clone(), &context.target.completed);
    let this = Completion { name: id.name, uid: id.uid, spec: context.spec().fingerprint(), undoable: false };
    let all = earlier.iter().skip(earlier.len().saturating_sub(REMEMBERED - 1)).cloned().chain([this]);
    let is_undoable =
        |it: &Completion| if context.mode.swaps() { context.progress.undoable.contains(&it.name) } else { it.undoable };
    all.map(|it| Completion { undoable: is_undoable(&it), ..it }).collect()
}

/// The garbage collector takes the Secrets and placeholders with a deleted target, unless it was told to orphan them.
pub fn outlive_target(context: &Context, target: &Uid, failure: Failure) -> Stop {
    // While the secondaries are stale, an orphaned fence still guards the new target.
    let mut orphans = context.world.pods.values().filter(|pod| pod.owner.is_none() && pod.termination.is_none());
    match orphans.find(|pod| pod.purpose == Purpose::Placeholder && !context.terms().stale) {
        Some(pod) => Stop::act(Action::evict(pod, Eviction::Ours)),
        None => Stop::Abort { failure, after: forget_identities(context, target).map(Box::new) },
    }
}

fn forget_identities(context: &Context, target: &Uid) -> Option<Action> {
    // A leftover whose PVC an earlier restore deleted is no member any more, but still has its Secret.
    let names = context.others().iter().map(|member| &member.name).chain(&context.terms().recorded);
    let members: Vec<_> = BTreeSet::from_iter(names).into_iter().cloned().collect();
    (!members.is_empty() && !context.replicates()).then(|| Action::ForgetIdentities { target: target.clone(), members })
}
