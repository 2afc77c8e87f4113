//! A schedule protects its target, or says that it does not.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use api::{KanidmBackup, KanidmBackupSchedule, digest};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{
    backups::{age_key, bucket},
    harness::*,
    monitoring::Prometheus,
    plugin::plugin_output,
    replication::write_on_a_cut_off_secondary,
    storage::{
        minio::{ACCESS_KEY, BUCKET, Minio, SECRET_KEY},
        mocks::{Fault, proxy},
    },
    support::server::Outcome,
};

fn status(site: &Site) -> Outcome {
    Outcome::of(&mut kubectl_plugin(site, &["status", "idm"]))
}

fn on_the_volume() -> Value {
    json!({"template": {"destination": {"local": {}}}})
}

#[test]
fn the_targets_name_is_enough_to_use_its_schedules_bucket_and_the_key_stays_on_the_laptop() {
    let (site, laptop) = (Setup::members(1).start(), tempfile::tempdir().unwrap());
    let (minio, (key, recipient)) = (site.add_storage(), age_key(laptop.path()));
    site.back_up(BACKUP);
    let unprotected = status(&site);
    assert!(unprotected.code == Some(1) && unprotected.log.contains("no KanidmBackupSchedule"), "{}", unprotected.log);

    let template = json!({"destination": {"s3": bucket(&minio)}, "encryption": {"ageRecipients": [recipient]}});
    site.add_schedule("nightly", json!({"template": template}));
    site.add_person(0, A);
    let said = plugin_output(&site, &["backup", "idm"]);
    let stored = minio.keys().remove(0);
    assert!(stored.ends_with(".age") && said.contains(&stored), "{said}");
    assert_mentions(&status(&site).success(), &["is protected", &stored, "bucket backups"]);
    assert_mentions(&plugin_output(&site, &["backups", "idm"]), &[&stored, BACKUP]);

    let copy = laptop.path().join("copy.age").display().to_string();
    let fetched = plugin_output(&site, &["fetch", "idm", "--file", &copy]);
    let sha256 = digest(fs::read(&copy).unwrap());
    site.login(0).delete_person(A).unwrap();
    site.add_person(0, B);
    let diff = plugin_output(&site, &["diff", "idm", "--identity", &key]);
    assert_mentions(&diff, &[A, B]);
    let history = plugin_output(&site, &["history", "idm", A, "--identity", &key]);
    follow_advice(&format!("echo y | {}", commands_in(&history)[0]));
    site.assert_whole(&[A, B]);
    let restored = plugin_output(&site, &["run", "idm", "--identity", &key, "--yes"]);
    let inspected = plugin_output(&site, &["inspect", &copy, "--identity", &key]);
    [said, fetched, inspected, restored].iter().for_each(|said| assert_mentions(said, &[&sha256]));
    site.assert_whole(&[A]);

    site.scale(0);
    site.kubectl(&["delete", "pvc", &claim_of(0)]);
    assert_mentions(&plugin_output(&site, &["backups", "idm"]), &[&stored]);
}

