//! Restores from an S3 server, into a Kanidm that shares nothing but its domain with the one that was backed up.

use std::fs;

use api::digest;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::Value;

use crate::{
    harness::*,
    storage::{
        minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY, unused_address},
        repository::{KEY, Upload},
    },
    support::{client::ADMIN, server::recovered_password},
};

const CHUNK_BYTES: usize = 4096;

/// What is left of a Kanidm whose namespace is gone.
struct Remains {
    password: String,
    /// With [`A`], then with [`B`] too, then with [`C`] too.
    backups: [Vec<u8>; 3],
}

fn lose_a_cluster() -> Remains {
    let mut site = Setup::members(0).without_operator().start();
    site.scale(1);
    site.password = recovered_password(&site.kanidmd(0, &["scripting", "recover-account", ADMIN]));
    let backups = [A, B, C].map(|person| {
        site.add_person(0, person);
        fs::read(site.back_up(person)).expect("the backup")
    });
    Remains { password: site.password.clone(), backups }
}

impl Site {
    pub fn add_secret(&self, name: &str, data: Value) {
        self.all::<Secret>().create(json!({"metadata": {"name": name}, "stringData": data}));
    }

    /// Starts an S3 server, and gives this namespace what it takes to read from it.
    pub fn add_storage(&self) -> Minio {
        let minio = Minio::with_private_ca(GATEWAY);
        self.give_access(&minio);
        minio
    }

