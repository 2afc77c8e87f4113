//! Pods and Jobs, read into what the planner needs.

use std::collections::BTreeMap;

use api::{
    Uid, keys, label_value,
    protocol::{Report, journal},
};
use k8s_openapi::api::{batch::v1 as batch, core::v1 as core};
use kube::{
    Api,
    api::{LogParams, ObjectMeta},
};
use tracing::warn;

use super::{
    cache::{Cache, Wake, all},
    slim_pod::SlimPod,
};
use crate::{
    jobs::{AGENT_CONTAINER, FENCE},
    operator::request::{Namespace, send},
    plan::world::{Assignment, ContainerState, Job, Owner, Pod, Purpose, Termination},
    target::{annotation, created_at, deployment_of, label, uid_of},
};

/// Nothing for a pod that cannot matter to a restore of `target`. Members and their PVCs have its name in theirs.
pub fn pod(pod: SlimPod, target: &str) -> Option<Pod> {
    let SlimPod { metadata, spec, status } = pod;
    let (name, selinux_level) = (metadata.name.as_deref()?, spec.selinux_level());
    let claims = spec.volumes.into_iter().filter_map(|volume| volume.persistent_volume_claim);
    let claims: Vec<_> =
        claims.filter(|claim| claim.claim_name.contains(target)).map(|claim| claim.claim_name.into()).collect();
    let purpose = purpose(&metadata, target);
    let may_be_member =
        name.starts_with(target) && name.rsplit('-').next().is_some_and(|ordinal| ordinal.parse::<u32>().is_ok());
    let deployment = deployment_of(&metadata).filter(|name| *name == target).map(Into::into);
    if purpose == Purpose::Other && claims.is_empty() && !may_be_member && deployment.is_none() {
        return None;
    }

    let is_job = matches!(purpose, Purpose::Job(..));
    let containers = status.container_statuses.iter().flatten();
    let containers: Vec<_> = containers
        .filter(|it| if is_job { it.name == AGENT_CONTAINER } else { it.name != journal::CONTAINER })
        .collect();
    let ready = condition(&status, "Ready", "True");
    let grace_seconds = metadata.deletion_grace_period_seconds.and_then(|it| it.try_into().ok()).unwrap_or(0);
    let restarts = || containers.iter().map(|it| (&it.name, it.restart_count.try_into().unwrap_or(0)));
    Some(Pod {
        name: name.into(),
        uid: uid_of(&metadata),
        owner: owner(&metadata),
        deployment,
        node: spec.node_name.filter(|node| !node.is_empty()).map(Into::into),
        address: status.pod_ip.as_deref().and_then(|address| address.parse().ok()),
        phase: status.phase.as_deref().and_then(|phase| phase.parse().ok()).unwrap_or_default(),
        ready: if is_job { containers.iter().any(|agent| agent.ready) } else { ready.is_some() },
        ready_since: ready.and_then(|ready| ready.last_transition_time.as_ref()).map(|time| time.0),
        created: created_at(&metadata),
        termination: metadata.deletion_timestamp.as_ref().map(|due| Termination { due: due.0, grace_seconds }),
        container: container_state(&containers, is_job),
        restarts: restarts().map(|(_, count)| count).max().unwrap_or(0),
        container_restarts: restarts().map(|(name, count)| (name.clone(), count)).collect(),
        trouble: trouble(&status),
        finalizers: metadata.finalizers.clone().unwrap_or_default(),
        purpose,
        claims,
        selinux_level,
    })
}

fn condition<'a>(status: &'a core::PodStatus, kind: &str, value: &str) -> Option<&'a core::PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind && condition.status == value)
}

pub fn job(job: batch::Job) -> Option<Job> {
    let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    Some(Job {
        name: job.metadata.name.as_deref()?.into(),
        uid: uid_of(&job.metadata),
        assignment: assignment(&job.metadata)?,
        created: created_at(&job.metadata),
        terminating: job.metadata.deletion_timestamp.is_some(),
        finished: conditions.any(|it| ["Complete", "Failed"].contains(&it.type_.as_str()) && it.status == "True"),
    })
}

/// The controlling owner, or else the first.
pub fn owner(metadata: &ObjectMeta) -> Option<Owner> {
    let owners = metadata.owner_references.as_deref()?;
    let owner = owners.iter().find(|owner| owner.controller == Some(true)).or(owners.first())?;
    Some(Owner { kind: owner.kind.clone(), name: owner.name.clone(), uid: owner.uid.as_str().into() })
}

fn purpose(metadata: &ObjectMeta, target: &str) -> Purpose {
    if label(metadata, keys::TARGET) != Some(&label_value(target)) {
        return Purpose::Other;
    }
    match label(metadata, "batch.kubernetes.io/job-name").zip(assignment(metadata)) {
        Some((job, assignment)) => Purpose::Job(job.into(), assignment),
        None if label(metadata, keys::TASK) == Some(FENCE) => Purpose::Placeholder,
        None => Purpose::Other,
    }
}

