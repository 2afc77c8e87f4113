//! Plain files and Kaniop repositories in a real S3 server.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    kit::*,
    storage::{
        minio::Minio,
        repository::{KEY, Upload},
    },
};

#[test]
fn plain_files_are_chosen_by_key_prefix_and_time() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    let at = |path: &str| bucket(&minio.endpoint, json!({"path": path}));
    let [old, new, cut] = [1, 2, 3].map(|day| format!("idm/2026/backup-2026-03-0{day}T00:00:00Z.json.gz"));
    let odd = "idm/ünï code +50% #1?.bin";
    minio.put(&new, backup_file(2));
    minio.put(&old, backup_file(1));
    minio.put(&cut, &backup_file(3)[..200]);
    minio.put(odd, backup(4).to_string());
    minio.put_all(
        [("idm/notes.txt", "notes"), ("idm/app/manifest.json", "{}"), ("idm/empty", "")]
            .map(|(key, text)| (key.into(), text.into())),
    );
    minio.put("idm-other/backup-2026-04-01T00:00:00Z.json.gz", backup_file(5));

    for prefix in ["idm", "/idm/", "s3://backups/idm"] {
        let fetched = pod.fetch(&at(prefix)).unwrap();
        assert_eq!((&fetched.info.name, fetched.info.sha256), (&new, Some(digest(backup_file(2)))));
        assert!(fetched.warnings[0].contains(&cut));
    }
    assert_eq!(pod.staged(), ["backup.json.gz", "choice.json"]);
    assert_eq!(pod.list(&at("idm")), [&cut, &new, &old, odd]);
    assert_eq!(pod.fetch(&at(odd)).unwrap().info.entries, 5);
    assert_eq!(pod.fetch(&bucket(&minio.endpoint, json!({}))).unwrap().info.entries, 6);
    assert_eq!(pod.chosen(&bucket(&minio.endpoint, json!({"before": "2026-03-02T00:00:00Z"}))), old);

    refused(pod.fetch(&at(&cut)), Reason::BackupTruncated, &[&cut]);
    refused(pod.fetch(&at("idm/empty")), Reason::BackupEmpty, &[]);
    refused(pod.fetch(&at("idm/2025/backup-2026-03-01.json.gz")), Reason::BackupNotFound, &[&format!("are {old:?}")]);
    refused(pod.fetch(&at("idm/app")), Reason::BackupNotFound, &["no backup in", "s3://backups/idm/app"]);
    refused(pod.fetch(&at("idm/../b")), Reason::InvalidPath, &["idm/../b"]);
    refused(
        pod.fetch(&bucket(&minio.endpoint, json!({"bucket": "gone", "path": "b"}))),
        Reason::BackupNotFound,
        &["no such bucket"],
    );
}

#[test]
fn the_newest_is_found_beyond_the_first_page_of_a_listing() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    let key = |number: u32| format!("backup-2026-03-01T00:{:02}:{:02}Z.json.gz", number / 60, number % 60);
    let file = backup_file(0);
    minio.put_all((0..1010).map(|number| (key(number), file.clone())));
    let everything = bucket(&minio.endpoint, json!({}));
    assert_eq!(pod.chosen(&everything), key(1009));
    assert_eq!(pod.list(&everything).len(), 1010);
}

#[test]
fn a_kaniop_repository_gives_the_newest_finished_backup_of_this_domain() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    let at = |path: &str| bucket(&minio.endpoint, json!({"path": path}));
    let upload =
        |id: &str, day: u32| Upload::new("repo", id, &format!("2020-03-0{day}T01:00:00.5+01:00"), &backup_file(day));
    let new = upload("a", 2).put(&minio);
    let old = upload("b", 1).put(&minio);
    let mut foreign = upload("c", 3);
    foreign.manifest["source"]["domain"] = "other.example.org".into();
    let foreign = foreign.put(&minio);
    upload("uploading", 4).put_payload(&minio);

    let fetched = pod.fetch(&at("repo")).unwrap();
    assert_eq!((&fetched.info.name, fetched.info.entries), (&new, 3));
    assert_eq!(fetched.info.taken_at.unwrap().to_string(), "2020-03-02T00:00:00.5Z");
    let warnings = &fetched.warnings;
    assert!(
        warnings.len() == 2 && ["uploading", &foreign].iter().all(|it| warnings.concat().contains(it)),
        "{warnings:?}"
    );
    assert_eq!(pod.list(&at("repo")), [foreign, new, old.clone()]);
    assert_eq!(pod.chosen(&at(&old)), old);
    assert_eq!(pod.chosen(&at(old.trim_end_matches("manifest.json"))), old);
    refused(pod.fetch(&at(&upload("uploading", 4).folder)), Reason::BackupTruncated, &["no manifest.json"]);

    let mut copied = upload("d", 5);
    copied.folder = copied.folder.replace("repo/", "copy/");
    copied.put(&minio);
    assert_eq!(pod.fetch(&at("copy")).unwrap().info.entries, 6);
}

#[test]
fn a_kaniop_backup_is_held_to_its_manifest_and_its_key() {
    let (minio, pod) = (Minio::plain(), Pod::new());
    let file = backup_file(30);
    let plain = || Upload::new("repo", "a", "2026-03-01T00:00:00Z", &file);
    let sealed = || plain().encrypted(file.len() / 3);
    let fetch = |mut upload: Upload, change: fn(&mut Upload)| {
        change(&mut upload);
        let source = json!({"path": upload.put(&minio), "encryptionKeySecretRef": {"name": "repo-key"}});
        pod.fetch(&bucket(&minio.endpoint, source))
    };

    refused(fetch(sealed(), |_| {}), Reason::WrongEncryptionKey, &["repo-key", "encryption-key"]);
    refused(pod.fetch(&bucket(&minio.endpoint, json!({}))), Reason::WrongEncryptionKey, &["encryptionKeySecretRef"]);
    pod.write("encryption-key", "too short");
    refused(fetch(sealed(), |_| {}), Reason::WrongEncryptionKey, &["32 bytes"]);
    pod.write("encryption-key", [b'x'; 32]);
    refused(fetch(sealed(), |_| {}), Reason::WrongEncryptionKey, &[&digest(KEY)[..16], &digest([b'x'; 32])[..16]]);
    for key in [[&KEY[..], b"\n"].concat(), STANDARD.encode(KEY).into()] {
        pod.write("encryption-key", key);
        assert_eq!(fetch(sealed(), |_| {}).unwrap().info.sha256, Some(digest(&file)));
    }

    for upload in [&plain as &dyn Fn() -> Upload, &sealed] {
        let other_sum = |upload: &mut Upload| upload.manifest["payload"]["sha256"] = digest("other").into();
        refused(fetch(upload(), other_sum), Reason::ChecksumMismatch, &["its manifest", &digest("other")]);
        refused(fetch(upload(), |upload| upload.payload[300] ^= 1), Reason::ChecksumMismatch, &["damaged"]);
        refused(fetch(upload(), |upload| upload.payload.truncate(300)), Reason::BackupTruncated, &[]);
    }
    let huge_chunks =
        |upload: &mut Upload| upload.manifest["encryption"]["clientSide"]["chunkSizeBytes"] = u64::MAX.into();
    refused(fetch(sealed(), huge_chunks), Reason::BackupInvalid, &["chunkSizeBytes"]);
    refused(fetch(plain(), |upload| upload.manifest["apiVersion"] = "v9".into()), Reason::BackupInvalid, &["v9"]);
    refused(fetch(plain(), |upload| upload.manifest = json!([])), Reason::BackupInvalid, &["not a Kaniop manifest"]);
}