    pub fn give_access(&self, minio: &Minio) {
        self.add_secret("s3-keys", json!({"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}));
        self.add_secret("repo-key", json!({"encryption-key": String::from_utf8_lossy(KEY)}));
        self.add_secret("s3-ca", json!({"ca.crt": minio.ca()}));
        self.all::<ConfigMap>().create(json!({"metadata": {"name": "s3-ca"}, "data": {"ca-bundle.pem": minio.ca()}}));
    }

    pub fn apply(&self, object: Value) {
        self.try_manifest(&["apply", "--server-side"], object).success();
    }

    /// Creates one of Kaniop's objects, under a definition that accepts any fields.
    fn add_kaniop_object(&self, kind: &str, plural: &str, name: &str, spec: Value) {
        let definition = format!("{plural}.kaniop.rs");
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        self.apply(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": definition},
            "spec": {
                "group": "kaniop.rs", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
            },
        }));
        let established = ["wait", "--for=condition=Established", "crd", &definition];
        wait_until("the definition to be established", || self.try_kubectl(&established).code == Some(0));
        self.apply(json!({"apiVersion": "kaniop.rs/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}));
    }
}

fn from_s3(minio: &Minio, path: &str, patch: Value) -> Value {
    let mut s3 = json!({
        "bucket": BUCKET, "path": path, "endpoint": minio.endpoint, "caSecretRef": {"name": "s3-ca"},
        "credentialsSecretRef": {"name": "s3-keys"}, "encryptionKeySecretRef": {"name": "repo-key"},
    });
    s3.as_object_mut().expect("fields").extend(patch.as_object().expect("fields").clone());
    json!({"source": {"s3": s3}})
}

fn encrypted(id: &str, created_at: &str, backup: &[u8]) -> Upload {
    assert!(backup.len() > 2 * CHUNK_BYTES);
    Upload::new("repo", id, created_at, backup).encrypted(CHUNK_BYTES)
}

#[test]
fn a_new_deployment_is_restored_from_a_file_a_repository_and_a_backup_ref() {
    let Remains { password, backups: [first, second, third] } = lose_a_cluster();
    let mut site = Setup::members(2).start();
    site.password = password;
    let minio = site.add_storage();
    minio.put("plain/idm backup.gz", first.clone());
    let newest = encrypted("newest", "2026-03-03T00:00:00Z", &third).put(&minio);
    let older = encrypted("older", "2026-03-02T00:00:00Z", &second).put(&minio);

    let status = site.restore("file", from_s3(&minio, "plain/idm backup.gz", json!({}))).completed();
    assert_eq!(status.backup.expect("the backup").sha256, Some(digest(first)));
    assert_eq!(status.changes.expect("the changes").accounts.revived.names, [A]);
    site.assert_whole(&[A]);

    let status = site.restore("repository", from_s3(&minio, "repo", json!({}))).completed();
    assert_eq!(status.backup.expect("the backup").name, newest);
    site.assert_whole(&[A, B, C]);

    let repository = json!({
        "s3": {"bucket": BUCKET, "prefix": "repo", "endpoint": minio.endpoint, "forcePathStyle": true, "caBundleRef": "s3-ca"},
        "authentication": {"reader": {"secretRef": {"name": "s3-keys"}}},
        "encryption": {"mode": "clientSide", "keyRef": {"name": "repo-key"}},
    });
    let by_reference = || json!({"source": {"backupRef": {"name": "nightly"}}});
    let refusal = |name: &str| site.restore(name, by_reference()).failed(Reason::BackupNotFound).message;
    assert_mentions(&refusal("no-backup"), &["nightly"]);
    let backup = json!({"backupId": "older", "repositoryRef": {"name": "offsite"}, "manifestKey": older});
    site.add_kaniop_object("KanidmBackup", "kanidmbackups", "nightly", backup);
    assert_mentions(&refusal("no-repository"), &["offsite"]);
    site.add_kaniop_object("KanidmBackupRepository", "kanidmbackuprepositories", "offsite", repository);
    let mistyped = site.restore("mistyped", json!({"source": {"backupRef": {"name": "nighty"}}}));
    assert_mentions(&follow_advice(&mistyped.failed(Reason::BackupNotFound).message), &["nightly"]);
    site.restore("reference", by_reference()).completed();
    site.assert_whole(&[A, B]);

    let copies = site.files_of_restores();
    assert!(copies.iter().all(|path| !path.contains("/backup.")), "a plaintext copy is among {copies:?}");
}

#[test]
fn each_way_that_s3_can_fail_is_named_and_touches_nothing() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let minio = site.add_storage();
    let backup = fs::read(site.volume(0).join(BACKUP)).expect("the backup");
    let good = encrypted("good", "2026-03-01T00:00:00Z", &backup).put(&minio);
    let mut bad = encrypted("bad", "2026-03-01T00:00:00Z", &backup);
    bad.manifest["payload"]["sha256"] = digest("other").into();
    let bad = bad.put(&minio);
    let (other_key, closed) = ("x".repeat(32), format!("https://{}", unused_address(GATEWAY)));
    site.add_secret("other-key", json!({"encryption-key": other_key}));
    site.add_secret("other-keys", json!({"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": other_key}));
    let secret = |field: &str, name: &str| json!({field: {"name": name}});
    let before = (site.incarnations(), site.claim_uids());

    let cases = [
        ("wrong-key", &good, secret("encryptionKeySecretRef", "other-key"), Reason::WrongEncryptionKey, "fingerprint"),
        ("bad-checksum", &bad, json!({}), Reason::ChecksumMismatch, "manifest"),
        ("denied", &good, secret("credentialsSecretRef", "other-keys"), Reason::AccessDenied, "other-keys"),
        ("no-secret", &good, secret("credentialsSecretRef", "absent"), Reason::AccessDenied, "absent"),
        ("unreachable", &good, json!({"endpoint": closed}), Reason::SourceUnreachable, &closed),
        ("untrusted", &good, json!({"caSecretRef": null}), Reason::SourceUnreachable, "certificate"),
    ];
    for (name, path, patch, reason, mention) in cases {
        let restore = site.restore(name, from_s3(&minio, path, patch));
        let status = restore.failed(reason);
        assert_mentions(&status.message, &[mention]);
        assert_eq!(status.data, Data::Untouched);
        let published = restore.describe() + &site.operator_log();
        assert!(!published.contains(SECRET_KEY) && !published.contains(&other_key), "{published}");
    }

    assert_eq!((site.incarnations(), site.claim_uids()), before);
    assert_eq!(site.files_of_restores(), [""; 0]);
    site.assert_not_restored();
}
