//! Whether the namespace's quotas leave room for the pods that a restore needs once the secondaries have stopped.

use crate::{
    api::{Failure, Reason},
    plan::{
        restore::context::Context,
        world::{PodQuota, PodQuotas, Purpose},
    },
};

/// A warning, if the quotas cannot be read.
pub fn check(context: &Context) -> Result<Option<&'static str>, Failure> {
    let PodQuotas::Read(quotas) = &context.world.pod_quotas else {
        return Ok(Some(
            "The operator may not list ResourceQuotas, so it has not checked that its pods fit them. That needs the chart value rights.resourceQuotas=true.",
        ));
    };
    let world = context.world;
    let replaced =
        world.pods.values().filter(|pod| world.is_member(pod) || pod.purpose == Purpose::Placeholder).count();
    // The primary, the fence, and one Job at a time.
    let placeholders = context.others().len() + context.terms().groups.len();
    let needed =
        |quota: &PodQuota| quota.used.saturating_sub(replaced as u64).saturating_add(1 + placeholders as u64 + 1);
    let Some(quota) = quotas.iter().find(|quota| needed(quota) > quota.hard) else { return Ok(None) };
    let message = format!(
        "ResourceQuota {} allows {} pods, and the restore needs {}. That counts {placeholders} placeholder pods and one Job. Raise the quota, then restore again.",
        quota.name,
        quota.hard,
        needed(quota)
    );
    Err(Failure::new(Reason::InsufficientQuota, message))
}
