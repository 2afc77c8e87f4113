//! Whether the PVCs that a restore would delete can be deleted as asked, and replaced.

use api::{Failure, Member, Reason, VolumePolicy};
use model::text::some_of;

use super::{Context, members};
use crate::plan::world::{Claim, Storage, Volume};

pub const PERSISTENT_VOLUMES_VALUE: &str = "rights.persistentVolumes=true";

pub fn check(context: &Context) -> Result<(), Failure> {
    let (secondaries, policy) = (context.others(), context.spec().cleanup.volumes);
    let to_delete = |member| members::claim_to_delete(context, member).filter(|claim| claim.deleted.is_none());
    if secondaries.iter().all(|member| to_delete(member).is_none()) {
        return Ok(());
    }
    let Some(storage) = &context.world.storage else {
        let message = format!(
            "cleanup.volumes: Retain needs rights over PersistentVolumes. Set the chart value {PERSISTENT_VOLUMES_VALUE}, or choose Delete or Reuse."
        );
        return if policy == VolumePolicy::Retain { Err(Failure::new(Reason::MissingRight, message)) } else { Ok(()) };
    };
    let is_unseen = |claim: &&Claim| claim.volume.is_some() && storage.volume_of(claim).is_none();
    let unseen = secondaries.iter().filter_map(to_delete).find(is_unseen);
    if let Some(claim) = unseen.filter(|_| policy == VolumePolicy::Retain) {
        let message = format!(
            "The operator cannot see the PersistentVolume of PVC {}, so it cannot retain it. Check that the volume exists, or set spec.cleanup.volumes to Delete or Reuse.",
            claim.name
        );
        return Err(Failure::new(Reason::MissingRight, message));
    }
    let seeded = secondaries.iter().filter(|member| members::is_seeded_by_us(context, member));
    let classed =
        seeded.filter_map(|member| to_delete(member).map(|claim| (claim, next_class(context, member, claim))));
    let needy: Vec<_> = classed.filter(|(claim, class)| needs_spare(storage, claim, *class, policy)).collect();
    let mut spares: Vec<_> =
        storage.volumes.values().filter(|volume| volume.available && !volume.terminating).collect();
    spares.sort_by_key(|volume| volume.capacity_bytes);
    let mut unserved = Vec::new();
    for (claim, class) in needy {
        let fits =
            |volume: &&Volume| volume.class.as_deref() == class && volume.capacity_bytes >= claim.requested_bytes;
        match spares.iter().position(fits) {
            Some(spare) => drop(spares.remove(spare)),
            None => unserved.push(&claim.name),
        }
    }
    if unserved.is_empty() {
        return Ok(());
    }
    let message = format!(
        "PVC {} could not get a new volume: the storage class is gone or makes none, and too few are Available. Set spec.cleanup.volumes: Reuse to rebuild in place, or add volumes.",
        some_of(unserved, 5)
    );
    Err(Failure::new(Reason::NoReplacementVolume, message))
}

/// The class of the member's next PVC. The template may name another than the present PVC has.
fn next_class<'a>(context: &Context<'a>, member: &Member, claim: &'a Claim) -> Option<&'a str> {
    let group = context.world.target.as_ref().and_then(|target| target.group_of(&member.name));
    group.and_then(|group| group.workload.as_ref().ok()?.data.class()).or(claim.class.as_deref())
}

/// A static volume that is not retained is wiped by its provisioner, and offered again.
fn needs_spare(storage: &Storage, claim: &Claim, class: Option<&str>, policy: VolumePolicy) -> bool {
    match class.map(|name| storage.classes.get(name)) {
        Some(Some(found)) if found.provisions => false,
        Some(None) => true,
        _ if class != claim.class.as_deref() => true,
        _ => storage.volume_of(claim).is_some_and(|volume| volume.retained || policy == VolumePolicy::Retain),
    }
}
