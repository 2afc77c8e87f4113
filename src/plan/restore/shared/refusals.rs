//! What is refused before any Job runs.

use api::{Allowance, ClaimName, Failure, Member, Mode, Reason, Role, keys};
use model::{Message, text::some_of};

use super::{TargetContext, tasks};
use crate::{
    plan::{primary, source, storing},
    target::{DataVolume, Holding, Target, Unreadable, Workload},
};

pub fn check(context: &TargetContext) -> Result<(), Failure> {
    primary::target(&context.spec().target_ref, context.namespace(), context.world)?;
    is_readable(context)?;
    if context.mode.holds_target() {
        not_repeated(context)?;
        not_busy(context)?;
    }
    for group in &context.target.groups {
        group.workload.as_ref().map_err(Failure::clone)?;
    }
    let workload = context.primary_group.workload.as_ref().map_err(Failure::clone)?;
    usable_primary(context, workload)?;
    if context.mode.reads_source() {
        source::checked_origin(context.spec(), context.world)?;
    }
    if let Some(backup) = tasks::safety_backup(context)? {
        storing::check_recipients(backup.encryption.as_ref())?;
        storing::check_claim(&backup.destination, context.world)?;
    }
    if context.mode == Mode::Diff { Ok(()) } else { external_peers(context, &context.target.external_nodes) }
}

fn not_repeated(context: &TargetContext) -> Result<(), Failure> {
    let (name, completed) = (&context.owner.id.name, &context.target.completed);
    if completed.iter().any(|done| done.name == *name && context.spec().fingerprints().contains(&done.spec)) {
        let message = format!(
            "A restore named {name} with this source has completed on this target before, and running it again would discard what was written since. To restore again, use a new name."
        );
        return Err(Failure::new(Reason::AlreadyRestored, message));
    }
    Ok(())
}

fn not_busy(context: &TargetContext) -> Result<(), Failure> {
    let message = match &context.target.holding {
        Holding::Held(hold) if context.other_running_hold().is_some() => {
            format!(
                "Restore {:?} is running on this target. Wait for it, or delete it to cancel, then restore again.",
                hold.restore.name
            )
        }
        Holding::Unreadable => format!(
            "The target's annotation {} cannot be read: it was edited, or a later release of the operator wrote it. The secondaries may be stale. Put it back, or use that release.",
            keys::HOLD
        ),
        Holding::Held(_) | Holding::Free => return busy_with_kaniop(context.target).map_or(Ok(()), Err),
    };
    Err(Failure::new(Reason::TargetBusy, message))
}

/// The primary must restart on the template that the backup was tried with.
pub fn template_unchanged(context: &TargetContext) -> Result<(), Failure> {
    let group = context.primary_group;
    let now = group.workload.as_ref().ok().map(|workload| &workload.digest);
    let is_same =
        now == context.progress.target.as_ref().map(|target| &target.template) && !group.pinned_to_old_template;
    if is_same || !context.mode.swaps() {
        return Ok(());
    }
    let message = format!(
        "The pod template of {group} changed after the restore began, and the backup was not tried with the new one. Restore again."
    );
    Err(Failure::new(Reason::TargetChanged, message))
}

/// A guard that cannot read its input refuses.
fn is_readable(context: &TargetContext) -> Result<(), Failure> {
    let target = context.target;
    let message = match target.unreadable.as_ref().filter(|_| context.mode != Mode::Diff) {
        None => return Ok(()),
        Some(Unreadable::Spec(error)) => {
            Message::new(format!("The spec of {} {} cannot be read: {error}", target.kind, target.name))
                .and("So its primary and its external peers are unknown. Correct it, or use a release of the operator that knows this release of Kaniop.")
        }
        Some(Unreadable::Completed) => {
            let kind = target.kind.to_string().to_lowercase();
            Message::new(format!("The target's annotation {} cannot be read.", keys::COMPLETED))
                .and("So this restore may have completed before, and would discard what was written since. If you do mean to restore now, remove the annotation and restore again:")
                .kubectl(context.namespace(), format!("annotate {kind}/{} {}-", target.name, keys::COMPLETED))
        }
    };
    Err(Failure::new(Reason::UnsupportedTarget, message.to_string()))
}

