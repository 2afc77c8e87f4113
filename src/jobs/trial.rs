//! A Job's pod as a pod, for the API server to judge in a dry run, and what the answer adds to the Job.

use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{LocalObjectReference, Pod},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{Resource, ResourceExt};

use super::{AgentImage, JobOrder};
use crate::target::Target;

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
    pod.owner_references_mut().push(OwnerReference {
        api_version: Job::api_version(&()).into_owned(),
        kind: Job::kind(&()).into_owned(),
        name,
        uid: NO_UID.to_owned(),
        controller: Some(true),
        block_owner_deletion: None,
    });
    pod
}

/// The same under the member's service account, if the Job uses another and so would lose the member's pull Secrets.
pub fn pod_under_members_account(job: &Job, target: &Target, order: &JobOrder) -> Option<Pod> {
    let member = target.group_of(&order.template_of)?.workload.as_ref().ok()?.template.spec.as_ref()?;
    let mut pod = pod_of(job);
    let spec = pod.spec.as_mut().filter(|spec| spec.service_account_name != member.service_account_name)?;
    spec.service_account_name.clone_from(&member.service_account_name);
    Some(pod)
}

/// A pod that names a pull Secret no longer gets its service account's, so those of the `admitted` pods are named too.
pub fn add_pull_secrets(job: &mut Job, admitted: Vec<Pod>, image: &AgentImage) {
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
