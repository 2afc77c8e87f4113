//! Mounts what a task uses besides its member's volume. Only the agent's container sees it.

use api::{
    ClaimName, Destination, S3Source, Uid, keys,
    protocol::{AgeKeys, Origin, Supply, Work, paths},
};
use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, DownwardAPIVolumeSource, ObjectFieldSelector, PodSpec, Volume, VolumeMount,
};
use target::mounts::{self, folder, item, secret};

use super::{HoldSecret, JobOrder, member_pod::claim_volume};

pub fn mount(target: &Uid, order: &JobOrder, pod: &mut PodSpec) {
    let mut add_secret = |purpose: &str, which: HoldSecret| {
        let is_optional = matches!(which, HoldSecret::LastWrites(_));
        add(pod, purpose, folder(&which.path()), secret(&which.name(target), None, is_optional));
    };
    match &order.work {
        Work::Stage(stage) => mount_origin(&stage.origin, stage.age_keys.as_ref(), pod),
        Work::History(history) => mount_origin(&history.origin, history.age_keys.as_ref(), pod),
        Work::Swap(swap) if swap.stands_by => add(pod, "standby", folder(paths::RELEASED), released()),
        Work::Swap(swap) if !swap.last_writes.is_empty() => {
            add_secret("sealing", HoldSecret::SealingKey);
            for (number, secondary) in swap.last_writes.iter().enumerate() {
                add_secret(&format!("writes-{number}"), HoldSecret::LastWrites(secondary));
            }
        }
        Work::Fetch(fetch) => mount_origin(&fetch.origin, None, pod),
        Work::Backup(backup) => match &backup.destination {
            Destination::S3(s3) => mount_s3(s3, pod),
            Destination::PersistentVolumeClaim(to) => mount_claim(&to.claim_name, paths::DESTINATION_CLAIM, false, pod),
            Destination::Local(_) | Destination::Download(_) => {}
        },
        Work::List(origin) => mount_origin(origin, None, pod),
        Work::Survey(survey) if survey.seal || survey.hand_over => add_secret("sealing", HoldSecret::SealingKey),
        Work::Supply(Supply::Copies) => add_secret("sealing", HoldSecret::SealingKey),
        Work::Seed(_) | Work::Pull(_) => {
            add_secret("sealing", HoldSecret::SealingKey);
            add_secret("identity", HoldSecret::Identity(&order.member));
        }
        Work::Survey(_)
        | Work::Swap(_)
        | Work::Review(_)
        | Work::Revert(_)
        | Work::Discard
        | Work::Clear(_)
        | Work::Schedule
        | Work::Start
        | Work::Locate
        | Work::Ask(_)
        | Work::Supply(Supply::Trial)
        | Work::Follow(_)
        | Work::Replay(_)
        | Work::Selinux => {}
    }
}

/// The kubelet rewrites it as soon as the pod is annotated.
fn released() -> Volume {
    let field_path = format!("metadata.annotations['{}']", keys::RELEASED);
    let field_ref = Some(ObjectFieldSelector { field_path, api_version: None });
    let file = DownwardAPIVolumeFile { path: file_name(paths::RELEASED).to_owned(), field_ref, ..Default::default() };
    let source = DownwardAPIVolumeSource { items: Some(vec![file]), default_mode: None };
    Volume { downward_api: Some(source), ..Volume::default() }
}

pub fn file_name(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(_, name)| name)
}

fn mount_origin(origin: &Origin, keys: Option<&AgeKeys>, pod: &mut PodSpec) {
    match origin {
        Origin::Local(_) | Origin::Previous(_) | Origin::Upload(_) => {}
        Origin::S3(s3) => mount_s3(s3, pod),
        Origin::Claim(source) => mount_claim(&source.claim_name, paths::SOURCE_CLAIM, true, pod),
    }
    if let Some(AgeKeys::Secret(key)) = keys {
        let volume = secret(&key.name, item(key.identity_key(), paths::AGE_IDENTITY), true);
        add(pod, "age", folder(paths::AGE_IDENTITY), volume);
    }
}

fn mount_claim(claim: &ClaimName, path: &str, read_only: bool, pod: &mut PodSpec) {
    let volumes = pod.volumes.get_or_insert_default();
    let is_same =
        |volume: &&Volume| volume.persistent_volume_claim.as_ref().is_some_and(|it| it.claim_name == claim.as_str());
    // The kubelet cannot mount one PVC as two volumes.
    let name = volumes.iter().find(is_same).map(|volume| volume.name.clone()).unwrap_or_else(|| {
        let name = format!("kanidm-restore-{}", file_name(path));
        volumes.push(claim_volume(&name, claim.to_string(), Some(read_only)));
        name
    });
    add_mount(pod, volume_mount(&name, path, read_only));
}

fn mount_s3(s3: &S3Source, pod: &mut PodSpec) {
    mounts::of_bucket(s3).into_iter().for_each(|(purpose, path, volume)| add(pod, purpose, path, volume));
    if s3.service_account_name.is_some() {
        (pod.service_account_name, pod.service_account) = (s3.service_account_name.clone(), None);
    }
}

fn add(pod: &mut PodSpec, purpose: &str, path: &str, source: Volume) {
    let name = format!("kanidm-restore-{purpose}");
    add_mount(pod, volume_mount(&name, path, true));
    pod.volumes.get_or_insert_default().push(Volume { name, ..source });
}

pub fn volume_mount(name: &str, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount { name: name.into(), mount_path: path.into(), read_only: Some(read_only), ..VolumeMount::default() }
}

fn add_mount(pod: &mut PodSpec, mount: VolumeMount) {
    pod.containers.iter_mut().for_each(|agent| agent.volume_mounts.get_or_insert_default().push(mount.clone()));
}

pub const BACKUP_IMAGE_CONTAINER: &str = "kanidm-restore-backup-image";

/// It is the agent's container with another image, and runs just before it.
pub fn add_backup_image(pod: &mut PodSpec, image: &str, work: &Work) {
    let arguments: &[_] = match work {
        Work::Stage(stage) if !matches!(stage.origin, Origin::Previous(_)) => &["agent", "prepare"],
        // Only to see that the image can be had.
        Work::Start => &["--version"],
        _ => return,
    };
    let Some(agent) = pod.containers.first().cloned() else { return };
    pod.init_containers.get_or_insert_default().push(Container {
        name: BACKUP_IMAGE_CONTAINER.to_owned(),
        image: Some(image.to_owned()),
        command: Some([paths::AGENT].iter().chain(arguments).map(|word| (*word).to_owned()).collect()),
        args: agent.args.filter(|_| *work != Work::Start),
        ..agent
    });
}
