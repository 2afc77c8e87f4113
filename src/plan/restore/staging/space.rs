//! What to do when the staged database would not fit.

use api::{ClaimName, Failure, Member, Reason, protocol::TaskKind};
use model::{Message, text::size};

use super::{Check, Stop, TargetContext};
use crate::plan::{
    Action, Cause,
    restore::shared::provisioning::PERSISTENT_VOLUMES_VALUE,
    world::{Claim, SecretAddress, Volume},
};

const STEP_BYTES: u64 = 256 << 20;

#[derive(Debug)]
struct Growing {
    claim: ClaimName,
    bytes: u64,
    /// The operator may not read the volume, which may lack its expansion Secret.
    unchecked: bool,
}

impl Cause for Growing {
    fn reason(&self) -> Reason {
        Reason::GrowingVolume
    }

    fn message(&self, namespace: &str) -> Message {
        let mut message = Message::new(format!("Waiting for PVC {} to grow to {}.", self.claim, size(self.bytes)));
        if self.unchecked {
            message = message.and(format!(
                "Filling in a missing controllerExpandSecretRef needs the chart value {PERSISTENT_VOLUMES_VALUE}."
            ));
        }
        message
            .and("If it does not grow, its events say why:")
            .kubectl(namespace, format!("describe pvc/{}", self.claim))
    }
}

/// Asks for a larger PVC, or says why that is no way out.
pub fn answer_shortage(
    context: &TargetContext,
    primary: &Member,
    needed: u64,
    available: u64,
) -> Result<Stop, Failure> {
    let claim = context.claim(primary);
    let class = claim.zip(context.world.storage.as_ref()).map(|(claim, storage)| storage.class_of(claim));
    let way_out = match claim {
        _ if !context.spec().grow_volume => {
            "Free some space, such as that of old databases in .kanidm-restore/previous. Or expand the PVC, or restore with spec.growVolume: true."
        }
        _ if class.is_some_and(|class| !class.is_some_and(|class| class.expandable)) => {
            "Its storage class does not allow expansion, so growVolume cannot help. Free some space."
        }
        _ if !context.mode.holds_target() => "A real restore would expand the PVC; a dry run does not.",
        _ if context.progress.growing_to.is_some() => {
            "The PVC has been expanded once already. Check that its filesystem grew."
        }
        None => "Its PVC is gone.",
        Some(claim) => {
            // The filesystem takes its share of what is added.
            let added = needed.saturating_sub(available).saturating_mul(2);
            let wanted = claim.capacity_bytes.max(claim.requested_bytes).saturating_add(added);
            return Ok(context.save(|progress| {
                progress.growing_to = Some(wanted.div_ceil(STEP_BYTES).saturating_mul(STEP_BYTES));
                progress.attempts.add(TaskKind::Stage, &primary.name, "the volume was too small", context.now);
            }));
        }
    };
    let message =
        format!("Staging needs {} on PVC {}, and {} is free. {way_out}", size(needed), primary.claim, size(available));
    Err(Failure::new(Reason::InsufficientSpace, message))
}

/// Goes on only once the primary's PVC has the size that Staging asked for.
pub fn grow(context: &TargetContext, primary: &Member) -> Check {
    let Some((bytes, claim)) = context.progress.growing_to.zip(context.claim(primary)) else { return Ok(()) };
    // Without a running primary, it is the next stage Job's mount that grows the filesystem.
    if claim.capacity_bytes >= bytes || (claim.resize_pending && context.member_pod(&primary.name).is_none()) {
        return Ok(());
    }
    backfill_expand_secret(context, claim)?;
    if claim.requested_bytes < bytes {
        return Err(Stop::act(Action::GrowClaim { claim: claim.name.clone(), uid: claim.uid.clone(), bytes }));
    }
    Err(Growing { claim: claim.name.clone(), bytes, unchecked: context.world.storage.is_none() }.into())
}

/// A CSI volume that is older than its class's expansion credentials cannot grow until it names them.
fn backfill_expand_secret(context: &TargetContext, claim: &Claim) -> Check {
    let Some(storage) = &context.world.storage else { return Ok(()) };
    let volume = storage.volume_of(claim).filter(|volume| volume.lacks_expand_secret && !volume.terminating);
    let templates = storage.class_of(claim).and_then(|class| class.expand_secret.as_ref());
    let Some((volume, templates)) = volume.zip(templates) else { return Ok(()) };
    let fill = |template: &str| {
        expand(template, context.namespace(), claim, volume).ok_or_else(|| {
            let message = format!(
                "PVC {} must grow, but its storage class names the expansion Secret with {template:?}, which cannot be filled in. Set spec.csi.controllerExpandSecretRef of volume {} by hand.",
                claim.name, volume.name
            );
            Stop::fail(Reason::InsufficientSpace, message)
        })
    };
    let secret = SecretAddress { namespace: fill(&templates.namespace)?, name: fill(&templates.name)? };
    Err(Stop::act(Action::SetExpandSecret { volume: volume.name.clone(), uid: volume.uid.clone(), secret }))
}

/// Fills in the tokens that the CSI provisioner knows.
fn expand(template: &str, namespace: &str, claim: &Claim, volume: &Volume) -> Option<String> {
    let mut pieces = template.split("${");
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (token, rest) = piece.split_once('}')?;
        filled.push_str(match token {
            "pv.name" => volume.name.as_str(),
            "pvc.name" => claim.name.as_str(),
            "pvc.namespace" => namespace,
            _ => claim.annotations.get(token.strip_prefix("pvc.annotations['")?.strip_suffix("']")?)?,
        });
        filled.push_str(rest);
    }
    Some(filled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_templates_are_filled_in_or_refused() {
        let claim = Claim {
            name: "data-idm-0".into(),
            annotations: [("example.com/key".into(), "k".into())].into(),
            ..Claim::default()
        };
        let volume = Volume { name: "pv-1".into(), ..Volume::default() };
        let fill = |template| expand(template, "auth", &claim, &volume);
        assert_eq!(fill("${pvc.namespace}-${pvc.name}.${pv.name}").as_deref(), Some("auth-data-idm-0.pv-1"));
        assert_eq!(fill("s-${pvc.annotations['example.com/key']}").as_deref(), Some("s-k"));
        for unknown in ["${pvc.annotations['other']}", "${pvc.uid}", "${pv.name"] {
            assert_eq!(fill(unknown), None);
        }
    }
}
