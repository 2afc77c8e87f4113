//! A Job's or a member's pod as a pod, for the API server to judge in a dry run, and what the answer adds to the Job.

use api::{AgentImageRef, PodName};
use k8s_openapi::{
    api::{
        apps::v1::{ReplicaSet, StatefulSet},
        batch::v1::Job,
        core::v1::{LimitRangeItem, LocalObjectReference, Pod},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::ResourceExt;

use super::{AGENT_CONTAINER, JobOrder, member_pod, scope::reference_to};
use crate::{
    quantity,
    target::{Controller, Target},
};

/// The Job has no UID yet.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

/// The pod that the Job controller would make. Policies and webhooks often go by its owner and these labels.
pub fn pod_of(job: &Job) -> Pod {
    let (name, template) = (job.name_any(), job.spec.clone().unwrap_or_default().template);
    let mut pod = Pod { metadata: template.metadata.unwrap_or_default(), spec: template.spec, status: None };
    pod.metadata.generate_name = Some(format!("{name}-"));
    for prefix in ["", "batch.kubernetes.io/"] {
        pod.labels_mut().insert(format!("{prefix}job-name"), name.clone());
        pod.labels_mut().insert(format!("{prefix}controller-uid"), NO_UID.to_owned());
    }
    pod.owner_references_mut().push(OwnerReference { controller: Some(true), ..reference_to::<Job>(&name, NO_UID) });
    pod
}

/// The pod that its controller would make for a member, under a name that is free.
pub fn next_pod_of(target: &Target, member: &PodName) -> Option<Pod> {
    let (group, workload) = member_pod::workload_of(target, member)?;
    let mut spec = workload.template.spec.clone()?;
    member_pod::attach_claims(&mut spec, workload, Some(&workload.data.claim_of(member)), Some(member));
    let mut metadata = workload.template.metadata.clone().unwrap_or_default();
    (metadata.name, metadata.generate_name) = (None, Some(format!("{member}-")));
    metadata.labels = Some(member_pod::labels(member, group, workload));
    let owner = match group.controller {
        Controller::StatefulSet => reference_to::<StatefulSet>(group.name.as_str(), group.uid.as_str()),
        Controller::Deployment => reference_to::<ReplicaSet>(group.name.as_str(), group.uid.as_str()),
    };
    metadata.owner_references = Some(vec![OwnerReference { controller: Some(true), ..owner }]);
    Some(Pod { metadata, spec: Some(spec), status: None })
}

/// A Job's pod under the member's service account, if the Job uses another and so would lose the member's pull Secrets.
pub fn pod_under_members_account(job: &Job, target: &Target, order: &JobOrder) -> Option<Pod> {
    let member = member_pod::workload_of(target, &order.template_of)?.1.template.spec.as_ref()?;
    let mut pod = pod_of(job);
    let spec = pod.spec.as_mut().filter(|spec| spec.service_account_name != member.service_account_name)?;
    spec.service_account_name.clone_from(&member.service_account_name);
    Some(pod)
}

/// A pod that names a pull Secret no longer gets its service account's, so those of the `admitted` pods are named too.
pub fn add_pull_secrets(job: &mut Job, admitted: Vec<Pod>, image: &AgentImageRef) {
    let Some(pod) = job.spec.as_mut().and_then(|spec| spec.template.spec.as_mut()) else { return };
    if image.pull_secrets.is_empty() && admitted.len() < 2 {
        return;
    }
    let given = admitted.into_iter().filter_map(|pod| pod.spec?.image_pull_secrets).flatten();
    let ours = image.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    let secrets = pod.image_pull_secrets.get_or_insert_default();
    for secret in given.chain(ours) {
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
}

/// The agent's, in bytes.
pub fn memory_limit(pod: &Pod) -> Option<u64> {
    let agent = pod.spec.as_ref()?.containers.iter().find(|container| container.name == AGENT_CONTAINER)?;
    agent.resources.as_ref()?.limits.as_ref()?.get("memory").map(quantity::whole)
}

/// Fills in amounts as the API server does, for a pod that it did not answer with.
pub fn apply_defaults(pod: &mut Pod, items: &[LimitRangeItem]) {
    let items = || items.iter().filter(|item| item.type_ == "Container");
    for container in pod.spec.iter_mut().flat_map(member_pod::containers) {
        let resources = container.resources.get_or_insert_default();
        let (requests, limits) = (resources.requests.get_or_insert_default(), resources.limits.get_or_insert_default());
        for (name, amount) in limits.iter().chain(items().flat_map(|item| item.default_request.iter().flatten())) {
            requests.entry(name.clone()).or_insert(amount.clone());
        }
        for (name, amount) in items().flat_map(|item| item.default.iter().flatten()) {
            limits.entry(name.clone()).or_insert(amount.clone());
        }
    }
}
