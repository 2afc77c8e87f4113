//! Backups and schedules, from the manifest or the plugin to a restore of what they stored.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use api::{BackupPhase, KanidmBackup, KanidmBackupSchedule, digest};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use serde_json::Value;

use crate::{
    harness::*,
    plugin::plugin,
    storage::minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY},
    support::server::Outcome,
};

const API: &str = "kanidm-restore.dev/v1beta1";

/// The identity file's path, and its recipient.
pub fn age_key(folder: &Path) -> (String, String) {
    let path = folder.join("key.txt").display().to_string();
    run("age-keygen", &["-o", &path]);
    let recipient = run("age-keygen", &["-y", &path]).trim().to_owned();
    (path, recipient)
}

pub fn bucket(minio: &Minio) -> Value {
    json!({
        "bucket": BUCKET, "path": "idm", "endpoint": minio.endpoint, "caSecretRef": {"name": "s3-ca"},
        "credentialsSecretRef": {"name": "s3-keys"},
    })
}

#[test]
fn the_manuals_way_to_nightly_backups_runs_as_written() {
    let (site, laptop) = (Setup::members(1).start(), tempfile::tempdir().unwrap());
    let minio = site.add_storage();
    let keys = format!("AWS_ACCESS_KEY_ID={ACCESS_KEY}\nAWS_SECRET_ACCESS_KEY={SECRET_KEY}\n");
    fs::write(laptop.path().join("keys.env"), keys).unwrap();
    let example = fs::read_to_string(repository("examples/schedule.yaml")).unwrap();
    let endpoint = format!("{}\n        caSecretRef: {{name: s3-ca}}", minio.endpoint);
    fs::create_dir(laptop.path().join("examples")).unwrap();
    fs::write(laptop.path().join("examples/schedule.yaml"), example.replace("https://s3.example.com", &endpoint))
        .unwrap();
    let page = fs::read_to_string(repository("docs/backups.md")).unwrap();
    let blocks = page.split("\n## ").nth(1).unwrap().split("```sh").skip(1);
    let script = blocks
        .filter_map(|block| block.split("```").next())
        .collect::<String>()
        .replace("-n kanidm", &format!("-n {}", site.namespace))
        .replace("https://s3.example.com", &format!("{} --ca-secret s3-ca", minio.endpoint));

    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", &script]).env("PATH", search_path()).current_dir(&laptop);
    let said = Outcome::of(&mut shell).success();

    assert_mentions(&said, &["Completed:", &minio.keys()[0], "0 removed", "is protected"]);
}

#[test]
fn a_schedules_encrypted_backups_outlive_their_namespace() {
    let (lost, folder) = (Setup::members(1).start(), tempfile::tempdir().unwrap());
    let (minio, (key, recipient)) = (lost.add_storage(), age_key(folder.path()));
    let template = json!({"destination": {"s3": bucket(&minio)}, "encryption": {"ageRecipients": [recipient]}});
    lost.add_schedule("nightly", json!({"timeZone": "Europe/Berlim", "template": template, "history": 1}));
    let schedules = lost.all::<KanidmBackupSchedule>();
    assert_mentions(&lost.schedule_reports("nightly", Reason::InvalidSpec).message, &["Europe/Berlim"]);
    schedules.patch("nightly", json!({"spec": {"timeZone": "Europe/Berlin"}}));

    for person in [A, B] {
        lost.add_person(0, person);
        lost.run_schedule("nightly");
    }
    schedules.patch("nightly", json!({"spec": {"suspend": true}}));
    let last = wait_for("the history to be cut", || <[_; 1]>::try_from(lost.all::<KanidmBackup>().list("")).ok());
    let file = lost.backup_reports(&last[0].name_any(), Reason::BackedUp).backup.unwrap();
    assert_eq!(minio.keys(), [file.name.clone(), format!("{}.record", file.name)]);
    lost.assert_tidy();

    let namespace = lost.namespace.clone();
    drop(lost);
    wait_until("the namespace to go", || cluster_wide::<Namespace>().find(&namespace).is_none());
    let site = Setup::members(1).start();
    site.give_access(&minio);
    site.add_secret("backup-key", json!({"identity": fs::read_to_string(key).unwrap()}));
    let spec = json!({"source": {"s3": bucket(&minio)}, "ageIdentitySecretRef": {"name": "backup-key"}});
    assert_eq!(site.restore("back", spec).completed().backup.unwrap().name, file.name);
    site.assert_whole(&[A, B]);
}

#[test]
fn a_backup_stops_no_login_outlives_the_operator_and_waits_for_a_restore() {
    let site = Setup::members(2).start();
    site.add_person(0, A);
    site.add_claim(json!({"name": "backups"}));
    let (before, logins) = (site.incarnations(), site.keep_logging_in());
    let to_claim = |path: &str| json!({"persistentVolumeClaim": {"claimName": "backups", "path": path}});
    site.start_backup("first", json!({"destination": to_claim("idm")}));
    site.backup_reports("first", Reason::JobRunning);
    site.kill_operator();
    site.start_operator();
    let file = site.backup_reports("first", Reason::BackedUp).backup.unwrap();
    site.kubectl(&["wait", "kdb/first", "--for=condition=Ready"]);
    logins.assert_outages(0);
    assert_eq!(site.incarnations(), before);
    assert_eq!(digest(fs::read(site.folder_of("backups").join(&file.name)).unwrap()), file.sha256);
    assert_mentions(&site.kubectl(&["describe", "kdb", "first"]), &[" BackedUp  ", &file.sha256]);

    site.add_person(0, B);
    let spec = json!({"source": {"backupRef": {"name": "first"}}, "safetyBackup": {"destination": to_claim("safety")}});
    let restore = site.restore_until(Phase::Staging, "back", spec);
    site.start_backup("second", json!({}));
    site.start_backup("impatient", json!({"timeout": "1s"}));
    assert_mentions(&site.backup_reports("second", Reason::AwaitingRestore).message, &["\"back\""]);
    assert_mentions(&site.backup_reports("impatient", Reason::BackupTimedOut).message, &["spec.timeout", "\"back\""]);
    let safety = restore.release().completed().safety_backup.unwrap();
    assert_eq!((safety.entries, safety.verified), (file.entries + 1, true));
    assert_eq!(site.backup_reports("second", Reason::BackedUp).backup.unwrap().entries, file.entries);
    site.assert_restored();

    site.all::<KanidmBackup>().delete("first");
    assert!([file.name, safety.name].iter().all(|name| site.folder_of("backups").join(name).exists()));
}

