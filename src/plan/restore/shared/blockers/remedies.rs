//! What a user has allowed the operator to do about a blocked PVC.

use api::{HolderState, Member};

use super::holders;
use crate::plan::{
    Action, Eviction,
    restore::{context::Context, shared::members},
    world::CLAIM_PROTECTION,
};

/// Acts only on a recorded PVC that has been deleted.
pub fn remedy(context: &Context, member: &Member) -> Option<Action> {
    let claim = members::recorded_claim(context, member).filter(|claim| claim.deleted.is_some())?;
    let cleanup = &context.spec().cleanup;

    if cleanup.release_finished_pods && context.world.may_release_finished_pods {
        let holders = holders::of(context, claim);
        if let Some(holder) = holders.iter().find(|holder| holder.state == HolderState::Finished) {
            return Some(Action::evict(holder.pod, Eviction::Release(claim.name.clone())));
        }
    }

    let in_use = context.world.pods.values().any(|pod| pod.node.is_some() && pod.claims.contains(&claim.name));
    let removable = |finalizer: &String| {
        cleanup.remove_finalizers.contains(finalizer) && !(in_use && finalizer == CLAIM_PROTECTION)
    };
    let (remove, keep): (Vec<_>, Vec<_>) = claim.finalizers.iter().cloned().partition(removable);
    (!remove.is_empty()).then(|| Action::SetFinalizers {
        claim: claim.name.clone(),
        resource_version: claim.resource_version.clone(),
        keep,
        remove,
    })
}
