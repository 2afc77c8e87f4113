//! A task as a Job: the member's own pod, with the agent in place of kanidmd.

use api::{
    AgentImageRef, Failure, JobSettings, Reason, keys,
    protocol::{Locking, Report, Task, TaskKind, Work, paths},
};
use k8s_openapi::api::{
    batch::v1::{Job, JobSpec},
    core::v1::{Container, EnvVar, ExecAction, PodReadinessGate, PodSpec, PodTemplateSpec, Probe, VolumeMount},
};
use kube::api::ObjectMeta;

use super::{AGENT_CONTAINER, JobOrder, Likeness, Scope, Sizing, inputs, member_pod, probe, resources};

const SCRATCH_VOLUME: &str = "kanidm-restore-scratch";
/// The agent stops at once. This is for an injected sidecar that does not.
const GRACE_SECONDS: i64 = 5;

/// It has yet to go through [`super::add_pull_secrets`].
pub fn job(scope: &Scope, order: &JobOrder, sizing: Sizing) -> Result<Job, Failure> {
    let &Scope { ref owner, target, image, backup_image, settings } = scope;
    let no_group =
        || Failure::new(Reason::TargetReplaced, format!("The StatefulSet of {} is gone.", order.template_of));
    let group = target.group_of(&order.template_of).ok_or_else(no_group)?;
    let workload = group.workload.as_ref().map_err(Failure::clone)?;
    let task = Task {
        restore: owner.id.clone(),
        namespace: owner.namespace.clone(),
        target: target.uid.clone(),
        target_name: target.name.clone(),
        member: order.member.clone(),
        claim: order.claim_id.clone(),
        has_volume: order.claim.is_some(),
        server: workload.server.clone(),
        work: order.work.clone(),
    };
    let likeness = &order.likeness;

    let mut pod = member_pod::imitate(group, workload, order);
    pod.init_containers.get_or_insert_default().retain(|it| !settings.skip_init_containers.contains(&it.name));
    for server in &mut pod.containers {
        *server = agent(server, &task)?;
        server.args = workload.unexpanded_command().map(|words| [vec!["--".to_owned()], words].concat());
    }
    if order.work == Work::Start {
        probe::add_every_container(&mut pod, workload);
    }
    let stand_ins = member_pod::answer_as(&order.template_of, group, workload, &mut pod);
    size(&mut pod, likeness, settings, sizing);
    add_installer(image, &mut pod);
    inputs::mount(&target.uid, order, &mut pod);
    probe::shape(&mut pod, order);
    backup_image.into_iter().for_each(|image| inputs::add_backup_image(&mut pod, image, &order.work));
    if let Some(level) = &likeness.selinux_level {
        member_pod::set_selinux_level(&mut pod, level);
    }
    tell_report_room(&mut pod);
    pod.restart_policy = Some("Never".to_owned());
    pod.termination_grace_period_seconds = Some(GRACE_SECONDS);
    member_pod::withhold_api_token(&mut pod, workload.template.spec.as_ref().filter(|_| order.work != Work::Start));
    pod.readiness_gates = likeness.labels.then(|| vec![PodReadinessGate { condition_type: keys::GATE.to_owned() }]);

    let mut labels = scope.labels(Some(&order.member));
    labels.extend(owner.dry_run.then(|| (keys::DRY_RUN.to_owned(), "true".to_owned())));
    let mut metadata = ObjectMeta {
        name: Some(order.name.to_string()),
        labels: Some(labels),
        annotations: Some([(keys::MEMBER.to_owned(), order.member.to_string())].into()),
        owner_references: Some(vec![owner.reference.clone()]),
        ..ObjectMeta::default()
    };
    scope.mark(&mut metadata, &TaskKind::from(&order.work).to_string());

    let template = workload.template.metadata.clone().unwrap_or_default();
    let mut labels = template.labels.filter(|_| likeness.labels).unwrap_or_default();
    labels.extend(metadata.labels.clone().unwrap_or_default());
    // `spec.jobs.labels` must not hide a seed from network policies and anti-affinity.
    labels.extend(group.labels.clone().into_iter().filter(|_| likeness.labels));
    let mut annotations = template.annotations.unwrap_or_default();
    annotations.extend(metadata.annotations.clone().unwrap_or_default());
    annotations.extend(stand_ins);
    annotations.insert("kubectl.kubernetes.io/default-container".to_owned(), AGENT_CONTAINER.to_owned());
    let of_pod = ObjectMeta { labels: Some(labels), annotations: Some(annotations), ..ObjectMeta::default() };

    let spec = JobSpec {
        // The operator runs a task again, once it has seen the last pod end.
        backoff_limit: Some(0),
        pod_replacement_policy: Some("Failed".to_owned()),
        template: PodTemplateSpec { metadata: Some(of_pod), spec: Some(pod) },
        ..JobSpec::default()
    };
    Ok(Job { metadata, spec: Some(spec), status: None })
}

