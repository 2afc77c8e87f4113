//! What a backup and a restore's safety backup have in common: their destination, and the Job that writes there.

use api::{ClaimName, Destination, Encryption, Failure, Reason};
use model::text::sentence;
use storage::age::Recipients;

use super::{
    runner::{Runner, Slot},
    world::World,
};

pub fn check_recipients(encryption: Option<&Encryption>) -> Result<(), Failure> {
    encryption.map_or(Ok(()), |encryption| Recipients::read(encryption).map(drop))
}

/// A pod that names a missing or terminating PVC would wait for it until the deadline.
pub fn claim_exists(name: &ClaimName, world: &World, reason: Reason, way_out: &str) -> Result<(), Failure> {
    let why = match world.claims.get(name) {
        None => "is not in this namespace",
        Some(claim) if claim.deleted.is_some() => "is being deleted",
        Some(_) => return Ok(()),
    };
    Err(Failure::new(reason, format!("PVC {:?} {why}. {way_out}", name.as_str())))
}

pub fn check_claim(destination: &Destination, world: &World) -> Result<(), Failure> {
    let Some(to) = destination.claim() else { return Ok(()) };
    let way_out = "Create it, or correct destination.persistentVolumeClaim.claimName.";
    claim_exists(&to.claim_name, world, Reason::DestinationUnreachable, way_out)
}

/// The Job runs beside its member, where a volume that is tied to another node cannot be had.
pub fn within_reach(runner: Runner, slot: Slot, claim: &ClaimName, way_out: &str) -> Result<(), Failure> {
    let pod = runner.pod_in(slot);
    let refused = pod.and_then(|pod| pod.node.as_ref().zip(pod.trouble.as_ref()));
    let Some((node, trouble)) = refused.filter(|(_, trouble)| trouble.contains("NodeAffinity")) else { return Ok(()) };
    let message = format!(
        "PVC {claim} cannot be mounted on node {node}, beside the primary. The kubelet says: {} {way_out}",
        sentence(trouble)
    );
    Err(Failure::new(Reason::VolumeUnusable, message))
}

pub fn destination_within_reach(runner: Runner, slot: Slot, destination: &Destination) -> Result<(), Failure> {
    let way_out = "Choose a PVC that is on that node, or S3.";
    destination.claim().map_or(Ok(()), |to| within_reach(runner, slot, &to.claim_name, way_out))
}
