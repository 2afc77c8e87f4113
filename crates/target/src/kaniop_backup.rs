//! Reads Kaniop's KanidmBackup and KanidmBackupRepository into the S3 source that they describe.

use api::{Failure, KeyRef, NameRef, Reason, S3Source};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ResourceExt};
use serde::{Deserialize, de::DeserializeOwned};

/// The key of the ConfigMap that `caBundleRef` names, unless it names a key too.
const CA_KEY: &str = "ca-bundle.pem";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Backup {
    repository_ref: NameRef,
    /// From the top of the bucket: it includes the repository's prefix.
    manifest_key: String,
}

#[derive(Deserialize)]
struct Repository {
    s3: Bucket,
    authentication: Authentication,
    encryption: Option<Encryption>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bucket {
    bucket: String,
    region: Option<String>,
    endpoint: Option<String>,
    #[serde(default)]
    force_path_style: bool,
    ca_bundle_ref: Option<CaBundle>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CaBundle {
    Name(String),
    Key(KeyRef),
}

#[derive(Deserialize)]
struct Authentication {
    reader: Reader,
}

/// Without a Secret, it is a workload identity.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reader {
    secret_ref: Option<NameRef>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Encryption {
    key_ref: Option<KeyRef>,
}

pub fn backup_resource() -> ApiResource {
    resource("KanidmBackup", "kanidmbackups")
}

pub fn repository_resource() -> ApiResource {
    resource("KanidmBackupRepository", "kanidmbackuprepositories")
}

/// The KanidmBackupRepository, in the same namespace, that holds this backup.
pub fn repository_name(backup: &DynamicObject) -> Result<String, Failure> {
    Ok(spec::<Backup>(backup, "KanidmBackup")?.repository_ref.name)
}

pub fn source(backup: &DynamicObject, repository: &DynamicObject) -> Result<S3Source, Failure> {
    // Other phases are let through: staging checks the backup itself, and Kaniop may be down.
    let phase = backup.data["status"]["phase"].as_str();
    if backup.metadata.deletion_timestamp.is_some() || matches!(phase, Some("Deleting" | "Deleted")) {
        let message = format!("Kaniop is deleting the KanidmBackup {:?}. Choose another backup.", backup.name_any());
        return Err(Failure::new(Reason::BackupNotFound, message));
    }
    let Backup { manifest_key, .. } = spec(backup, "KanidmBackup")?;
    if !manifest_key.ends_with("/manifest.json") {
        return Err(unusable(backup, "KanidmBackup", "its manifestKey names no manifest.json"));
    }
    let Repository { s3, authentication, encryption } = spec(repository, "KanidmBackupRepository")?;
    Ok(S3Source {
        bucket: s3.bucket,
        path: Some(manifest_key),
        endpoint: s3.endpoint.filter(|endpoint| !endpoint.is_empty()),
        region: s3.region,
        force_path_style: Some(s3.force_path_style),
        credentials_secret_ref: authentication.reader.secret_ref,
        ca_config_map_ref: s3.ca_bundle_ref.map(|bundle| match bundle {
            CaBundle::Name(name) | CaBundle::Key(KeyRef { name, key: None }) => {
                KeyRef { name, key: Some(CA_KEY.into()) }
            }
            CaBundle::Key(reference) => reference,
        }),
        encryption_key_secret_ref: encryption.and_then(|encryption| encryption.key_ref),
        ..S3Source::default()
    })
}

fn resource(kind: &str, plural: &str) -> ApiResource {
    ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk("kaniop.rs", "v1alpha1", kind), plural)
}

fn spec<T: DeserializeOwned>(object: &DynamicObject, kind: &str) -> Result<T, Failure> {
    T::deserialize(&object.data["spec"]).map_err(|error| unusable(object, kind, &error.to_string()))
}

fn unusable(object: &DynamicObject, kind: &str, why: &str) -> Failure {
    let name = object.name_any();
    Failure::new(Reason::InvalidSpec, format!("The {kind} {name:?} cannot be used: {why}. Give source.s3 instead."))
}
