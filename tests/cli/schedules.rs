//! What the plugin makes of a target's schedules.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    Ran,
    api_server::{ApiServer, through},
};

pub fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

fn template() -> Value {
    json!({"targetRef": {"name": "idm"}, "destination": {"s3": {"bucket": "offsite", "path": "idm"}}, "unencrypted": true})
}

fn schedule(is_ready: bool, reason: &str, next: Timestamp) -> Value {
    let ready = json!({
        "type": "Ready", "status": if is_ready { "True" } else { "False" }, "reason": reason, "message": "",
        "lastTransitionTime": "2026-03-01T00:00:00Z",
    });
    json!({
        "metadata": {"name": "nightly"}, "spec": {"schedule": "@daily", "template": template()},
        "status": {"reason": reason, "message": "Its own words.", "nextScheduleTime": next, "conditions": [ready]},
    })
}

pub fn healthy() -> Value {
    schedule(true, "Scheduled", hours_ago(-2))
}

fn with_target(server: ApiServer) -> ApiServer {
    server.with("statefulsets", json!({"metadata": {"name": "idm", "uid": "7"}}))
}

pub fn backed_up() -> ApiServer {
    let file = json!({
        "name": "idm/b1", "bytes": 9, "sha256": "ab", "takenAt": hours_ago(22), "version": "1.11",
        "domain": "idm.example.com", "entries": 100, "verified": true, "live": {"person": 12},
    });
    let backup =
        json!({"metadata": {"name": "b1"}, "spec": template(), "status": {"phase": "Completed", "backup": file}});
    with_target(ApiServer::start(|_| vec![])).with("kanidmbackups", backup)
}

pub fn status(server: &ApiServer) -> Ran {
    Ran::of(server.plugin(&["status", "idm"]))
}

#[test]
fn a_protected_target_fits_one_screen_and_starts_nothing() {
    let server = backed_up().with("kanidmbackupschedules", healthy());
    let ran = status(&server);
    ran.shows(0, &["idm in namespace idp is protected", "22h", "12 live entries", "bucket offsite", "idm/b1"]);
    assert!(ran.out.lines().count() < 10 && server.created_specs().is_empty(), "{}", ran.out);
    assert_eq!(Ran::of(server.plugin(&["status", "sts/idm", "-o", "json"])).data()["protected"], true);
}

#[test]
fn each_way_of_not_being_protected_is_named_and_exits_with_1() {
    let edited = |change: fn(&mut Value)| {
        let mut schedule = healthy();
        change(&mut schedule);
        schedule
    };
    for (schedule, why) in [
        (schedule(false, "AccessDenied", hours_ago(-2)), "Its own words."),
        (schedule(true, "Scheduled", hours_ago(3)), "Check that the operator runs"),
        (edited(|it| it["spec"]["suspend"] = true.into()), "suspended"),
        (edited(|it| it["status"] = Value::Null), "no operator"),
        (edited(|it| it["spec"]["template"]["targetRef"]["uid"] = "6".into()), "earlier target"),
        (edited(|it| it["spec"]["template"]["targetRef"]["name"] = "other".into()), "no KanidmBackupSchedule"),
    ] {
        status(&backed_up().with("kanidmbackupschedules", schedule)).shows(1, &["idm is not protected", why]);
    }
    let untried = with_target(ApiServer::start(|_| vec![])).with("kanidmbackupschedules", healthy());
    status(&untried).shows(1, &["kubectl kanidm-restore backup idm -n idp"]);
    status(&ApiServer::start(|_| vec![])).shows(1, &["no target named idm"]);
}

/// Each place has one backup of the target's own line, of that age in hours. Without one, it cannot be listed.
fn with_backups(in_bucket: Option<i64>, on_volume: i64) -> ApiServer {
    let script = move |spec: &Value| {
        let (name, age) =
            if spec["source"]["s3"].is_null() { ("local", Some(on_volume)) } else { ("idm/b1", in_bucket) };
        let Some(age) = age else {
            return vec![through(&["Failed"], json!({"reason": "SourceUnreachable", "message": "No answer."}))];
        };
        let backup = json!({"name": name, "takenAt": hours_ago(age), "bytes": 9, "line": "0a1b2c3d", "ownLine": true});
        vec![through(&["Completed"], json!({"available": [backup]}))]
    };
    ApiServer::start(script).with("kanidmbackupschedules", healthy())
}

#[test]
fn with_no_place_named_the_newest_of_the_schedules_and_the_volume_is_taken() {
    for (in_bucket, flags, place) in
        [(1, &[][..], "s3"), (9, &[], "local"), (1, &["--local"], "local"), (9, &["--backup", "idm/b1"], "s3")]
    {
        let server = with_backups(Some(in_bucket), 5);
        Ran::of(server.plugin(&[&["run", "idm", "--dry-run"], flags].concat())).shows(0, &[]);
        assert!(server.created_specs().pop().unwrap()["source"][place].is_object(), "{in_bucket} {flags:?}");
    }
    Ran::of(with_backups(Some(1), 5).plugin(&["backups", "idm"])).shows(0, &["bucket offsite", "the primary's volume"]);
}

#[test]
fn an_older_file_on_the_volume_does_not_stand_in_for_a_bucket_that_is_away() {
    let server = with_backups(None, 5);
    Ran::of(server.plugin(&["run", "idm", "--yes"])).shows(1, &["bucket offsite", "No answer.", "--local"]);
    assert!(server.created_specs().iter().all(|spec| spec["listBackups"] == true));
    Ran::of(server.plugin(&["backups", "idm"])).shows(1, &["local", "cannot be listed"]);
}

#[test]
fn a_revert_reads_the_first_schedules_place_and_names_any_other() {
    let mut weekly = healthy();
    weekly["metadata"]["name"] = "weekly".into();
    weekly["spec"]["template"]["destination"]["s3"]["bucket"] = "archive".into();
    let server = with_backups(Some(1), 5).with("kanidmbackupschedules", weekly);
    Ran::of(server.plugin(&["revert", "idm", "--since", "1h", "--dry-run"])).shows(0, &["and not bucket archive"]);
    assert_eq!(server.created_specs().pop().unwrap()["source"]["s3"]["bucket"], "offsite");
}

#[test]
fn a_backup_goes_to_a_bucket_in_clear_only_when_asked() {
    let to_bucket = ["backup", "idm", "--s3", "offsite/idm", "-o", "json"];
    Ran::of(crate::plugin(&to_bucket)).shows(2, &["--recipient", "--unencrypted"]);
    let more = ["--unencrypted", "--server-side-encryption", "aws:kms", "--kms-key-id", "k"];
    let spec = Ran::of(crate::plugin(&[&to_bucket[..], &more].concat())).data()["spec"].take();
    assert_eq!(spec["unencrypted"], true);
    assert_eq!(spec["destination"]["s3"]["serverSideEncryption"], json!({"type": "aws:kms", "keyId": "k"}));
}
