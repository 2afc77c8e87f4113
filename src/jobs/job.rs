//! A task as a Job: the member's own pod, with the agent in place of kanidmd.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        batch::v1::{Job, JobSpec},
        core::v1::{
            Container, EmptyDirVolumeSource, EnvVar, ExecAction, LocalObjectReference, PodReadinessGate, PodSpec,
            PodTemplateSpec, Probe, ResourceRequirements, Volume, VolumeMount,
        },
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{AgentImage, JobOrder, JobOwner, Scope, inputs, member_pod, scope::token_resources};
use crate::{
    api::{Failure, Reason, keys},
    protocol::{Locking, Task, TaskKind, Work, paths},
    target::Target,
};

pub const AGENT_CONTAINER: &str = "kanidm-restore-agent";
const SCRATCH_VOLUME: &str = "kanidm-restore-scratch";
/// The agent stops at once. This is for an injected sidecar that does not.
const GRACE_SECONDS: i64 = 5;

pub fn job(scope: Scope, order: &JobOrder) -> Result<Job, Failure> {
    job_for(&scope.restore.into(), scope.target, scope.image, order)
}

fn job_for(owner: &JobOwner, target: &Target, image: &AgentImage, order: &JobOrder) -> Result<Job, Failure> {
    let no_group =
        || Failure::new(Reason::TargetReplaced, format!("The StatefulSet of {} is gone.", order.template_of));
    let group = target.group_of(&order.template_of).ok_or_else(no_group)?;
    let workload = group.workload.as_ref().map_err(Failure::clone)?;
    let task = Task {
        restore: owner.id.clone(),
        member: order.member.clone(),
        server: workload.server.clone(),
        work: order.work.clone(),
    };
    let is_seed = matches!(order.work, Work::Seed(_));

    let mut pod = member_pod::imitate(group, workload, order);
    for server in &mut pod.containers {
        *server = agent(server, &task)?;
    }
    // A small request lets a Job in beside its member on a full node. A seed must fit where its member will.
    if !is_seed {
        pod.resources = None;
        pod.containers.iter_mut().chain(pod.init_containers.iter_mut().flatten()).for_each(ask_for_little);
    }
    add_installer(image, &mut pod);
    inputs::mount(&target.uid, order, &mut pod);
    if order.work == Work::Schedule {
        keep_only_placement(&mut pod);
    }
    pod.restart_policy = Some("Never".to_owned());
    pod.termination_grace_period_seconds = Some(GRACE_SECONDS);
    pod.automount_service_account_token = Some(false);
    pod.readiness_gates = is_seed.then(|| vec![PodReadinessGate { condition_type: keys::GATE.to_owned() }]);

    let mut labels = owner.labels(target, Some(&order.member));
    labels.insert(keys::TASK.to_owned(), TaskKind::from(&order.work).to_string());
    labels.extend(owner.dry_run.then(|| (keys::DRY_RUN.to_owned(), "true".to_owned())));
    let annotations = BTreeMap::from([(keys::MEMBER.to_owned(), order.member.to_string())]);

    let template = workload.template.metadata.clone().unwrap_or_default();
    let mut pod_labels = template.labels.filter(|_| is_seed).unwrap_or_default();
    pod_labels.extend(labels.clone());
    let mut pod_annotations = template.annotations.unwrap_or_default();
    pod_annotations.extend(annotations.clone());
    pod_annotations.insert(member_pod::NAME_ANNOTATION.to_owned(), order.template_of.to_string());
    pod_annotations.insert("kubectl.kubernetes.io/default-container".to_owned(), AGENT_CONTAINER.to_owned());

    Ok(Job {
        metadata: ObjectMeta {
            name: Some(order.name.to_string()),
            labels: Some(labels),
            annotations: Some(annotations),
            owner_references: Some(vec![owner.reference()]),
            ..ObjectMeta::default()
        },
        spec: Some(JobSpec {
            // The operator runs a task again, once it has seen the last pod end.
            backoff_limit: Some(0),
            pod_replacement_policy: Some("Failed".to_owned()),
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta {
                    labels: Some(pod_labels),
                    annotations: Some(pod_annotations),
                    ..ObjectMeta::default()
                }),
                spec: Some(pod),
            },
            ..JobSpec::default()
        }),
        status: None,
    })
}

