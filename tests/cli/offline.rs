//! What works with no cluster: manifests, bad command lines, `inspect` and completions.

use std::fs;

use serde_json::json;

use crate::{Ran, plugin};

fn run(line: &str) -> Ran {
    Ran::of(plugin(&line.split(' ').collect::<Vec<_>>()))
}

#[test]
fn every_flag_reaches_the_manifest() {
    let manifest = run("run sts/idm -n idp --name r -o yaml --container k --config-path /etc/k.toml \
        --s3 b/nightly --before 2026-03-01 --endpoint https://s3.example.com --region r1 --force-path-style false \
        --credentials keys --service-account reader --ca-secret ca/root.pem --encryption-key kek --max-age 26h \
        --allow FailedVerify,ExternalPeers --grow-volume --keep-previous 3 --volumes reuse --release-finished-pods \
        --remove-finalizer example.com/x --staging-timeout 1h --cleanup-timeout 90s")
    .data();
    let expected = json!({
        "apiVersion": "kanidm-restore.dev/v1beta1",
        "kind": "KanidmRestore",
        "metadata": {"name": "r", "namespace": "idp"},
        "spec": {
            "targetRef": {"name": "idm", "kind": "StatefulSet", "container": "k", "configPath": "/etc/k.toml"},
            "source": {"s3": {
                "bucket": "b", "path": "nightly", "before": "2026-03-01T00:00:00Z", "region": "r1",
                "endpoint": "https://s3.example.com", "forcePathStyle": false, "serviceAccountName": "reader",
                "credentialsSecretRef": {"name": "keys"}, "caSecretRef": {"name": "ca", "key": "root.pem"},
                "encryptionKeySecretRef": {"name": "kek"},
            }},
            "keepCredentials": true, "maxAge": "26h", "growVolume": true, "keepPrevious": 3, "allow": ["FailedVerify", "ExternalPeers"],
            "cleanup": {"volumes": "Reuse", "releaseFinishedPods": true, "removeFinalizers": ["example.com/x"]},
            "timeouts": {"staging": "1h", "replicaCleanup": "1m30s"},
        },
    });
    assert_eq!(manifest, expected);
}

#[test]
fn a_deployment_its_volume_and_an_earlier_image_can_be_named() {
    let spec = &run("run deployment/idm --volume data --backup-image kanidm/server:1.10.5 -o yaml").data()["spec"];
    assert_eq!(spec["targetRef"], json!({"name": "idm", "kind": "Deployment", "volume": "data"}));
    assert_eq!(spec["backupImage"], "kanidm/server:1.10.5");
}

#[test]
fn each_command_has_its_source() {
    for (line, source) in [
        ("run idm", json!({"local": {}})),
        ("run idm --backup 123", json!({"local": {"fileName": "123"}})),
        ("run idm --claim c/d --backup d/f", json!({"persistentVolumeClaim": {"claimName": "c", "path": "d/f"}})),
        ("run kanidm/idm --backup-ref b", json!({"backupRef": {"name": "b"}})),
        ("undo idm --restore r", json!({"previous": {"restoreName": "r"}})),
        ("rebuild idm", json!({"primary": {}})),
    ] {
        assert_eq!(run(&format!("{line} -o yaml")).data()["spec"]["source"], source, "{line}");
    }
}

#[test]
fn a_bad_command_line_exits_with_2_and_names_the_way_out() {
    for (line, hint) in [
        ("run idm --before soonish", "2 hours ago"),
        ("run idm --backup a --before 1h", "cannot be used with"),
        ("run idm --backup=", "leave the flag out"),
        ("run idm --s3 s3://", "start with a name"),
        ("run idm --claim a --s3 b", "cannot be used with"),
        ("run idm --endpoint e", "--s3"),
        ("run idm --no-preview", "--yes"),
        ("run idm --allow Everything", "FailedVerify"),
        ("run daemonset/idm", "statefulset/NAME"),
        ("status sts/../secrets", "not a valid name"),
    ] {
        run(line).shows(2, &[hint]);
    }
}

#[test]
fn a_missing_kubeconfig_is_named() {
    run("status --kubeconfig /nonexistent/config").shows(1, &["/nonexistent/config", "--context"]);
}

#[test]
fn inspect_refuses_what_is_no_backup() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("backup.json");
    let inspect = || Ran::of(plugin(&["inspect", file.to_str().unwrap()]));
    inspect().shows(1, &["BackupNotFound"]);
    for (content, reason) in [("", "BackupEmpty"), (r#"{"version":"1.10","entries":["#, "BackupTruncated")] {
        fs::write(&file, content).unwrap();
        inspect().shows(1, &[reason]);
    }
}

#[test]
fn kubectls_hook_completes_commands_flags_and_values() {
    for (typed, offered) in [
        ("r", "rebuild\nrevert\nrun\n:4\n"),
        ("run idm --bac", "--backup\n--backup-image\n--backup-ref\n:4\n"),
        ("status --names", "--namespace\n:4\n"),
        ("-n x run idm --volumes Re", "Retain\nReuse\n:4\n"),
        ("status -o ", "json\nyaml\n:4\n"),
        ("inspect ", ":0\n"),
        ("run ", ":4\n"),
    ] {
        assert_eq!(run(&format!("__complete {typed}")).out, offered, "{typed}");
    }
    run("completion kubectl").shows(0, &["#!/bin/sh", "__complete"]);
    for shell in ["bash", "zsh", "fish"] {
        run(&format!("completion {shell}")).shows(0, &["kubectl-kanidm_restore", "backup-ref"]);
    }
}
