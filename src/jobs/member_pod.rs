//! The pod that the StatefulSet controller would make for a member, less what would make it serve.

use k8s_openapi::api::core::v1::{
    Container, EmptyDirVolumeSource, ObjectFieldSelector, PersistentVolumeClaimVolumeSource, PodSpec, Volume,
};

use super::{JobOrder, placement};
use crate::target::{Group, Workload};

/// Stands in for `metadata.name` in a downward API volume, which takes no literal.
pub const NAME_ANNOTATION: &str = "kanidm-restore.dev/pod-name";
const NAME_FIELDS: [&str; 2] = ["metadata.name", "metadata.labels['statefulset.kubernetes.io/pod-name']"];

/// Its only container is the server's.
pub fn imitate(group: &Group, workload: &Workload, order: &JobOrder) -> PodSpec {
    let mut pod = workload.template.spec.clone().unwrap_or_default();
    pod.containers = vec![workload.container.clone()];
    pod.init_containers.get_or_insert_default().retain(|container| container.restart_policy.is_none());
    for container in containers(&mut pod) {
        container.ports = None;
        fill_in_name(container, group, workload, order);
    }
    // With no subdomain, it takes no DNS name from its member.
    pod.hostname = Some(order.template_of.to_string());
    pod.subdomain = None;
    pod.scheduling_gates = None;
    attach_claims(&mut pod, workload, order);
    pod.volumes.iter_mut().flatten().for_each(redirect_name);
    placement::place(&mut pod, order);
    pod
}

pub fn containers(pod: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten())
}

fn fill_in_name(container: &mut Container, group: &Group, workload: &Workload, order: &JobOrder) {
    let name = order.template_of.as_str();
    let labels = workload.template.metadata.as_ref().and_then(|metadata| metadata.labels.as_ref());
    for variable in container.env.iter_mut().flatten() {
        let Some(field) = variable.value_from.as_ref().and_then(|source| source.field_ref.as_ref()) else { continue };
        let label = field.field_path.strip_prefix("metadata.labels['").and_then(|rest| rest.strip_suffix("']"));
        let value = match label {
            _ if NAME_FIELDS.contains(&field.field_path.as_str()) => Some(name.to_owned()),
            Some("apps.kubernetes.io/pod-index") => group.ordinal_of(name).map(|ordinal| ordinal.to_string()),
            Some(key) => labels.and_then(|labels| labels.get(key).cloned()),
            None => None,
        };
        if value.is_some() {
            (variable.value, variable.value_from) = (value, None);
        }
    }
}

fn redirect_name(volume: &mut Volume) {
    let projected = volume.projected.iter_mut().flat_map(|projected| projected.sources.iter_mut().flatten());
    let projected = projected.filter_map(|source| source.downward_api.as_mut()?.items.as_mut());
    let files = volume.downward_api.iter_mut().filter_map(|source| source.items.as_mut()).chain(projected).flatten();
    for field in files
        .filter_map(|file| file.field_ref.as_mut())
        .filter(|field| NAME_FIELDS.contains(&field.field_path.as_str()))
    {
        *field =
            ObjectFieldSelector { api_version: None, field_path: format!("metadata.annotations['{NAME_ANNOTATION}']") };
    }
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
