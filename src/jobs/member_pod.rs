//! The pod that its controller would make for a member, less what would make it serve.

use std::collections::BTreeMap;

use api::{ClaimName, PodName, protocol::TaskKind};
use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, PersistentVolumeClaimVolumeSource, PodSpec, Volume};

use super::{JobOrder, Placement, placement};
use crate::target::{Controller, Group, Workload};

/// It takes the place of the server's container.
pub const AGENT_CONTAINER: &str = "kanidm-restore-agent";

/// Its only container is the server's.
pub fn imitate(group: &Group, workload: &Workload, order: &JobOrder) -> PodSpec {
    let mut pod = workload.template.spec.clone().unwrap_or_default();
    pod.containers = vec![workload.container.clone()];
    pod.init_containers.get_or_insert_default().retain(|container| container.restart_policy.is_none());
    containers(&mut pod).for_each(|container| container.ports = None);
    // With no subdomain, it takes no DNS name from its member.
    if group.controller == Controller::StatefulSet {
        pod.hostname = Some(order.template_of.to_string());
    }
    pod.subdomain = None;
    pod.scheduling_gates = None;
    // The member's other PVCs outlast its database's, and tie it to nodes too.
    let asks_about_them = TaskKind::from(&order.work).asks_scheduler() && order.placement != Placement::WithMember;
    // A borrowed template must not reach into its owner's other volumes.
    let own = Some(&order.member)
        .filter(|member| order.template_of == **member && (order.claim.is_some() || asks_about_them));
    attach_claims(&mut pod, workload, order.claim.as_ref(), own);
    placement::place(&mut pod, group, order);
    pod
}

pub fn containers(pod: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten())
}

pub fn labels(name: &PodName, group: &Group, workload: &Workload) -> BTreeMap<String, String> {
    let mut labels = workload.template.metadata.clone().and_then(|metadata| metadata.labels).unwrap_or_default();
    if group.controller == Controller::Deployment {
        return labels;
    }
    labels.insert(placement::POD_NAME_LABEL.to_owned(), name.to_string());
    labels
        .extend(group.ordinal_of(name.as_str()).map(|it| ("apps.kubernetes.io/pod-index".to_owned(), it.to_string())));
    labels
}

/// `others_of` is the member whose other PVCs are attached. An empty volume stands for each PVC that is not.
pub fn attach_claims(pod: &mut PodSpec, workload: &Workload, claim: Option<&ClaimName>, others_of: Option<&PodName>) {
    let data = workload.data.volume();
    let volume = |name: &str, claim: Option<String>| Volume {
        name: name.to_owned(),
        empty_dir: claim.is_none().then(EmptyDirVolumeSource::default),
        persistent_volume_claim: claim
            .map(|claim_name| PersistentVolumeClaimVolumeSource { claim_name, read_only: None }),
        ..Volume::default()
    };
    let others = workload.claim_templates.iter().filter(|name| *name != data);
    let volumes = pod.volumes.get_or_insert_default();
    volumes.retain(|volume| volume.name != data && !workload.claim_templates.contains(&volume.name));
    volumes.extend(others.map(|name| volume(name, others_of.map(|member| format!("{name}-{member}")))));
    volumes.push(volume(data, claim.map(ToString::to_string)));
}

/// A container's own options replace the pod's, so each gets the level.
pub fn set_selinux_level(pod: &mut PodSpec, level: &str) {
    pod.security_context.get_or_insert_default().se_linux_options.get_or_insert_default().level =
        Some(level.to_owned());
    let own = containers(pod).filter_map(|container| container.security_context.as_mut()?.se_linux_options.as_mut());
    own.for_each(|options| options.level = Some(level.to_owned()));
}
