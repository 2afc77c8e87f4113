//! What the plugin makes of a target's journal.

use serde_json::{Value, json};

use crate::{
    Ran,
    api_server::{ApiServer, through},
    schedules::{backed_up, healthy, hours_ago, status},
};

#[test]
fn the_journal_of_a_target_that_cannot_be_read_is_unknown() {
    let scheduled = || backed_up().with("kanidmbackupschedules", healthy());
    let server = scheduled().forbidding("statefulsets");
    status(&server).shows(0, &["Journal:  unknown", "this user cannot get that"]);
    assert!(Ran::of(server.plugin(&["status", "idm", "-o", "json"])).data()["journal"]["unknown"].is_string());
    status(&scheduled()).shows(0, &["Journal:  unknown", "Cannot tell which container"]);
}

#[test]
fn status_reads_the_target_once() {
    let server = with_newer_on_volume(|| staged(None)).with("statefulsets", target(false));
    status(&server).shows(1, &["Journal:  none"]);
    assert_eq!(server.reads_of("/statefulsets/idm"), 1);
}

/// Its sidecar, if it has one, writes to the schedule's bucket.
fn target(has_journal: bool) -> Value {
    let settings = json!({
        "format": 1, "target": "idm", "primary": {"pod": "idm-0"},
        "server": {"dataMounts": ["/data"], "otherMounts": []},
        "destination": healthy()["spec"]["template"]["destination"],
    });
    let server = json!({"name": "kanidm", "volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let sidecar =
        json!({"name": "kanidm-journal", "env": [{"name": "JOURNAL_SETTINGS", "value": settings.to_string()}]});
    let containers = if has_journal { vec![server, sidecar] } else { vec![server] };
    let spec = json!({
        "selector": {}, "template": {"spec": {"containers": containers}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    });
    json!({"metadata": {"name": "idm", "uid": "7"}, "spec": spec})
}

/// The journal has brought the backup up to so many hours ago, as it does only where the live database is lost.
fn staged(journal_age: Option<i64>) -> Value {
    let journal = journal_age.map(|age| json!({"at": hours_ago(age), "segments": 3}));
    let backup = json!({"name": "b", "domain": "idm.example.com", "entries": 100, "journal": journal});
    through(&["Staging", "Completed"], json!({"backup": backup}))
}

/// The bucket's backup is 9 hours old, and the volume's 5.
fn with_newer_on_volume(from_bucket: fn() -> Value) -> ApiServer {
    let script = move |spec: &Value| {
        let is_bucket = spec["source"]["s3"].is_object();
        let (name, age) = if is_bucket { ("idm/b1", 9) } else { ("local", 5) };
        let backup = json!({"name": name, "takenAt": hours_ago(age), "bytes": 9, "line": "0a1b2c3d", "ownLine": true});
        vec![match spec["listBackups"] == true {
            true => through(&["Completed"], json!({"available": [backup]})),
            false if is_bucket => from_bucket(),
            false => staged(None),
        }]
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
    let server = with_newer_on_volume(|| staged(Some(1))).with("statefulsets", target(true));
    let (ran, source) = restore(&server, &[]);
    assert_eq!(source, json!({"s3": {"bucket": "offsite", "path": "idm"}}));
    ran.shows(0, &["The live database is lost", "bucket offsite"]);
    assert_eq!(server.deleted().len(), server.created_specs().len() - 1);
}

#[test]
fn the_newest_backup_is_taken_if_the_live_data_is_there_or_the_journal_ends_earlier() {
    for from_bucket in [|| staged(None), || staged(Some(7))] {
        let (ran, source) = restore(&with_newer_on_volume(from_bucket).with("statefulsets", target(true)), &[]);
        assert_eq!(source, json!({"local": {}}));
        assert!(!ran.shows(0, &[]).err.contains("Warning"), "{}", ran.err);
    }
}

#[test]
fn a_journal_that_cannot_be_tried_is_named_and_stops_nothing() {
    let refused = || through(&["Failed"], json!({"reason": "WrongEncryptionKey", "message": "No key."}));
    for (server, why) in [
        (with_newer_on_volume(refused).with("statefulsets", target(true)), "No key."),
        (with_newer_on_volume(refused).forbidding("statefulsets"), "this user cannot get that"),
    ] {
        let (ran, source) = restore(&server, &[]);
        assert_eq!(source, json!({"local": {}}));
        ran.shows(0, &["Warning:", "journal", why]);
    }
}

#[test]
fn only_a_whole_restore_that_names_nothing_tries_the_journal() {
    let sum = "ab".repeat(32);
    for (has_journal, flags) in [
        (false, &[][..]),
        (true, &["--local"]),
        (true, &["--backup", "local"]),
        (true, &["--before", "1m"]),
        (true, &["--sha256", &sum]),
        (true, &["--only", "alice"]),
        (true, &["--except", "alice"]),
    ] {
        let server = with_newer_on_volume(|| staged(Some(1))).with("statefulsets", target(has_journal));
        assert!(restore(&server, flags).1["local"].is_object(), "{flags:?}");
        assert_eq!(server.created_specs().iter().filter(|spec| spec["listBackups"] != true).count(), 1, "{flags:?}");
    }
}