#[test]
fn what_cannot_be_backed_up_is_refused_with_the_way_out() {
    let site = Setup::members(1).claims(json!({"accessModes": ["ReadWriteOncePod"]})).start();
    let minio = site.add_storage();
    minio.put(&format!("idm/{BACKUP}"), fs::read(site.back_up(BACKUP)).unwrap());
    let list = json!({"source": {"s3": bucket(&minio)}, "dryRun": true, "listBackups": true});
    assert_eq!(site.restore("list", list).completed().available.len(), 1, "a list needs no volume");
    for (name, patch, reason, why) in [
        ("exclusive", json!({}), Reason::VolumeNotShareable, "[online_backup]"),
        ("absent", json!({"targetRef": {"name": "other"}}), Reason::TargetNotFound, "other"),
        ("mistyped", json!({"encryption": {"ageRecipients": ["age1mistyped"]}}), Reason::InvalidSpec, "age1mistyped"),
    ] {
        site.start_backup(name, patch);
        let status = site.backup_reports(name, reason);
        assert_eq!((status.phase, status.backup), (BackupPhase::Failed, None));
        assert_mentions(&status.message, &[why]);
    }
    let by_reference = json!({"source": {"backupRef": {"name": "absent", "apiGroup": "kanidm-restore.dev"}}});
    assert_mentions(&site.restore("none", by_reference).failed(Reason::BackupNotFound).message, &["stored no file"]);

    for (spec, why) in [
        (
            json!({"destination": {"local": {}}, "encryption": {"ageRecipients": ["AGE-SECRET-KEY-1HIDDEN"]}}),
            "private key",
        ),
        (json!({"destination": {"s3": {"bucket": "b", "encryptionKeySecretRef": {"name": "k"}}}}), "ageRecipients"),
        (json!({"destination": {"s3": {"bucket": "b"}}}), "unencrypted: true"),
        (json!({"destination": {}}), "exactly one"),
    ] {
        let mut manifest =
            json!({"apiVersion": API, "kind": "KanidmBackup", "metadata": {"name": "bad"}, "spec": spec});
        manifest["spec"]["targetRef"] = json!({"name": "idm"});
        assert_mentions(&site.try_manifest(&["create"], manifest).log, &[why]);
    }
}

#[test]
fn files_go_to_a_laptop_and_back_for_whoever_has_the_transfer_role() {
    let site = Setup::members(1).values(json!({"userRoles": {"transfer": true}})).start();
    let bind = |role: &str| {
        site.kubectl(&[
            "create",
            "rolebinding",
            role,
            "--user",
            "admin",
            "--role",
            &format!("{}-{role}", site.release()),
        ])
    };
    let laptop = tempfile::tempdir().unwrap();
    let run = |args: &[&str]| Outcome::of(plugin(&site, "admin", args).current_dir(&laptop));
    let ((key, recipient), saved) = (age_key(laptop.path()), |name: &str| fs::read(laptop.path().join(name)).unwrap());
    site.make_mistake();
    bind("restorer");
    assert_mentions(&run(&["backup", "idm", "--file", "now.age"]).log, &["userRoles.transfer"]);
    bind("transfer");

    let said = run(&["backup", "idm", "--file", "now.age", "--recipient", &recipient]).success();
    assert_mentions(&said, &["Completed:", &digest(saved("now.age"))]);
    assert_mentions(&run(&["inspect", "now.age", "--identity", &key]).success(), &["idm.example.com"]);
    run(&["fetch", "idm", "--backup", BACKUP, "--file", "."]).success();
    assert!(saved(BACKUP) == fs::read(site.volume(0).join(BACKUP)).unwrap());
    for name in ["now.age", BACKUP] {
        assert_eq!(fs::metadata(laptop.path().join(name)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    for (args, why) in [
        (&["fetch", "idm", "--file", BACKUP][..], "not overwritten"),
        (&["run", "idm", "--backup", "./backup.json.gz"], "--file"),
        (&["run", "idm", "--file", "now.age"], "--identity"),
    ] {
        let refused = run(args);
        assert!(refused.code != Some(0) && refused.log.contains(why), "{}", refused.log);
    }

    site.add_person(0, C);
    let said = run(&["run", "idm", "--file", "now.age", "--identity", &key, "--yes"]).success();
    assert_mentions(&said, &[&format!("accounts removed: {C}")]);
    site.assert_whole(&[A, B]);
    assert_eq!(fs::read_dir(&laptop).unwrap().count(), 3, "no unfinished file is left");
}
