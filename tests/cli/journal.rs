//! What the plugin makes of a target's journal.

use serde_json::{Value, json};

use crate::{
    Ran,
    api_server::{ApiServer, through},
    schedules::{backed_up, healthy, hours_ago, status},
};

const OURS: &str = "00000000-0000-0000-0000-000000000001";
const ANOTHER: &str = "00000000-0000-0000-0000-000000000002";

#[test]
fn the_journal_of_a_target_that_cannot_be_read_is_unknown() {
    let scheduled = || backed_up().with("kanidmbackupschedules", healthy());
    let server = scheduled().forbidding("statefulsets");
    status(&server).shows(0, &["Journal:  unknown", "this user cannot get that"]);
    assert!(Ran::of(server.plugin(&["status", "idm", "-o", "json"])).data()["journal"]["unknown"].is_string());
    status(&scheduled()).shows(0, &["Journal:  unknown", "Cannot tell which container"]);
}

#[test]
fn a_kanidm_whose_stateful_sets_cannot_be_listed_is_found_and_gets_no_patch() {
    let kanidm = json!({"apiVersion": "kaniop.rs/v1beta1", "kind": "Kanidm", "metadata": {"name": "idm"}, "spec": {}});
    let mut schedule = healthy();
    schedule["status"]["agentImage"] = json!({"reference": "operator:1", "pullSecrets": []});
    let server = backed_up().with("kanidmbackupschedules", schedule).with("kanidms", kanidm).forbidding("statefulsets");
    status(&server).shows(0, &["Journal:  unknown", "this user cannot get that"]);
    Ran::of(server.plugin(&["journal", "idm"])).shows(1, &["this user cannot get that"]);
}

#[test]
fn a_journal_whose_settings_cannot_be_read_is_unknown() {
    let mut target = target();
    let sidecar = json!({"name": "kanidm-journal", "env": [{"name": "JOURNAL_SETTINGS", "value": r#"{"format":2}"#}]});
    target["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(sidecar);
    let server = with_newer_on_volume(None, None).with("statefulsets", target);
    status(&server).shows(1, &["Journal:  unknown", "JOURNAL_SETTINGS"]);
}

#[test]
fn status_reads_the_target_once() {
    let server = with_newer_on_volume(None, None).with("statefulsets", target());
    status(&server).shows(1, &["Journal:  none"]);
    assert_eq!(server.reads_of("/statefulsets/idm"), 1);
}

/// It has no sidecar.
fn target() -> Value {
    let server = json!({"name": "kanidm", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let spec = json!({
        "selector": {}, "template": {"spec": {"containers": [server]}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    });
    json!({"metadata": {"name": "idm", "uid": "7"}, "spec": spec})
}

/// The bucket's backup is 9 hours old, and the volume's 5. Only the Job that lists the volume sees the live data.
fn with_newer_on_volume(journal_age: Option<i64>, live: Option<&'static str>) -> ApiServer {
    let script = move |spec: &Value| {
        let is_bucket = spec["source"]["s3"].is_object();
        let (name, age, until) = if is_bucket { ("idm/b1", 9, journal_age.map(hours_ago)) } else { ("local", 5, None) };
        let backup = json!({
            "name": name, "takenAt": hours_ago(age), "bytes": 9, "line": if is_bucket { "0a1b2c3d" } else { "4e5f6a7b" },
            "ownLine": is_bucket || live.is_some(), "domainUuid": OURS, "journalUntil": until,
        });
        vec![through(&["Completed"], json!({"available": [backup], "liveDomainUuid": live.filter(|_| !is_bucket)}))]
    };
    ApiServer::start(script).with("kanidmbackupschedules", healthy())
}

/// What it printed, and the source of the real restore.
fn restore(server: &ApiServer, flags: &[&str]) -> (Ran, Value) {
    let ran = Ran::of(server.plugin(&[&["run", "idm", "--yes", "--no-preview"], flags].concat()));
    (ran, server.created_specs().pop().unwrap()["source"].take())
}

#[test]
fn without_live_data_the_journals_end_is_preferred_to_a_newer_backup_elsewhere() {
    for live in [None, Some(ANOTHER)] {
        let server = with_newer_on_volume(Some(1), live);
        let (ran, source) = restore(&server, &[]);
        assert_eq!(source, json!({"s3": {"bucket": "offsite", "path": "idm"}}));
        ran.shows(0, &["bucket offsite", "journal", "--backup local"]);
        assert_eq!(server.created_specs().iter().filter(|spec| spec["listBackups"] != true).count(), 1);
    }
}

#[test]
fn the_newest_backup_is_taken_if_the_live_data_is_there_or_the_journal_ends_earlier() {
    for (journal_age, live) in [(Some(1), Some(OURS)), (None, None), (Some(7), None)] {
        let (ran, source) = restore(&with_newer_on_volume(journal_age, live), &[]);
        assert_eq!(source, json!({"local": {}}));
        assert!(!ran.shows(0, &[]).err.contains("Warning"), "{}", ran.err);
    }
}

#[test]
fn only_a_whole_restore_that_names_nothing_takes_the_journal() {
    let sum = "ab".repeat(32);
    for flags in [&["--local"][..], &["--backup", "local"], &["--sha256", &sum], &["--only", "a"], &["--except", "a"]] {
        assert!(restore(&with_newer_on_volume(Some(1), None), flags).1["local"].is_object(), "{flags:?}");
    }
}
