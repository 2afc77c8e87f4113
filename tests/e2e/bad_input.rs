//! Requests and backups that must be refused by name, with no pod stopped and no data touched.

use std::{fs, io::Read, os::unix::fs::symlink};

use api::KanidmRestore;
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::harness::*;

#[track_caller]
fn assert_refused(site: &Site, name: &str, patch: Value, reason: Reason, mentions: &[&str]) {
    let before = site.incarnations();
    let status = site.restore(name, patch).failed(reason);
    assert_mentions(&status.message, mentions);
    assert_eq!(status.data, Data::Untouched);
    assert_eq!(site.incarnations(), before, "{name} stopped a pod");
}

fn from_file(name: &str) -> Value {
    json!({"source": {"local": {"fileName": name}}})
}

#[test]
fn a_request_that_names_the_wrong_thing_is_refused() {
    let site = Setup::members(2).start();
    site.make_mistake();
    symlink("/etc/tls/tls.key", site.volume(0).join("link.json")).expect("a link");
    let uid = "00000000-0000-0000-0000-000000000000";

    let no_target = json!({"targetRef": {"name": "nothing"}});
    assert_refused(&site, "no-target", no_target, Reason::TargetNotFound, &["nothing"]);
    let wrong_uid = json!({"targetRef": {"uid": uid}});
    assert_refused(&site, "wrong-uid", wrong_uid, Reason::TargetUidMismatch, &[uid]);
    let wrong_image = json!({"restoreImage": "kanidm:other"});
    assert_refused(&site, "wrong-image", wrong_image, Reason::ImageMismatch, &["kanidm:other"]);
    for (name, path) in [("up", "../etc/tls/tls.key"), ("absolute", "/etc/tls/tls.key"), ("link", "link.json")] {
        assert_refused(&site, name, from_file(path), Reason::InvalidPath, &[path]);
    }
    assert_refused(&site, "missing", from_file("gone.json"), Reason::BackupNotFound, &["gone.json"]);

    site.assert_not_restored();
}

#[test]
fn a_backup_that_would_not_restore_is_refused() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let volume = site.volume(0);
    let gzip = fs::read(volume.join(BACKUP)).expect("the backup");
    let mut text = String::new();
    GzDecoder::new(&gzip[..]).read_to_string(&mut text).expect("gzip");
    let backup: Value = serde_json::from_str(&text).expect("JSON");
    let series = backup["version"].as_str().expect("a version");
    let edited = |key: &str, value: Value| {
        let mut backup = backup.clone();
        backup[key] = value;
        backup.to_string().into_bytes()
    };
    let foreign = text.replace("idm.example.com", "other.example.org").into_bytes();

    let cases: [(&str, Vec<u8>, Reason, &[&str]); 5] = [
        ("empty", Vec::new(), Reason::BackupEmpty, &["empty"]),
        ("no-entries", edited("entries", json!([])), Reason::BackupEmpty, &["entries"]),
        ("cut-off", gzip[..gzip.len() / 2].to_vec(), Reason::BackupTruncated, &["cut-off"]),
        ("foreign", foreign, Reason::WrongDomain, &["other.example.org", "idm.example.com"]),
        ("older", edited("version", json!("1.3")), Reason::WrongVersion, &["1.3", series]),
    ];
    for (name, content, reason, mentions) in cases {
        fs::write(volume.join(name), content).expect("the file is written");
        assert_refused(&site, name, from_file(name), reason, mentions);
    }

    site.assert_not_restored();
    assert_eq!(site.staged_databases(), [""; 0]);
}

#[test]
fn a_target_without_a_persistent_volume_is_refused() {
    let site = Setup::members(1)
        .spec(json!({"volumeClaimTemplates": null}))
        .push("volumes", json!({"name": "data", "emptyDir": {}}))
        .start();
    assert_refused(&site, "undo", json!({}), Reason::NoPersistentVolume, &["idm"]);
    site.assert_tidy();
}

#[test]
fn the_api_server_refuses_two_sources_and_edits_to_what_is_restored() {
    let site = Setup::members(0).without_operator().start();
    let restore = site.restore("undo", json!({}));
    let edit = |patch: Value| site.all::<KanidmRestore>().try_patch("undo", json!({"spec": patch}));

    for patch in [from_file("other.json"), json!({"targetRef": {"name": "other"}}), json!({"dryRun": true})] {
        assert!(edit(patch.clone()).is_err(), "{patch} was accepted");
    }
    restore.edit(json!({"timeouts": {"replicaCleanup": "1h"}, "cleanup": {"releaseFinishedPods": true}}));

    for source in [json!({}), json!({"local": {}, "primary": {}})] {
        let spec = json!({"targetRef": {"name": "idm"}, "source": source});
        let object = json!({"apiVersion": "kanidm-restore.dev/v1beta1", "kind": "KanidmRestore", "metadata": {"name": "bad"}, "spec": spec});
        let outcome = site.try_manifest(&["create"], object);
        assert_eq!(outcome.code, Some(1));
        assert_mentions(&outcome.log, &["spec.source", "exactly one"]);
    }
    assert_mentions(&site.kubectl(&["explain", "kdr.spec.source.previous"]), &["Undo", "restoreName"]);
}

#[test]
fn a_malformed_restore_does_not_stop_the_others() {
    let site = Setup::members(0).values(json!({"replicas": 0})).start();
    site.restore("broken", json!({}));
    let garbage = json!({"status": {"phase": "Staging", "checkpoint": "{not JSON"}}).to_string();
    site.kubectl(&["patch", "kdr/broken", "--subresource=status", "--type=merge", "-p", &garbage]);

    site.start_operator();

    site.restore("sound", json!({"targetRef": {"name": "nothing"}})).failed(Reason::TargetNotFound);
    site.kubectl(&["delete", "kdr/broken", "--timeout=2m"]);
}
