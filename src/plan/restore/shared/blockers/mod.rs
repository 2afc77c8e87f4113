//! Why a PVC is stuck in Terminating, or its successor does not bind.

mod holders;
mod wording;

use api::{Blocker, HolderState, Member, protocol::TaskKind};
use jiff::Timestamp;

use self::holders::PodHolder;
pub use self::wording::{Tense, forecast, is_forecast, stuck};
use super::{Context, members, tasks};
use crate::plan::{
    Action, Eviction, after,
    world::{CLAIM_PROTECTION, Claim, Purpose},
};

/// Finalizers get 5 s to do their work. The API rounds the time of deletion down, hence one more.
const FINALIZER_SECONDS: i64 = 6;
/// A provisioner may need this long to make a volume.
const PROVISIONING_SECONDS: i64 = 60;
const LISTED_HOLDERS: usize = 100;

/// Each PVC is in exactly one of these states.
#[derive(PartialEq)]
pub enum Cleanup {
    Complete,
    Progressing,
    Blocked,
}

pub fn classify(context: &Context, member: &Member) -> Cleanup {
    let Some(claim) = members::claim_to_delete(context, member) else { return Cleanup::Complete };
    let Some(deleted) = claim.deleted else { return Cleanup::Progressing };
    let holders = holders::of(context, claim);
    let used_by_us =
        context.world.pods.values().any(|pod| pod.claims.contains(&claim.name) && pod.purpose != Purpose::Other);
    let lingers = context.now >= after(deleted, FINALIZER_SECONDS)
        && (!used_by_us || wording::foreign_finalizers(claim).next().is_some());
    if holders.iter().any(PodHolder::blocks) || lingers { Cleanup::Blocked } else { Cleanup::Progressing }
}

/// A new PVC that has had its time to bind.
pub fn unbound(context: &Context, member: &Member) -> Option<Blocker> {
    let (claim, due) = binding(context, member)?;
    let message = (context.now >= due).then(|| wording::unbound(context, claim))?;
    Some(Blocker { claim: claim.name.clone(), message, ..Blocker::default() })
}

/// What blocks the restore now.
pub fn current(context: &Context, tense: Tense) -> Vec<Blocker> {
    let of = |member| match classify(context, member) {
        Cleanup::Blocked => context.claim(member).map(|claim| blocker(context, claim, tense)),
        Cleanup::Progressing => None,
        Cleanup::Complete => unbound(context, member),
    };
    context.others().iter().filter_map(of).collect()
}

/// What would block the deletion of the secondaries' PVCs.
pub fn likely(context: &Context) -> Vec<Blocker> {
    let of = |member| {
        let claim = members::claim_to_delete(context, member)?;
        let holders = holders::of(context, claim);
        let blocked = holders.iter().any(PodHolder::blocks) || wording::foreign_finalizers(claim).next().is_some();
        blocked.then(|| blocker(context, claim, Tense::Future))
    };
    context.others().iter().filter_map(of).collect()
}

/// The next time at which a diagnosis changes by itself.
pub fn next_change(context: &Context) -> Option<Timestamp> {
    let times = context.others().iter().flat_map(|member| {
        let claim = context.claim(member);
        let holders = claim.map(|claim| holders::of(context, claim)).unwrap_or_default();
        let stuck_at: Vec<_> =
            holders.iter().filter(|holder| holder.state == HolderState::Terminating).map(PodHolder::stuck_at).collect();
        let lingers_at = claim.and_then(|claim| claim.deleted).map(|deleted| after(deleted, FINALIZER_SECONDS));
        stuck_at.into_iter().chain([lingers_at, binding(context, member).map(|(_, due)| due)])
    });
    times.flatten().filter(|time| *time > context.now).min()
}

/// Whether a PVC binds only once a pod uses it. Unknown without the right to read its class.
pub fn waits_for_consumer(context: &Context, claim: &Claim) -> Option<bool> {
    context.world.storage.as_ref().map(|storage| storage.class_of(claim).is_some_and(|class| class.waits_for_consumer))
}

/// The member's unbound PVC, and the time by which it should have a volume.
fn binding<'a>(context: &Context<'a>, member: &Member) -> Option<(&'a Claim, Timestamp)> {
    let wanted = members::is_seeded_by_us(context, member) && members::claim_to_delete(context, member).is_none();
    let claim = context.claim(member).filter(|claim| wanted && claim.volume.is_none())?;
    let since = match waits_for_consumer(context, claim) {
        Some(false) => claim.created,
        Some(true) | None => tasks::job(context, TaskKind::Seed, member)?.created,
    };
    let storage = context.world.storage.as_ref();
    let is_static = storage.is_some_and(|storage| !storage.class_of(claim).is_some_and(|class| class.provisions));
    // Kubernetes looks for a static volume every 15 s.
    Some((claim, after(since, if is_static { 20 } else { PROVISIONING_SECONDS })))
}

fn blocker(context: &Context, claim: &Claim, tense: Tense) -> Blocker {
    let holders = holders::of(context, claim);
    let attachments = context.world.storage.iter().flat_map(|storage| storage.attachments_of(claim));
    Blocker {
        claim: claim.name.clone(),
        finalizers: claim.finalizers.clone(),
        pods: holders.iter().take(LISTED_HOLDERS).map(PodHolder::summary).collect(),
        attachments: attachments.filter(|_| tense != Tense::Future).map(|attachment| attachment.name.clone()).collect(),
        message: wording::blocked(context, claim, &holders, tense),
    }
}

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
    let (claim, resource_version) = (claim.name.clone(), claim.resource_version.clone());
    (!remove.is_empty()).then_some(Action::SetFinalizers { claim, resource_version, keep, remove })
}
