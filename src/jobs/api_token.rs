//! The user's init containers keep the member's API token. Our containers get none.

use k8s_openapi::api::core::v1::{EmptyDirVolumeSource, PodSpec, Volume, VolumeMount};

const FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const COVER: &str = "kanidm-restore-no-token";

/// The last init container is ours. `member` is the spec of the member's pod.
pub fn withhold(pod: &mut PodSpec, member: Option<&PodSpec>) {
    let init_containers = pod.init_containers.get_or_insert_default();
    // A token of the S3 source's account is not what the member's pod has.
    let same_account = member.is_some_and(|member| member.service_account_name == pod.service_account_name);
    let is_needed = init_containers.len() > 1 && same_account && pod.automount_service_account_token != Some(false);
    // Kubernetes decides as it does for the member, but passes over a container that mounts something in that folder.
    let cover = VolumeMount {
        name: COVER.to_owned(),
        mount_path: FOLDER.to_owned(),
        read_only: Some(true),
        ..VolumeMount::default()
    };
    for ours in pod.containers.iter_mut().chain(init_containers.last_mut()) {
        let mounts = ours.volume_mounts.get_or_insert_default();
        mounts.retain(|mount| mount.mount_path.trim_end_matches('/') != FOLDER);
        mounts.extend(is_needed.then(|| cover.clone()));
    }
    if is_needed {
        let empty =
            Volume { name: COVER.to_owned(), empty_dir: Some(EmptyDirVolumeSource::default()), ..Volume::default() };
        pod.volumes.get_or_insert_default().push(empty);
    } else {
        pod.automount_service_account_token = Some(false);
    }
}
