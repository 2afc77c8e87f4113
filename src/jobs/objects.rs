//! Placeholders, PVCs and Secrets. The target owns those that must outlive a failed restore.

use std::collections::BTreeMap;

use api::{
    JobSettings, PodName, Uid, keys,
    protocol::{Certificate, SealedIdentity, SealedWrites, paths},
};
use k8s_openapi::{
    ByteString,
    api::core::v1::{
        Capabilities, Container, PersistentVolumeClaim, Pod, PodSchedulingGate, PodSpec, ResourceRequirements,
        SeccompProfile, Secret, SecurityContext,
    },
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference},
};

use super::{
    Scope, Sizing, resources,
    scope::{file_name, name_under},
};
use crate::target::{DataVolume, Target, kaniop};

/// The value of the task label on a placeholder.
pub const FENCE: &str = "fence";

/// A pod that never runs, and that nothing of the target's selects.
pub fn placeholder(scope: Scope, name: &PodName) -> Pod {
    sized_placeholder(scope, name, Sizing::Least(&[]))
}

pub fn sized_placeholder(scope: Scope, name: &PodName, sizing: Sizing) -> Pod {
    let settings = &scope.restore.spec.jobs;
    let mut metadata = owned_by_target(scope, name.to_string());
    let labels = metadata.labels.get_or_insert_default();
    labels.extend(user_labels(settings, scope.target));
    labels.insert(keys::TASK.to_owned(), FENCE.to_owned());
    let note = "Keeps a stale Kanidm member from starting. Do not delete it: a KanidmRestore with source.primary lifts it safely.";
    let annotations = metadata.annotations.insert(user_annotations(settings));
    annotations.insert("kubernetes.io/description".to_owned(), note.to_owned());
    let mut container = Container {
        name: "placeholder".to_owned(),
        image: Some(scope.image.reference.clone()),
        resources: Some(ResourceRequirements {
            requests: Some(resources::token()),
            limits: Some(resources::token()),
            claims: None,
        }),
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
            let workload = scope.target.group_of(name).and_then(|group| group.workload.as_ref().ok());
            let members = workload.and_then(|workload| workload.container.resources.clone());
            container.resources = members.map(|members| ResourceRequirements { claims: None, ..members });
            resources::set(&mut container, &settings.resources);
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
    let group = target.group_of(member)?;
    let data = &group.workload.as_ref().ok()?.data;
    let DataVolume::Template { template, .. } = data else { return None };
    let labels = template.metadata.labels.clone().unwrap_or_default().into_iter().chain(group.labels.clone());
    let metadata = ObjectMeta {
        name: Some(data.claim_of(member).to_string()),
        labels: Some(labels.collect()),
        annotations: template.metadata.annotations.clone(),
        finalizers: template.metadata.finalizers.clone(),
        ..ObjectMeta::default()
    };
    let mut spec = template.spec.clone().unwrap_or_default();
    (spec.data_source, spec.data_source_ref) = (None, None);
    Some(PersistentVolumeClaim { metadata, spec: Some(spec), status: None })
}

pub fn sealing_key_name(target: &Uid) -> String {
    name_under(target, "key")
}

pub fn identity_secret_name(target: &Uid, member: &PodName) -> String {
    name_under(target, member.as_str())
}

pub fn last_writes_secret_name(target: &Uid, member: &PodName) -> String {
    name_under(target, &format!("{member}-writes"))
}

pub fn last_writes_secret(scope: Scope, member: &PodName, sealed: &SealedWrites) -> Secret {
    let metadata = owned_by_target(scope, last_writes_secret_name(&scope.target.uid, member));
    immutable_secret(metadata, file_name(&paths::last_writes(member.as_str())), sealed.0.clone().into())
}

pub fn sealing_key(scope: Scope, key: [u8; 32]) -> Secret {
    immutable_secret(
        owned_by_target(scope, sealing_key_name(&scope.target.uid)),
        file_name(paths::SEALING_KEY),
        key.into(),
    )
}

pub fn identity_secret(scope: Scope, member: &PodName, sealed: &SealedIdentity) -> Secret {
    let metadata = owned_by_target(scope, identity_secret_name(&scope.target.uid, member));
    immutable_secret(metadata, file_name(paths::SEALED_IDENTITY), sealed.0.clone().into())
}

/// A member's certificate, as Kaniop would have written it.
pub fn certificate_secret(target: &Target, member: &PodName, certificate: &Certificate) -> Secret {
    let metadata = ObjectMeta {
        name: Some(kaniop::certificate_secret(member)),
        labels: target.group_of(member).map(|group| kaniop::certificate_labels(group, member)),
        owner_references: Some(vec![OwnerReference { controller: Some(true), ..target.owner_reference() }]),
        ..ObjectMeta::default()
    };
    Secret { immutable: None, ..immutable_secret(metadata, kaniop::CERTIFICATE_KEY, certificate.0.clone().into()) }
}

fn immutable_secret(metadata: ObjectMeta, key: &str, value: Vec<u8>) -> Secret {
    Secret {
        metadata,
        immutable: Some(true),
        data: Some([(key.to_owned(), ByteString(value))].into()),
        ..Secret::default()
    }
}

fn owned_by_target(scope: Scope, name: String) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        labels: Some(scope.labels()),
        owner_references: Some(vec![scope.target.owner_reference()]),
        ..ObjectMeta::default()
    }
}

const OURS: &str = "kanidm-restore.dev/";

pub fn user_labels(settings: &JobSettings, target: &Target) -> BTreeMap<String, String> {
    let mut labels = without_ours(&settings.labels);
    // A StatefulSet would adopt a placeholder that it selects, and its Services would send clients to a Job.
    for selector in target.groups.iter().map(|group| &group.labels) {
        if selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
            labels.retain(|key, _| !selector.contains_key(key));
        }
    }
    labels
}

pub fn user_annotations(settings: &JobSettings) -> BTreeMap<String, String> {
    without_ours(&settings.annotations)
}

fn without_ours(given: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    given.clone().into_iter().filter(|(key, _)| !key.starts_with(OURS)).collect()
}
