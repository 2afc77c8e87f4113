//! Makes the downward API say in a Job what it says in the member's pod.

use std::collections::BTreeMap;

use api::PodName;
use k8s_openapi::api::core::v1::{DownwardAPIVolumeFile, ObjectFieldSelector, PodSpec, ResourceFieldSelector, Volume};

use super::member_pod::{self, containers};
use crate::target::{Group, Workload};

/// Returns the annotations that stand in for fields in a volume, which takes no literal.
pub fn answer_as(name: &PodName, group: &Group, workload: &Workload, pod: &mut PodSpec) -> BTreeMap<String, String> {
    let labels = member_pod::labels(name, group, workload);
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
