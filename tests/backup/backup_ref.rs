//! Kaniop's KanidmBackup and its repository, as an S3 source.

use kanidm_restore_operator::target::kaniop_backup::{repository_name, source};
use kube::api::DynamicObject;

use crate::kit::*;

const MANIFEST: &str = "repo/v1/tenants/a/clusters/b/backups/c/manifest.json";

fn object(spec: Value) -> DynamicObject {
    serde_json::from_value(json!({"metadata": {"name": "nightly"}, "spec": spec})).unwrap()
}

fn kanidm_backup() -> DynamicObject {
    object(json!({"backupId": "c", "repositoryRef": {"name": "offsite"}, "manifestKey": MANIFEST}))
}

fn repository_with_identity() -> DynamicObject {
    object(json!({
        "s3": {"bucket": "b", "prefix": "repo"},
        "authentication": {"reader": {"workloadIdentity": {}}},
        "encryption": {"mode": "providerKms", "keyId": "k"},
    }))
}

#[test]
fn the_readers_keys_the_ca_and_the_encryption_key_carry_over() {
    let repository = object(json!({
        "s3": {"bucket": "b", "prefix": "repo", "endpoint": "https://s3.test", "region": "r", "forcePathStyle": true, "caBundleRef": "roots"},
        "authentication": {"writer": {"secretRef": {"name": "write"}}, "reader": {"secretRef": {"name": "read"}}},
        "encryption": {"mode": "clientSide", "keyRef": {"name": "key"}},
    }));
    assert_eq!(repository_name(&kanidm_backup()).unwrap(), "offsite");
    assert_eq!(
        json!(source(&kanidm_backup(), &repository).unwrap()),
        json!({
            "bucket": "b", "path": MANIFEST, "endpoint": "https://s3.test", "region": "r", "forcePathStyle": true,
            "credentialsSecretRef": {"name": "read"}, "caConfigMapRef": {"name": "roots", "key": "ca-bundle.pem"},
            "encryptionKeySecretRef": {"name": "key"},
        })
    );
}

#[test]
fn workload_identity_and_encryption_by_the_provider_need_no_secret() {
    let found = source(&kanidm_backup(), &repository_with_identity()).unwrap();
    assert_eq!(json!(found), json!({"bucket": "b", "path": MANIFEST, "forcePathStyle": false}));
}

#[test]
fn a_backup_that_is_going_or_names_no_manifest_is_refused() {
    let (mut backup, repository) = (kanidm_backup(), repository_with_identity());
    refused(source(&backup, &object(json!({}))), Reason::InvalidSpec, &["KanidmBackupRepository", "s3"]);
    backup.data["spec"]["manifestKey"] = "".into();
    refused(source(&backup, &repository), Reason::InvalidSpec, &["manifestKey"]);
    backup.data["status"] = json!({"phase": "Deleting"});
    refused(source(&backup, &repository), Reason::BackupNotFound, &["deleting", "nightly"]);
    refused(repository_name(&object(Value::Null)), Reason::InvalidSpec, &["source.s3"]);
}

#[test]
fn the_references_may_name_their_keys() {
    let mut repository = repository_with_identity();
    repository.data["spec"]["s3"]["caBundleRef"] = json!({"name": "roots", "key": "all.pem"});
    repository.data["spec"]["encryption"]["keyRef"] = json!({"name": "kek", "key": "current"});
    let found = json!(source(&kanidm_backup(), &repository).unwrap());
    assert_eq!(found["caConfigMapRef"], json!({"name": "roots", "key": "all.pem"}));
    assert_eq!(found["encryptionKeySecretRef"], json!({"name": "kek", "key": "current"}));
    repository.data["spec"]["s3"]["caBundleRef"] = json!({"name": "roots"});
    assert_eq!(source(&kanidm_backup(), &repository).unwrap().ca_config_map_ref.unwrap().ca_key(), "ca-bundle.pem");
}