fn assignment(metadata: &ObjectMeta) -> Option<Assignment> {
    Some(Assignment {
        restore: label(metadata, keys::RESTORE_UID)?.into(),
        task: label(metadata, keys::TASK)?.parse().ok()?,
        member: annotation(metadata, keys::MEMBER)?.into(),
        dry_run: label(metadata, keys::DRY_RUN).is_some(),
    })
}

/// A member counts as running since its oldest container started, which can only make its server seem older.
fn container_state(containers: &[&core::ContainerStatus], is_job: bool) -> ContainerState {
    let states = || containers.iter().filter_map(|container| container.state.as_ref());
    if let Some(ended) = states().find_map(|state| state.terminated.as_ref()).filter(|_| is_job) {
        let message = ended.message.clone().unwrap_or_default();
        return ContainerState::Ended { exit_code: ended.exit_code, message };
    }
    let started: Option<Vec<_>> = states().map(|state| Some(state.running.as_ref()?.started_at.as_ref()?.0)).collect();
    let since = started.and_then(|times| times.into_iter().min());
    since.map_or(ContainerState::Waiting, |since| ContainerState::Running { since })
}

/// Never quotes a termination message: a user's container may have put anything there.
fn trouble(status: &core::PodStatus) -> Option<String> {
    let explained = |reason: &str, message: &Option<String>| {
        message.as_ref().map_or(reason.to_owned(), |message| format!("{reason}: {message}"))
    };
    let of_container = |container: &core::ContainerStatus| {
        let state = container.state.as_ref()?;
        let waiting = state.waiting.as_ref().and_then(|waiting| Some((waiting.reason.as_deref()?, &waiting.message)));
        let last =
            container.last_state.as_ref().and_then(|state| state.terminated.as_ref()).filter(|_| !container.ready);
        let why = match (state.terminated.as_ref().or(last).filter(|ended| ended.exit_code != 0), waiting) {
            (Some(ended), _) => {
                format!("exited with code {} ({})", ended.exit_code, ended.reason.as_deref().unwrap_or("Error"))
            }
            (None, None | Some(("ContainerCreating" | "PodInitializing", _))) => return None,
            (None, Some((reason, message))) => explained(reason, message),
        };
        Some(format!("container {}: {why}", container.name))
    };
    let unscheduled = condition(status, "PodScheduled", "False");
    let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    (status.reason.as_deref().map(|reason| explained(reason, &status.message)))
        .or_else(|| unscheduled.map(|it| explained(it.reason.as_deref().unwrap_or("Unschedulable"), &it.message)))
        .or_else(|| containers.find_map(of_container))
}

/// How the kubelet says that an object or a key is missing, or that a volume is on another node. Other failures
/// to mount often pass.
const LASTING: [&str; 3] = ["\" not found", "references non-existent", "NodeAffinity"];

/// A pod that cannot mount a volume says nothing in its status. Only the kubelet's events do.
pub struct FailedMounts(Cache<(Uid, String)>);

impl FailedMounts {
    /// Nothing, without the right to watch events.
    pub async fn start(namespace: &Namespace, wake: &Wake) -> Option<Self> {
        let keep = |event: core::Event| {
            let message = event.message.filter(|message| LASTING.iter().any(|words| message.contains(words)))?;
            Some((event.involved_object.uid?.into(), message))
        };
        let cache = Cache::start(namespace.all(), all().fields("reason=FailedMount"), wake, keep);
        cache.ready().await.ok().map(|()| Self(cache))
    }

    pub fn explain(&self, pods: &mut [Pod]) {
        // A pod gets its address once its volumes are mounted.
        let is_mounting = |pod: &Pod| pod.address.is_none() && pod.container == ContainerState::Waiting;
        for (uid, message) in self.0.items() {
            if let Some(pod) = pods.iter_mut().find(|pod| pod.uid == uid && is_mounting(pod)) {
                pod.trouble.get_or_insert(message);
            }
        }
    }
}

/// By pod. Each log is asked for once: the shortened report stands in for one that cannot be had.
#[derive(Default)]
pub struct Reports(BTreeMap<Uid, Option<String>>);

impl Reports {
    pub async fn complete(&mut self, api: &Api<core::Pod>, pods: &mut [Pod]) {
        self.0.retain(|uid, _| pods.iter().any(|pod| pod.uid == *uid));
        let params = LogParams { container: Some(AGENT_CONTAINER.to_owned()), ..LogParams::default() };
        for pod in pods {
            let ContainerState::Ended { message, .. } = &mut pod.container else { continue };
            if Report::is_partial(message) && !self.0.contains_key(&pod.uid) {
                let log = send(api.logs(pod.name.as_str(), &params)).await;
                let log = log.inspect_err(|error| warn!(%error, pod = %pod.name, "cannot read a Job's log")).ok();
                self.0.insert(pod.uid.clone(), log.and_then(|log| Report::message_in_log(message, &log)));
            }
            if let Some(Some(whole)) = self.0.get(&pod.uid) {
                message.clone_from(whole);
            }
        }
    }
}