/// A PVC that is being deleted goes when its pod stops, and the Jobs and the primary's next pod could not mount it.
pub fn other_claims_stand(context: &TargetContext, members: &[Member]) -> Result<(), Failure> {
    for member in members.iter().filter(|member| member.role != Role::Leftover) {
        let workload = context.workload_of(&member.name);
        for name in workload.into_iter().flat_map(|workload| workload.other_claims(&member.name)) {
            let state = match context.world.claims.get(&name) {
                Some(claim) if claim.deleted.is_some() => "is being deleted",
                None => "does not exist",
                Some(_) => continue,
            };
            let message = format!(
                "PVC {name}, which {0} mounts, {state}. Delete pod {0} so that it starts with a new one, or create the PVC. Then restore again.",
                member.name
            );
            return Err(Failure::new(Reason::NoPersistentVolume, message));
        }
    }
    Ok(())
}

pub fn busy_with_kaniop(target: &Target) -> Option<Failure> {
    let annotation = target.busy?;
    let message = format!(
        "Kaniop is restoring or maintaining Kanidm {}: it has the annotation {annotation}. Let that finish, or end it, then restore again.",
        target.name
    );
    Some(Failure::new(Reason::TargetBusy, message))
}

fn usable_primary(context: &TargetContext, workload: &Workload) -> Result<(), Failure> {
    let (group, primary) = (context.primary_group, &context.primary);
    let image = workload.container.image.as_deref().unwrap_or_default();
    let claim_name = workload.data.claim_of(primary);

    let is_fixed = matches!(workload.data, DataVolume::Fixed { .. });
    if let Some(wanted) = context.spec().restore_image.as_ref().filter(|wanted| *wanted != image) {
        let message = format!(
            "spec.restoreImage is {wanted:?}, and the primary runs {image:?}. Correct or remove the field. For a backup of the series before, set spec.backupImage."
        );
        return Err(Failure::new(Reason::ImageMismatch, message));
    }
    let (name, replicas) = (&group.name, group.replicas);
    let unsupported = if group.pinned_to_old_template && group.rollouts.paused {
        format!("{group} is paused in the middle of a rollout, so it could restart from an older template. Resume it.")
    } else if group.pinned_to_old_template {
        format!(
            "StatefulSet {name} is in a partitioned rollout, so {primary} would restart from an older template. Set its partition to 0."
        )
    } else if replicas > 1 && !context.fixes_names() {
        format!("{group} has {replicas} replicas, which share the database on PVC {claim_name}. Scale it to one.")
    } else if is_fixed && (replicas > 1 || context.target.groups.len() > 1) {
        format!("All members share PVC {claim_name}. Each needs its own, from a volumeClaimTemplate.")
    } else {
        return usable_claim(context, &claim_name, is_fixed);
    };
    Err(Failure::new(Reason::UnsupportedTarget, unsupported))
}

fn usable_claim(context: &TargetContext, name: &ClaimName, is_fixed: bool) -> Result<(), Failure> {
    match context.world.claims.get(name) {
        None if is_fixed => {
            Err(Failure::new(Reason::NoPersistentVolume, format!("PVC {name} does not exist. Create it.")))
        }
        Some(claim) if claim.deleted.is_some() => {
            let message = format!(
                "The primary's PVC {name} is being deleted, and goes when {} stops. Copy off what you need, delete the pod, then restore again.",
                context.primary
            );
            Err(Failure::new(Reason::PrimaryUnusable, message))
        }
        _ => Ok(()),
    }
}

pub fn external_peers(context: &TargetContext, peers: &[String]) -> Result<(), Failure> {
    if peers.is_empty() || context.allows(Allowance::ExternalPeers) {
        return Ok(());
    }
    let message = format!(
        "The target replicates with {}, outside it, which would bring back what the restore removes. Stop those servers, restore with spec.allow: [ExternalPeers], then refresh them.",
        some_of(peers, 5)
    );
    Err(Failure::new(Reason::ExternalPeers, message))
}
