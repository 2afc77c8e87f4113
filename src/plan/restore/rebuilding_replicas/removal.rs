//! Deletes a secondary's stale PVC, in the way that `spec.cleanup` asks for.

use api::{Member, VolumePolicy};

use super::waits::ClaimWait;
use crate::plan::{
    Action,
    restore::{
        context::{Context, Stop},
        shared::{
            blockers::{self, Cleanup, Tense},
            members, provisioning,
        },
    },
    world::Claim,
};

pub fn remove<S>(context: &Context, member: &Member, claim: &Claim) -> Stop<S> {
    if claim.deleted.is_none()
        && let Err(failure) = provisioning::check(context)
    {
        return ClaimWait::Undeletable(failure).into();
    }
    let delete =
        || claim.deleted.is_none().then(|| Action::DeleteClaim { name: claim.name.clone(), uid: claim.uid.clone() });
    let action = retain(context, member).or_else(delete).or_else(|| blockers::remedy(context, member));
    action.map_or_else(|| wait(context, member).into(), Stop::act)
}

/// A released volume keeps its reference to the old PVC's UID, so nothing binds it again.
fn retain(context: &Context, member: &Member) -> Option<Action> {
    let is_wanted = context.spec().cleanup.volumes == VolumePolicy::Retain;
    let claim = members::recorded_claim(context, member).filter(|_| is_wanted)?;
    let volume = context.world.storage.as_ref()?.volume_of(claim)?;
    let is_kept = volume.retained && volume.kept_by.as_ref().is_some_and(|restore| context.is_us(restore));
    (!is_kept).then(|| Action::RetainVolume {
        volume: volume.name.clone(),
        uid: volume.uid.clone(),
        member: member.name.clone(),
    })
}

fn wait(context: &Context, member: &Member) -> ClaimWait {
    match blockers::classify(context, member) {
        Cleanup::Progressing | Cleanup::Complete => ClaimWait::Deleting,
        Cleanup::Blocked => {
            let mut blockers = blockers::current(context, Tense::Present);
            blockers.retain(|blocker| context.world.claims.get(&blocker.claim).is_some_and(|it| it.deleted.is_some()));
            let lacks_right = context.spec().cleanup.release_finished_pods && !context.world.may_release_finished_pods;
            ClaimWait::Stuck { blockers, lacks_right }
        }
    }
}
