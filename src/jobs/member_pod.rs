//! The pod that the StatefulSet controller would make for a member, less what would make it serve.

use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, PersistentVolumeClaimVolumeSource, PodSpec, Volume};

use super::{JobOrder, placement};
use crate::target::Workload;

/// Its only container is the server's.
pub fn imitate(workload: &Workload, order: &JobOrder) -> PodSpec {
    let mut pod = workload.template.spec.clone().unwrap_or_default();
    pod.containers = vec![workload.container.clone()];
    pod.init_containers.get_or_insert_default().retain(|container| container.restart_policy.is_none());
    containers(&mut pod).for_each(|container| container.ports = None);
    // With no subdomain, it takes no DNS name from its member.
    pod.hostname = Some(order.template_of.to_string());
    pod.subdomain = None;
    pod.scheduling_gates = None;
    attach_claims(&mut pod, workload, order);
    placement::place(&mut pod, order);
    pod
}

pub fn containers(pod: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten())
}

fn attach_claims(pod: &mut PodSpec, workload: &Workload, order: &JobOrder) {
    let data = workload.data.volume();
    let volume = |name: &str, claim: Option<String>| Volume {
        name: name.to_owned(),
        empty_dir: claim.is_none().then(EmptyDirVolumeSource::default),
        persistent_volume_claim: claim
            .map(|claim_name| PersistentVolumeClaimVolumeSource { claim_name, read_only: None }),
        ..Volume::default()
    };
    let others = workload.claim_templates.iter().filter(|name| *name != data);
    // A borrowed template must not reach into its owner's other volumes.
    let is_own = order.template_of == order.member && order.claim.is_some();
    let volumes = pod.volumes.get_or_insert_default();
    volumes.retain(|volume| volume.name != data && !workload.claim_templates.contains(&volume.name));
    volumes.extend(others.map(|name| volume(name, is_own.then(|| format!("{name}-{}", order.member)))));
    volumes.push(volume(data, order.claim.as_ref().map(ToString::to_string)));
}
