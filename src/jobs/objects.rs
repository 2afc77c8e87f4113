//! Placeholders and PVCs.

use api::{PodName, keys};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, PersistentVolumeClaim, Pod, PodSchedulingGate, PodSpec, ResourceRequirements,
    SeccompProfile, SecurityContext,
};
use kube::api::ObjectMeta;

use super::{Scope, Sizing, member_pod::workload_of, resources};
use crate::target::{DataVolume, Target};

/// The value of the task label on a placeholder.
pub const FENCE: &str = "fence";

/// A pod that never runs, and that nothing of the target's selects.
pub fn placeholder(scope: &Scope, name: &PodName, sizing: Sizing) -> Pod {
    let mut metadata = scope.owned_by_target(name.to_string());
    scope.mark(&mut metadata, FENCE);
    let note = "Keeps a stale Kanidm member from starting. Do not delete it: a KanidmRestore with source.primary lifts it safely.";
    metadata.annotations.get_or_insert_default().insert("kubernetes.io/description".to_owned(), note.to_owned());
    let token = Some(resources::token());
    let mut container = Container {
        name: "placeholder".to_owned(),
        image: Some(scope.image.reference.clone()),
        resources: Some(ResourceRequirements { requests: token.clone(), limits: token, claims: None }),
        security_context: Some(SecurityContext {
            run_as_non_root: Some(true),
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), add: None }),
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), localhost_profile: None }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    };
    // Quotas count a placeholder, so it asks for more only where less is refused.
    match sizing {
        Sizing::Least(limits) => resources::raise(&mut container, limits),
        Sizing::AsMember => {
            let members = workload_of(scope.target, name).and_then(|(_, it)| it.container.resources.clone());
            container.resources = members.map(|members| ResourceRequirements { claims: None, ..members });
            resources::set(&mut container, &scope.settings.resources);
        }
    }
    let spec = PodSpec {
        containers: vec![container],
        scheduling_gates: Some(vec![PodSchedulingGate { name: keys::GATE.to_owned() }]),
        automount_service_account_token: Some(false),
        ..PodSpec::default()
    };
    Pod { metadata, spec: Some(spec), status: None }
}

/// The PVC that the StatefulSet controller would make, less any data source: it must start empty.
pub fn claim(target: &Target, member: &PodName) -> Option<PersistentVolumeClaim> {
    let (group, workload) = workload_of(target, member)?;
    let DataVolume::Template { template, .. } = &workload.data else { return None };
    let labels = template.metadata.labels.clone().unwrap_or_default().into_iter().chain(group.labels.clone());
    let metadata = ObjectMeta {
        name: Some(workload.data.claim_of(member).to_string()),
        labels: Some(labels.collect()),
        annotations: template.metadata.annotations.clone(),
        finalizers: template.metadata.finalizers.clone(),
        ..ObjectMeta::default()
    };
    let mut spec = template.spec.clone().unwrap_or_default();
    (spec.data_source, spec.data_source_ref) = (None, None);
    Some(PersistentVolumeClaim { metadata, spec: Some(spec), status: None })
}