#[test]
fn the_backup_from_before_a_mass_deletion_is_kept_and_an_alert_fires() {
    let site = Setup::members(1).start();
    let (prometheus, session) = (Prometheus::scraping(&site), site.login(0));
    [A, B, C].iter().for_each(|name| session.add_person(name).unwrap());
    ["nightly", "weekly"].iter().for_each(|name| site.add_schedule(name, on_the_volume()));
    let backups = ["nightly", "weekly"].map(|name| site.start_schedule(name));
    let [before, _] = backups.map(|name| site.backup_reports(&name, Reason::BackedUp).backup.unwrap().name);

    [A, B, C].iter().for_each(|name| session.delete_person(name).unwrap());
    site.run_schedule("nightly");
    let message = site.schedule_reports("nightly", Reason::LargeLoss).message;
    assert_mentions(&message, &["3 of 3", &before]);
    assert_mentions(&status(&site).success(), &["Loss:", &before]);
    prometheus.sees(r#"ALERTS{alertname="KanidmLargeLoss",alertstate="firing",schedule="nightly"}"#);
    site.restore("back", json!({"source": {"local": {"fileName": before}}})).completed();
    site.assert_whole(&[A, B, C]);
}

#[test]
fn a_last_schedule_time_in_the_future_stops_no_backup() {
    let site = Setup::members(1).start();
    site.add_schedule(
        "often",
        json!({"suspend": true, "schedule": "* * * * *", "template": on_the_volume()["template"]}),
    );
    site.schedule_reports("often", Reason::Suspended);
    site.set_last_schedule_time("often", Timestamp::now() + SignedDuration::from_hours(365 * 24));
    site.all::<KanidmBackupSchedule>().patch("often", json!({"spec": {"suspend": false}}));
    wait_for("a backup", || site.all::<KanidmBackupSchedule>().get("often").status?.last_successful_time);
}

#[test]
fn an_outage_is_waited_out_and_a_bucket_that_denies_deletion_is_reported() {
    let (site, minio) = (Setup::members(1).start(), Minio::start(GATEWAY, false));
    site.add_secret("s3-keys", json!({"AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}));
    let is_away = Arc::new(AtomicBool::new(true));
    let switch = is_away.clone();
    let endpoint = proxy(minio.address, move |head| match head.starts_with("DELETE") {
        _ if is_away.load(Ordering::Relaxed) => Fault::Answer(503, ""),
        true => Fault::Answer(403, "<Error><Code>AccessDenied</Code></Error>"),
        false => Fault::None,
    });
    let s3 = json!({"bucket": BUCKET, "endpoint": endpoint, "credentialsSecretRef": {"name": "s3-keys"}});
    site.add_schedule("nightly", json!({"template": {"destination": {"s3": s3}, "unencrypted": true}}));

    let first = site.start_schedule("nightly");
    wait_until("a Job to give up", || site.kubectl(&["get", "kdb", &first, "-o", "json"]).contains("outages"));
    switch.store(false, Ordering::Relaxed);
    site.backup_reports(&first, Reason::BackedUp);

    site.run_schedule("nightly");
    let schedule = site.schedule_reports("nightly", Reason::RetentionFailed);
    assert!(!schedule.is_ready() && schedule.message.contains("s3:DeleteObject"), "{}", schedule.message);
    assert_mentions(&status(&site).success(), &["Trouble:", "s3:DeleteObject"]);
    Prometheus::scraping(&site).sees(r#"ALERTS{alertname="KanidmScheduleNotReady",schedule="nightly"}"#);
}

#[test]
fn a_backup_names_the_member_whose_writes_it_lacks() {
    let site = Setup::members(2).start();
    site.start_backup("whole", json!({}));
    let status = site.backup_reports("whole", Reason::BackedUp);
    assert_eq!((status.lacks, status.warnings), (vec![], vec![]));

    write_on_a_cut_off_secondary(&site, C);
    // Until the primary's next poll, a write is only on its way.
    std::thread::sleep(std::time::Duration::from_secs(4));
    site.start_backup("lacking", json!({}));
    let status = site.backup_reports("lacking", Reason::BackedUp);
    assert_eq!(Vec::from_iter(status.lacks.iter().map(|it| it.member.to_string())), [member(1)]);
    assert_mentions(&status.warnings.concat(), &[&member(1)]);
}

#[test]
fn backups_go_on_beside_the_hold_of_a_failed_restore() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.set_finalizers(1, &["example.com/keep"]);
    site.restore("stuck", json!({"timeouts": {"replicaCleanup": "5s"}})).failed(Reason::ReplicaCleanupTimedOut);
    site.start_backup("nightly", json!({"timeout": "2m"}));
    assert!(site.backup_reports("nightly", Reason::BackedUp).backup.unwrap().verified);
    assert!(site.workload()["metadata"]["annotations"].get(keys::HOLD).is_some());
}

/// No other test relies on the rule that this one takes away for a moment.
#[test]
fn a_schedule_that_43ae573_stored_in_clear_keeps_running_and_a_new_one_is_refused() {
    let site = Setup::members(1).start();
    let minio = site.add_storage();
    let stored: Value = serde_json::from_str(include_str!("../fixtures/43ae573/schedule.json")).unwrap();
    let mut schedule = stored["items"][0].clone();
    schedule["metadata"] = json!({"name": "nightly"});
    schedule["spec"]["template"]["destination"]["s3"]["endpoint"] = json!(minio.endpoint);
    let try_new = || site.try_manifest(&["create", "--dry-run=server"], schedule.clone());
    let rules = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/template/x-kubernetes-validations";
    let definition = "crd/kanidmbackupschedules.kanidm-restore.dev";
    let patch = |patch: Value| site.kubectl(&["patch", definition, "--type=json", "-p", &json!([patch]).to_string()]);
    let today: Value = serde_json::from_str(&site.kubectl(&["get", definition, "-o", "json"])).unwrap();

    assert_mentions(&try_new().log, &["unencrypted: true"]);
    patch(json!({"op": "remove", "path": rules}));
    wait_until("the rule to go", || try_new().code == Some(0));
    site.apply(schedule.clone());
    patch(json!({"op": "add", "path": rules, "value": today.pointer(rules)}));
    wait_until("the rule to be back", || try_new().log.contains("unencrypted: true"));

    schedule["spec"]["retention"] = json!({"keepDaily": 3});
    site.apply(schedule);
    let name = site.start_schedule("nightly");
    assert!(site.all::<KanidmBackup>().get(&name).spec.unencrypted);
    let file = site.backup_reports(&name, Reason::BackedUp).backup.unwrap();
    assert!(minio.keys().contains(&file.name));
}
