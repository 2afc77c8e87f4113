//! Mounts what a task uses besides its member's volume. Only the agent's container sees it.

use api::{
    ClaimName, Destination, S3Source, Uid, keys,
    protocol::{AgeKeys, Origin, Supply, Work, paths},
};
use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, DownwardAPIVolumeSource, ObjectFieldSelector, PersistentVolumeClaimVolumeSource,
    PodSpec, Volume, VolumeMount,
};
use target::mounts::{self, folder, item, secret};

use super::{JobOrder, identity_secret_name, last_writes_secret_name, scope::file_name, sealing_key_name};

pub fn mount(target: &Uid, order: &JobOrder, pod: &mut PodSpec) {
    let sealing_key = || secret(&sealing_key_name(target), None, false);
    match &order.work {
        Work::Stage(stage) => {
            mount_origin(&stage.origin, pod);
            mount_age_keys(stage.age_keys.as_ref(), pod);
        }
        Work::History(history) => {
            mount_origin(&history.origin, pod);
            mount_age_keys(history.age_keys.as_ref(), pod);
        }
        Work::Swap(swap) if swap.stands_by => add(pod, "standby", folder(paths::RELEASED), released()),
        Work::Swap(swap) if !swap.last_writes.is_empty() => {
            add(pod, "sealing", folder(paths::SEALING_KEY), sealing_key());
            for (number, secondary) in swap.last_writes.iter().enumerate() {
                let (writes, path) =
                    (last_writes_secret_name(target, secondary), paths::last_writes(secondary.as_str()));
                add(pod, &format!("writes-{number}"), folder(&path), secret(&writes, None, true));
            }
        }
        Work::Fetch(fetch) => mount_origin(&fetch.origin, pod),
        Work::Backup(backup) => match &backup.destination {
            Destination::S3(s3) => mount_s3(s3, pod),
            Destination::PersistentVolumeClaim(to) => mount_claim(&to.claim_name, paths::DESTINATION_CLAIM, false, pod),
            Destination::Local(_) | Destination::Download(_) => {}
        },
        Work::List(origin) => mount_origin(origin, pod),
        Work::Survey(survey) if survey.seal || survey.hand_over => {
            add(pod, "sealing", folder(paths::SEALING_KEY), sealing_key())
        }
        Work::Supply(Supply::Copies) => add(pod, "sealing", folder(paths::SEALING_KEY), sealing_key()),
        Work::Seed(_) | Work::Pull(_) => {
            add(pod, "sealing", folder(paths::SEALING_KEY), sealing_key());
            let identity = secret(&identity_secret_name(target, &order.member), None, false);
            add(pod, "identity", folder(paths::SEALED_IDENTITY), identity);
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

fn mount_age_keys(keys: Option<&AgeKeys>, pod: &mut PodSpec) {
    let Some(AgeKeys::Secret(key)) = keys else { return };
    let volume = secret(&key.name, item(key.identity_key(), paths::AGE_IDENTITY), true);
    add(pod, "age", folder(paths::AGE_IDENTITY), volume);
}

/// The kubelet rewrites it as soon as the pod is annotated.
fn released() -> Volume {
    let field =
        ObjectFieldSelector { field_path: format!("metadata.annotations['{}']", keys::RELEASED), api_version: None };
    let file = DownwardAPIVolumeFile {
        path: file_name(paths::RELEASED).to_owned(),
        field_ref: Some(field),
        ..Default::default()
    };
    Volume {
        downward_api: Some(DownwardAPIVolumeSource { items: Some(vec![file]), default_mode: None }),
        ..Volume::default()
    }
}

fn mount_origin(origin: &Origin, pod: &mut PodSpec) {
    match origin {
        Origin::Local(_) | Origin::Previous(_) | Origin::Upload(_) => {}
        Origin::S3(s3) => mount_s3(s3, pod),
        Origin::Claim(source) => mount_claim(&source.claim_name, paths::SOURCE_CLAIM, true, pod),
    }
}

fn mount_claim(claim: &ClaimName, path: &str, read_only: bool, pod: &mut PodSpec) {
    let volumes = pod.volumes.get_or_insert_default();
    let is_same =
        |volume: &&Volume| volume.persistent_volume_claim.as_ref().is_some_and(|it| it.claim_name == claim.as_str());
    // The kubelet cannot mount one PVC as two volumes.
    let name = volumes.iter().find(is_same).map(|volume| volume.name.clone()).unwrap_or_else(|| {
        let name = format!("kanidm-restore-{}", file_name(path));
        let source = PersistentVolumeClaimVolumeSource { claim_name: claim.to_string(), read_only: Some(read_only) };
        volumes.push(Volume { name: name.clone(), persistent_volume_claim: Some(source), ..Volume::default() });
        name
    });
    add_mount(pod, name, path, read_only);
}

fn mount_s3(s3: &S3Source, pod: &mut PodSpec) {
    mounts::of_bucket(s3).into_iter().for_each(|(purpose, path, volume)| add(pod, purpose, path, volume));
    if s3.service_account_name.is_some() {
        (pod.service_account_name, pod.service_account) = (s3.service_account_name.clone(), None);
    }
}

fn add(pod: &mut PodSpec, purpose: &str, path: &str, source: Volume) {
    let name = format!("kanidm-restore-{purpose}");
    pod.volumes.get_or_insert_default().push(Volume { name: name.clone(), ..source });
    add_mount(pod, name, path, true);
}

fn add_mount(pod: &mut PodSpec, name: String, path: &str, read_only: bool) {
    let mount = VolumeMount { name, mount_path: path.to_owned(), read_only: Some(read_only), ..VolumeMount::default() };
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
