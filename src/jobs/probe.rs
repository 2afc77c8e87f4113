//! The pods that only ask a question of the scheduler, the kubelet, the node or a server. None mounts a PVC.

use api::protocol::{Work, paths};
use k8s_openapi::api::core::v1::{Container, PodSpec, Volume, VolumeMount};

use super::{JobOrder, job, member_pod};
use crate::target::Workload;

/// Gives the pod each of the member's other containers, sidecars too, with our program in place of its own.
/// The kubelet then pulls their images, and looks up their ConfigMaps and Secrets.
pub fn add_every_container(pod: &mut PodSpec, workload: &Workload) {
    let member = workload.template.spec.clone().unwrap_or_default();
    let others = member.init_containers.into_iter().flatten().chain(member.containers);
    let command = Some(vec![paths::AGENT.to_owned(), "--version".to_owned()]);
    let idle = |own: Container| Container { command: command.clone(), ..job::surroundings(&own) };
    pod.init_containers = Some(others.filter(|it| it.name != workload.container.name).map(idle).collect());
}

/// Cuts a Job's pod down to what its question needs. The last init container is the installer.
pub fn shape(pod: &mut PodSpec, order: &JobOrder) {
    match order.work {
        Work::Start => {
            pod.init_containers.iter_mut().for_each(|containers| containers.rotate_right(1));
            drop_data_mounts(pod);
        }
        // It still names the member's PVCs, since they tie it to nodes.
        Work::Schedule => keep_only_agent(pod, |volume| volume.persistent_volume_claim.is_some()),
        Work::Selinux | Work::Ask(_) => keep_only_agent(pod, |_| false),
        // Any of the member's PVCs may be the one that cannot be shared.
        Work::Locate if order.claim.is_none() => empty_claims(pod),
        Work::List(_) | Work::Fetch(_) if order.claim.is_none() => {
            empty_claims(pod);
            pod.init_containers.iter_mut().for_each(|containers| *containers = containers.pop().into_iter().collect());
        }
        _ => {}
    }
}

/// All but that of the source.
fn empty_claims(pod: &mut PodSpec) {
    let mut mounts = pod.containers.iter().flat_map(|agent| agent.volume_mounts.iter().flatten());
    let source = mounts.find(|mount| mount.mount_path == paths::SOURCE_CLAIM).map(|mount| &mount.name);
    let is_members = |volume: &&mut Volume| volume.persistent_volume_claim.is_some() && Some(&volume.name) != source;
    for volume in pod.volumes.iter_mut().flatten().filter(is_members) {
        (volume.persistent_volume_claim, volume.empty_dir) = (None, Some(Default::default()));
    }
}

/// What the user's init containers would have put in an `emptyDir` is missing, so those mounts go too.
fn drop_data_mounts(pod: &mut PodSpec) {
    let holds_data = |volume: &&Volume| {
        volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some() || volume.empty_dir.is_some()
    };
    let dropped: Vec<_> = pod.volumes.iter().flatten().filter(holds_data).map(|volume| volume.name.clone()).collect();
    for container in member_pod::containers(pod) {
        let is_kept = |mount: &VolumeMount| mount.mount_path == paths::SCRATCH || !dropped.contains(&mount.name);
        container.volume_mounts.iter_mut().for_each(|mounts| mounts.retain(is_kept));
        container.working_dir = None;
    }
}

fn keep_only_agent(pod: &mut PodSpec, is_kept: fn(&Volume) -> bool) {
    let installer = pod.init_containers.take().and_then(|mut containers| containers.pop()).unwrap_or_default();
    for agent in &mut pod.containers {
        let task = agent.env.take().and_then(|mut variables| variables.pop());
        *agent = Container {
            name: agent.name.clone(),
            command: job::command(paths::OPERATOR, "run"),
            env: Some(task.into_iter().collect()),
            volume_mounts: None,
            ..installer.clone()
        };
    }
    pod.volumes.iter_mut().for_each(|volumes| volumes.retain(is_kept));
}