pub fn command(program: &str, verb: &str) -> Option<Vec<String>> {
    Some([program, "agent", verb].map(str::to_owned).into())
}

fn scratch_mount() -> VolumeMount {
    VolumeMount { name: SCRATCH_VOLUME.to_owned(), mount_path: paths::SCRATCH.to_owned(), ..VolumeMount::default() }
}

/// The container's image and what it is given, with the scratch volume, and nothing that runs or serves.
pub fn surroundings(own: &Container) -> Container {
    Container {
        name: own.name.clone(),
        image: own.image.clone(),
        image_pull_policy: own.image_pull_policy.clone(),
        env: own.env.clone(),
        env_from: own.env_from.clone(),
        volume_mounts: Some(own.volume_mounts.iter().flatten().cloned().chain([scratch_mount()]).collect()),
        resources: own.resources.clone(),
        security_context: own.security_context.clone(),
        ..Container::default()
    }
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
        Work::Replay(_) => true,
        _ => false,
    };
    Ok(Container {
        name: AGENT_CONTAINER.to_owned(),
        command: command(paths::AGENT, "run"),
        working_dir: server.working_dir.clone(),
        env: Some(server.env.iter().flatten().cloned().chain([variable]).collect()),
        startup_probe: arms.then(armed_probe),
        termination_message_path: Some(paths::REPORT.to_owned()),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        ..surroundings(server)
    })
}

/// The pod turns ready once the agent waits for the lock. The command blocks until then, so no failure is logged.
fn armed_probe() -> Probe {
    Probe {
        exec: Some(ExecAction { command: command(paths::AGENT, "armed") }),
        period_seconds: Some(1),
        timeout_seconds: Some(95),
        failure_threshold: Some(1000),
        ..Probe::default()
    }
}

fn size(pod: &mut PodSpec, likeness: &Likeness, settings: &JobSettings, sizing: Sizing) {
    if !likeness.requests && matches!(sizing, Sizing::Least(_)) {
        pod.resources = None;
        member_pod::containers(pod).for_each(resources::ask_for_little);
    }
    pod.containers.iter_mut().for_each(|agent| resources::set(agent, &settings.resources));
    if let Some(bytes) = likeness.memory_limit {
        pod.containers.iter_mut().for_each(|agent| resources::allow_memory(agent, bytes));
    }
    pod.init_containers.iter_mut().flatten().for_each(|users| resources::fill_in(users, &settings.resources));
    if let Sizing::Least(limits) = sizing {
        member_pod::containers(pod).for_each(|container| resources::raise(container, limits));
    }
}

/// Kanidm's image has no shell, so an init container of ours copies the agent in.
fn add_installer(image: &AgentImageRef, pod: &mut PodSpec) {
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
    pod.volumes.get_or_insert_default().push(member_pod::empty_volume(SCRATCH_VOLUME));
}

/// The kubelet keeps less of a termination message the more containers there are, and one more may be injected.
fn tell_report_room(pod: &mut PodSpec) {
    let room = Report::room(member_pod::containers(pod).count() + 1);
    let variable =
        EnvVar { name: paths::REPORT_BYTES_VARIABLE.to_owned(), value: Some(room.to_string()), value_from: None };
    pod.containers.iter_mut().for_each(|agent| agent.env.get_or_insert_default().push(variable.clone()));
}
