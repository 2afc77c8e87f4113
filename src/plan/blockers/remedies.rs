//! What a user has allowed the operator to do about a blocked claim.

use super::holders;
use crate::{
    api::{HolderState, Member},
    plan::{Action, Context, Eviction, Next, Stop, members, world::CLAIM_PROTECTION},
};

/// Acts only on a recorded claim that has been deleted.
pub fn remedy(context: &Context, member: &Member) -> Next {
    let Some(claim) = members::recorded_claim(context, member).filter(|claim| claim.deleted.is_some()) else {
        return Ok(());
    };
    let cleanup = &context.spec().cleanup;

    if cleanup.release_finished_pods && context.world.may_release_finished_pods {
        let holders = holders::of(context, claim);
        if let Some(holder) = holders.iter().find(|holder| holder.state == HolderState::Finished) {
            return Err(Stop::act(Action::evict(holder.pod, Eviction::Release(claim.name.clone()))));
        }
    }

    let in_use = context.world.pods.values().any(|pod| pod.node.is_some() && pod.claims.contains(&claim.name));
    let removable = |finalizer: &String| {
        cleanup.remove_finalizers.contains(finalizer) && !(in_use && finalizer == CLAIM_PROTECTION)
    };
    let (remove, keep): (Vec<_>, Vec<_>) = claim.finalizers.iter().cloned().partition(removable);
    if remove.is_empty() {
        return Ok(());
    }
    Err(Stop::act(Action::SetFinalizers {
        claim: claim.name.clone(),
        resource_version: claim.resource_version.clone(),
        keep,
        remove,
    }))
}