fn command(program: &str, verb: &str) -> Option<Vec<String>> {
    Some([program, "agent", verb].map(str::to_owned).into())
}

fn scratch_mount() -> VolumeMount {
    VolumeMount { name: SCRATCH_VOLUME.to_owned(), mount_path: paths::SCRATCH.to_owned(), ..VolumeMount::default() }
}

fn agent(server: &Container, task: &Task) -> Result<Container, Failure> {
    let task_json =
        serde_json::to_string(task).map_err(|error| Failure::new(Reason::InvalidSpec, error.to_string()))?;
    // Kubernetes would expand `$(NAME)` in a user's file name.
    let task_json = task_json.replace('$', "\\u0024");
    let variable = EnvVar { name: paths::TASK_VARIABLE.to_owned(), value: Some(task_json), value_from: None };
    let arms = match &task.work {
        Work::Swap(swap) => swap.locking == Locking::Online,
        Work::Revert(locking) => *locking == Locking::Online,
        _ => false,
    };
    Ok(Container {
        name: AGENT_CONTAINER.to_owned(),
        image: server.image.clone(),
        image_pull_policy: server.image_pull_policy.clone(),
        command: command(paths::AGENT, "run"),
        working_dir: server.working_dir.clone(),
        env: Some(server.env.iter().flatten().cloned().chain([variable]).collect()),
        env_from: server.env_from.clone(),
        volume_mounts: Some(server.volume_mounts.iter().flatten().cloned().chain([scratch_mount()]).collect()),
        resources: server.resources.clone(),
        security_context: server.security_context.clone(),
        startup_probe: arms.then(armed_probe),
        termination_message_path: Some(paths::REPORT.to_owned()),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        ..Container::default()
    })
}

/// The pod turns ready once the agent waits for the lock. The command blocks until then, so no failure is logged.
fn armed_probe() -> Probe {
    Probe {
        exec: Some(ExecAction { command: command(paths::AGENT, "armed") }),
        period_seconds: Some(1),
        timeout_seconds: Some(30),
        failure_threshold: Some(1000),
        ..Probe::default()
    }
}

/// Limits stay, since restoring needs the memory that serving does.
fn ask_for_little(container: &mut Container) {
    let resources = container.resources.take().unwrap_or_default();
    let mut requests = token_resources();
    requests.retain(|name, _| {
        [&resources.requests, &resources.limits].into_iter().flatten().any(|amounts| amounts.contains_key(name))
    });
    container.resources =
        Some(ResourceRequirements { requests: Some(requests), limits: resources.limits, claims: None });
}

/// Kanidm's image has no shell, so an init container of ours copies the agent in.
fn add_installer(image: &AgentImage, pod: &mut PodSpec) {
    let agent = pod.containers.first().cloned().unwrap_or_default();
    pod.init_containers.get_or_insert_default().push(Container {
        name: "kanidm-restore-install".to_owned(),
        image: Some(image.reference.clone()),
        image_pull_policy: image.pull_policy.clone(),
        command: command(paths::OPERATOR, "install"),
        volume_mounts: Some(vec![scratch_mount()]),
        resources: agent.resources,
        security_context: agent.security_context,
        termination_message_policy: agent.termination_message_policy,
        ..Container::default()
    });
    let scratch = Volume {
        name: SCRATCH_VOLUME.to_owned(),
        empty_dir: Some(EmptyDirVolumeSource::default()),
        ..Volume::default()
    };
    pod.volumes.get_or_insert_default().push(scratch);
    let secrets = pod.image_pull_secrets.get_or_insert_default();
    for name in &image.pull_secrets {
        if secrets.iter().all(|secret| secret.name != *name) {
            secrets.push(LocalObjectReference { name: name.clone() });
        }
    }
}

/// The pod names the member's PVCs, since they tie it to nodes, but mounts none and runs nothing of the user's.
fn keep_only_placement(pod: &mut PodSpec) {
    let installer = pod.init_containers.take().and_then(|mut containers| containers.pop()).unwrap_or_default();
    let command = Some(vec![paths::OPERATOR.to_owned(), "--version".to_owned()]);
    pod.containers = vec![Container { name: AGENT_CONTAINER.to_owned(), command, volume_mounts: None, ..installer }];
    pod.volumes.iter_mut().for_each(|volumes| volumes.retain(|volume| volume.persistent_volume_claim.is_some()));
}
