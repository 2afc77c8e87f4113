//! The journal's sidecar in real pods, and restores from what it has stored.

use std::{
    fs,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use reqwest::Method;
use serde_json::Value;

use crate::{
    disasters::await_crash,
    harness::*,
    plugin::plugin_output,
    storage::minio::{BUCKET, Minio},
    support::{
        client::{ADMIN, Failure},
        server::{Outcome, recovered_password},
    },
};

fn with_local_journal(setup: Setup) -> Site {
    let site = setup.start();
    site.add_schedule("nightly", json!({"template": {"destination": {"local": {}}}}));
    site.add_journal();
    site
}

#[test]
fn a_deleted_namespace_comes_back_from_the_bucket_and_the_key_with_its_last_writes_and_revocations() {
    let (minio, keys) = (Minio::with_private_ca(GATEWAY), tempfile::tempdir().unwrap());
    let key = keys.path().join("key.txt").display().to_string();
    Outcome::of(Command::new("age-keygen").args(["-o", &key])).success();
    let recipient = Outcome::of(Command::new("age-keygen").args(["-y", &key])).success();

    let lost = Setup::members(1).start();
    let admin = lost.login(0);
    let robot = json!({"attrs": {"name": ["robot"], "displayname": ["robot"], "entry_managed_by": [ADMIN]}});
    admin.call::<Value>(Method::POST, "service_account", Some(robot)).unwrap();
    let [revoked, kept]: [String; 2] = [(); 2].map(|()| {
        let token = json!({"label": "ci", "expiry": null, "read_write": false});
        admin.call(Method::POST, "service_account/robot/_api_token", Some(token)).unwrap()
    });
    lost.give_access(&minio);
    let s3 = json!({
        "bucket": BUCKET, "path": "idm", "endpoint": minio.endpoint,
        "caSecretRef": {"name": "s3-ca"}, "credentialsSecretRef": {"name": "s3-keys"},
    });
    let template = json!({"destination": {"s3": s3}, "encryption": {"ageRecipients": [recipient.trim()]}});
    lost.add_schedule("nightly", json!({"template": template}));
    lost.schedule_reports("nightly", Reason::Scheduled);
    lost.add_journal();
    lost.run_schedule("nightly");
    assert_mentions(&plugin_output(&lost, &["status", "idm"]), &["is protected", "Journal:", "lag "]);

    let (admin, password) = (lost.login(0), lost.password.clone());
    let claims: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(revoked.split('.').nth(1).unwrap()).unwrap()).unwrap();
    let token = format!("service_account/robot/_api_token/{}", claims["token_id"].as_str().unwrap());
    admin.call::<Value>(Method::DELETE, &token, None).unwrap();
    let (acknowledged, deleted_at) = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let write = |name: String| {
                thread::sleep(Duration::from_millis(200));
                admin.add_person(&name).ok().map(|()| (name, Instant::now()))
            };
            Vec::from_iter((0..).map(|number| format!("writer-{number}")).map_while(write))
        });
        thread::sleep(Duration::from_secs(8));
        let deleted_at = Instant::now();
        lost.kubectl(&["delete", "namespace", &lost.namespace, "--wait=false"]);
        (writer.join().unwrap(), deleted_at)
    });
    drop(lost);
    assert!(acknowledged.iter().any(|(_, at)| *at > deleted_at), "the client was not writing");

    let mut site = Setup::members(0).start();
    site.scale(1);
    site.password = recovered_password(&site.kanidmd(0, &["scripting", "recover-account", ADMIN]));
    site.give_access(&minio);
    let place = [
        "--s3",
        &format!("{BUCKET}/idm"),
        "--endpoint",
        &minio.endpoint,
        "--credentials",
        "s3-keys",
        "--ca-secret",
        "s3-ca",
    ];
    let printed = plugin_output(&site, &[&["run", "idm", "--yes", "--identity", &key], &place[..]].concat());
    assert_mentions(&printed, &["Journal:", "as the journal last had them"]);

    site.password = password;
    let (people, last) = (site.people(0), acknowledged[acknowledged.len() - 1].1);
    let missing = Vec::from_iter(acknowledged.iter().filter(|(name, _)| !people.contains(name)));
    eprintln!("of {} writes, {} are missing", acknowledged.len(), missing.len());
    assert!(missing.iter().all(|(_, at)| last.duration_since(*at) < Duration::from_secs(2)), "{missing:?}");
    let ask = |token: &str| site.client(0).unwrap().bearing(token).call::<Value>(Method::GET, "self", None);
    // Kanidm takes any token on trust for its first five minutes.
    wait_until("the revoked token to be refused", || matches!(ask(&revoked), Err(Failure::Refused(_))));
    ask(&kept).unwrap();
}

#[test]
fn the_shortest_command_takes_the_journal_past_a_newer_backup_on_the_volume_of_a_corrupt_primary() {
    let (minio, site) = (Minio::with_private_ca(GATEWAY), Setup::members(1).start());
    site.give_access(&minio);
    let s3 = json!({
        "bucket": BUCKET, "path": "idm", "endpoint": minio.endpoint,
        "caSecretRef": {"name": "s3-ca"}, "credentialsSecretRef": {"name": "s3-keys"},
    });
    site.add_schedule("nightly", json!({"template": {"destination": {"s3": s3}, "unencrypted": true}}));
    site.add_journal();
    site.run_schedule("nightly");
    site.add_person(0, A);
    let newer = format!("backup-{}.json.gz", jiff::Timestamp::now());
    site.back_up(&newer);
    site.add_person(0, B);
    site.await_journal();
    assert_mentions(&plugin_output(&site, &["run", "idm", "--dry-run"]), &[&newer]);

    site.scale(0);
    site.corrupt_database(0);
    site.patch_spec(json!({"replicas": 1}));
    await_crash(&site, 0);
    let printed = plugin_output(&site, &["run", "idm", "--yes"]);
    assert!(printed.contains("goes past the newest backup") && !printed.contains("another line"), "{printed}");
    site.assert_people(&[A, B]);
}

