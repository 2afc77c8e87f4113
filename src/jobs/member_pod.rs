//! The pod that its controller would make for a member, less what would make it serve.

use std::collections::BTreeMap;

use api::{ClaimName, PodName, protocol::TaskKind};
use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, ObjectFieldSelector, PersistentVolumeClaimVolumeSource, PodSpec,
    ResourceFieldSelector, Volume,
};

use super::{JobOrder, Placement, inputs::volume_mount, placement};
use crate::target::{Controller, Group, Target, Workload, mounts::TOKEN_FOLDER};

/// It takes the place of the server's container.
pub const AGENT_CONTAINER: &str = "kanidm-restore-agent";

pub fn workload_of<'a>(target: &'a Target, member: &PodName) -> Option<(&'a Group, &'a Workload)> {
    target.group_of(member).and_then(|group| Some((group, group.workload.as_deref().ok()?)))
}

pub fn empty_volume(name: &str) -> Volume {
    Volume { name: name.to_owned(), empty_dir: Some(Default::default()), ..Volume::default() }
}

pub fn claim_volume(name: &str, claim_name: String, read_only: Option<bool>) -> Volume {
    let source = PersistentVolumeClaimVolumeSource { claim_name, read_only };
    Volume { name: name.to_owned(), persistent_volume_claim: Some(source), ..Volume::default() }
}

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
    let volume = |name, claim: Option<_>| claim.map_or(empty_volume(name), |claim| claim_volume(name, claim, None));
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

const COVER: &str = "kanidm-restore-no-token";

/// The last init container is ours. `member` is the spec of the member's pod.
/// The user's init containers keep the member's token, and ours get none.
pub fn withhold_api_token(pod: &mut PodSpec, member: Option<&PodSpec>) {
    let init_containers = pod.init_containers.get_or_insert_default();
    // A token of the S3 source's account is not what the member's pod has.
    let same_account = member.is_some_and(|member| member.service_account_name == pod.service_account_name);
    let is_needed = init_containers.len() > 1 && same_account && pod.automount_service_account_token != Some(false);
    // Kubernetes decides as it does for the member, but passes over a container that mounts something in that folder.
    for ours in pod.containers.iter_mut().chain(init_containers.last_mut()) {
        let mounts = ours.volume_mounts.get_or_insert_default();
        mounts.retain(|mount| mount.mount_path.trim_end_matches('/') != TOKEN_FOLDER);
        mounts.extend(is_needed.then(|| volume_mount(COVER, TOKEN_FOLDER, true)));
    }
    if is_needed {
        pod.volumes.get_or_insert_default().push(empty_volume(COVER));
    } else {
        pod.automount_service_account_token = Some(false);
    }
}

/// Returns the annotations that stand in for fields in a volume, which takes no literal.
pub fn answer_as(name: &PodName, group: &Group, workload: &Workload, pod: &mut PodSpec) -> BTreeMap<String, String> {
    let labels = labels(name, group, workload);
    let value_of = |field: &ObjectFieldSelector| match field.field_path.as_str() {
        "metadata.name" => Some(name.to_string()),
        "metadata.labels" => {
            Some(labels.iter().map(|(key, value)| format!("{key}=\"{value}\"")).collect::<Vec<_>>().join("\n"))
        }
        path => labels.get(path.strip_prefix("metadata.labels['")?.strip_suffix("']")?).cloned(),
    };
    // The kubelet starts nothing that asks for the resources of a container which the pod lacks.
    let present: Vec<_> = containers(pod).map(|container| container.name.clone()).collect();
    let redirect = |field: &mut ResourceFieldSelector| {
        if field.container_name.as_ref().is_some_and(|name| !name.is_empty() && !present.contains(name)) {
            field.container_name = present.first().cloned();
        }
    };

    for variable in containers(pod).flat_map(|container| container.env.iter_mut().flatten()) {
        let Some(source) = &mut variable.value_from else { continue };
        source.resource_field_ref.iter_mut().for_each(redirect);
        if let Some(value) = source.field_ref.as_ref().and_then(value_of) {
            (variable.value, variable.value_from) = (Some(value), None);
        }
    }
    let mut annotations = BTreeMap::new();
    for file in pod.volumes.iter_mut().flatten().flat_map(files) {
        file.resource_field_ref.iter_mut().for_each(redirect);
        if let Some(value) = file.field_ref.as_ref().and_then(value_of) {
            let key = format!("kanidm-restore.dev/field-{}", annotations.len());
            let field_path = format!("metadata.annotations['{key}']");
            file.field_ref = Some(ObjectFieldSelector { api_version: None, field_path });
            annotations.insert(key, value);
        }
    }
    annotations
}

fn files(volume: &mut Volume) -> impl Iterator<Item = &mut DownwardAPIVolumeFile> {
    let projected = volume.projected.iter_mut().flat_map(|projected| projected.sources.iter_mut().flatten());
    let projected = projected.filter_map(|source| source.downward_api.as_mut()?.items.as_mut());
    volume.downward_api.iter_mut().filter_map(|source| source.items.as_mut()).chain(projected).flatten()
}
