//! The volumes through which a container of ours reaches a bucket or another PVC.

use api::{S3Source, protocol::paths};
use k8s_openapi::api::core::v1::{ConfigMapVolumeSource, KeyToPath, SecretVolumeSource, Volume};

/// Where the kubelet puts a pod's API token, unless a container mounts something there.
pub const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Each with its purpose and its folder. They are optional, so that a missing one is named instead of the pod hanging.
pub fn of_bucket(s3: &S3Source) -> Vec<(&'static str, &'static str, Volume)> {
    let credentials = s3.credentials_secret_ref.as_ref().map(|it| secret(&it.name, None, true));
    let key = s3.encryption_key_secret_ref.as_ref();
    let key = key.map(|key| secret(&key.name, item(key.encryption_key(), paths::ENCRYPTION_KEY), true));
    let in_secret = s3.ca_secret_ref.as_ref().map(|ca| secret(&ca.name, item(ca.ca_key(), paths::S3_CA), true));
    let in_map = s3.ca_config_map_ref.as_ref().map(|ca| {
        let items = item(ca.ca_key(), paths::S3_CA);
        let map = ConfigMapVolumeSource { name: ca.name.clone(), items, optional: Some(true), default_mode: None };
        Volume { config_map: Some(map), ..Volume::default() }
    });
    let all = [
        credentials.map(|volume| ("s3", paths::S3_CREDENTIALS, volume)),
        key.map(|volume| ("encryption", folder(paths::ENCRYPTION_KEY), volume)),
        in_secret.or(in_map).map(|volume| ("ca", folder(paths::S3_CA), volume)),
    ];
    all.into_iter().flatten().collect()
}

pub fn secret(name: &str, items: Option<Vec<KeyToPath>>, optional: bool) -> Volume {
    let source =
        SecretVolumeSource { secret_name: Some(name.to_owned()), items, optional: Some(optional), default_mode: None };
    Volume { secret: Some(source), ..Volume::default() }
}

pub fn item(key: &str, path: &str) -> Option<Vec<KeyToPath>> {
    Some(vec![KeyToPath { key: key.to_owned(), path: path.rsplit('/').next().unwrap_or(path).to_owned(), mode: None }])
}

pub fn folder(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(folder, _)| folder)
}