#[test]
fn two_restricted_members_go_back_to_a_second_and_the_journal_goes_on() {
    let site = with_local_journal(Setup::members(2).restricted());
    let sidecar = site.pod(0).unwrap().spec.unwrap().containers.remove(1);
    assert!(sidecar.volume_mounts.iter().flatten().all(|it| !it.name.starts_with("kube-api-access")));
    site.run_schedule("nightly");
    site.add_person(1, A);
    let good = site.await_journal();
    site.add_person(0, B);
    site.await_journal();

    let logins = site.keep_logging_in();
    let restore = site.restore("back", json!({"source": {"local": {}, "at": good}}));
    assert_eq!(restore.completed().backup.unwrap().journal.unwrap().at, good);
    logins.assert_outages(1);
    assert_eq!(restore.warnings(), []);
    site.assert_whole(&[A]);

    site.await_journal();
    let log = plugin_output(&site, &["log", "idm"]);
    assert_mentions(&log, &[&format!("{B} was created"), "the database was restored"]);
    let refused = Outcome::of(&mut kubectl_plugin(&site, &["run", "idm", "--at", "2099-01-01", "--dry-run"]));
    assert_mentions(&refused.log, &["after the journal's end", "Give that as --at"]);
    assert!(site.pod(0).unwrap().status.unwrap().container_statuses.iter().flatten().all(|it| it.restart_count == 0));
}

#[test]
fn a_deployment_takes_the_patch_twice_and_brings_one_person_back_from_between_two_backups() {
    let site = with_local_journal(Setup::members(1).deployment());
    let before = site.workload()["spec"].take();
    site.add_journal();
    assert_eq!(site.workload()["spec"], before);
    site.run_schedule("nightly");
    site.add_person(0, A);
    let good = site.await_journal().to_string();
    site.login(0).delete_person(A).unwrap();
    site.add_person(0, B);
    plugin_output(&site, &["run", "idm", "--at", &good, "--only", A, "--yes"]);
    site.assert_people(&[A, B]);

    let elsewhere = json!({"local": null, "persistentVolumeClaim": {"claimName": "absent"}});
    site.kubectl(&[
        "patch",
        "kdbs",
        "nightly",
        "--type=merge",
        "-p",
        &json!({"spec": {"template": {"destination": elsewhere}}}).to_string(),
    ]);
    assert_eq!(site.journal()["outdated"], true);
    assert_mentions(&Outcome::of(&mut kubectl_plugin(&site, &["journal", "idm"])).log, &["without PVC absent"]);

    // Each new patch takes away what the one before has added.
    site.all::<PersistentVolumeClaim>().create(json!({"metadata": {"name": "absent"}, "spec": claim_spec()}));
    for (destination, has_claim) in [(json!({}), true), (json!({"local": {}, "persistentVolumeClaim": null}), false)] {
        let edit = json!({"spec": {"template": {"destination": destination}}}).to_string();
        site.kubectl(&["patch", "kdbs", "nightly", "--type=merge", "-p", &edit]);
        site.kubectl(&["patch", "deployment", "idm", "--patch", &plugin_output(&site, &["journal", "idm"])]);
        site.kubectl(&["rollout", "status", "deployment/idm"]);
        assert_eq!(site.workload()["spec"].to_string().contains("kanidm-journal-claim"), has_claim);
        site.add_person(0, &format!("claim-{has_claim}"));
        site.await_journal();
    }
    assert_eq!(site.workload()["spec"], before);
    assert!(site.folder_of("absent").join("kanidm-journal").is_dir());
}

#[test]
fn a_read_write_once_pod_volume_has_a_journal_on_top_of_kanidms_own_backup() {
    let site = with_local_journal(Setup::members(1).claims(json!({"accessModes": ["ReadWriteOncePod"]})));
    fs::rename(site.back_up(BACKUP), site.volume(0).join("backups").join(BACKUP)).unwrap();
    site.add_person(0, A);
    let good = site.await_journal().to_string();
    site.add_person(0, B);
    site.await_journal();
    plugin_output(&site, &["run", "idm", "--at", &good, "--yes", "--no-preview"]);
    site.assert_people(&[A]);
}

#[test]
fn large_entries_change_together_with_no_folder_for_temporary_files() {
    let site = with_local_journal(Setup::members(1));
    let admin = site.login(0);
    admin.add_person(A).unwrap();
    for group in ["one", "two", "three"] {
        let text = String::from_iter((0..400_000).map(|_| fastrand::alphanumeric()));
        admin.add_group(group).and(admin.set(&format!("group/{group}"), "description", &text)).unwrap();
        admin.add_member(group, A).unwrap();
    }
    site.await_journal();
    admin.delete_person(A).unwrap();
    site.await_journal();
}
