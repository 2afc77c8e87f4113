//! Progress, `status` and `backups`.

use serde_json::{Value, json};

use crate::{
    Ran,
    api_server::{ApiServer, through},
};

const HOSTILE: &str = "a\u{1b}[2J\u{1b}]0;x\u{7}\r\u{9b}\u{202e}z";

fn idle() -> ApiServer {
    ApiServer::start(|_| vec![])
}

fn member(state: &str) -> Value {
    json!([{"name": "idm-1", "role": "Secondary", "state": state, "claim": "data-idm-1"}])
}

#[test]
fn progress_shows_each_phase_member_and_blocker_once_and_a_failure_exits_with_1() {
    let server = ApiServer::start(|_| {
        let pod = |name| json!({"name": name, "phase": "Succeeded", "state": "Finished", "owner": "Job/holder"});
        let pods = [pod("holder-x"), pod("holder-y")];
        let blockers = json!([{"claim": "data-idm-1", "pods": pods, "message": "Run kubectl delete job holder"}]);
        let phases = ["Staging", "Verifying", "RebuildingReplicas", "Failed"];
        let shown = json!({"members": member("Blocked"), "blockers": blockers, "deadline": "2099-01-01T00:00:00Z"});
        let blocked = through(&phases[..3], shown);
        let failed = through(&phases, json!({"reason": "ReplicaCleanupTimedOut", "data": "Restored"}));
        vec![through(&phases[..1], json!({})), blocked.clone(), blocked, failed]
    });
    let ran = Ran::of(server.plugin(&["run", "idm", "--yes", "--no-preview"]));
    ran.shows(1, &["Data:     Restored", "Failed: ReplicaCleanupTimedOut"]);
    let blocker =
        ["kubectl delete job holder", "holder-x (Succeeded, Job/holder)", "2099-01-01T00:00:00Z (", "h left)"];
    for once in ["2.0s  Verifying", "idm-1: Blocked"].into_iter().chain(blocker) {
        assert_eq!(ran.err.matches(once).count(), 1, "{once} in:\n{}", ran.err);
    }
    assert!(!(ran.err + &ran.out).contains(['\u{1b}', '\r']), "plain text off a terminal");
}

#[test]
fn status_has_the_timeline_and_the_outage() {
    let outage = json!({"startedAt": "2026-03-01T10:00:02Z", "endedAt": "2026-03-01T10:00:05.7Z"});
    let status = through(&["Staging", "Verifying", "Completed"], json!({"outage": outage, "members": member("Ready")}));
    Ran::of(idle().holding("r", false, status).plugin(&["status", "r"])).shows(
        0,
        &["Verifying   2026-03-01T10:00:02Z   2.0s", "Took:     4.0s", "Outage:   3.7s", "idm-1    Secondary   Ready"],
    );
}

#[test]
fn status_without_a_name_prefers_the_running_restore_to_later_ones_and_to_dry_runs() {
    let server = idle()
        .holding("running", false, through(&["Quiescing"], json!({})))
        .holding("refused", false, through(&["Validating", "Failed"], json!({})))
        .holding("trial", true, through(&["Validating", "Resuming"], json!({})));
    assert_eq!(Ran::of(server.plugin(&["status", "-o", "json"])).data()["metadata"]["name"], "running");
    Ran::of(idle().plugin(&["status"])).shows(1, &["namespace idp has no KanidmRestore"]);
}

#[test]
fn watching_a_restore_exits_as_it_ends() {
    for (end, code) in [("Completed", 0), ("Failed", 1)] {
        let server = ApiServer::start(move |_| vec![through(&["Staging", end], json!({}))]);
        Ran::of(server.holding("r", false, json!({})).plugin(&["status", "r", "-w"])).shows(code, &[end]);
    }
}

#[test]
fn text_from_the_cluster_cannot_drive_the_terminal() {
    let status = json!({
        "message": HOSTILE,
        "warnings": [HOSTILE],
        "backup": {"name": "x\nForged: line", "domain": HOSTILE, "entries": 1},
        "changes": {"groups": {"revived": {"count": 1, "names": [HOSTILE]}}},
        "members": [{"name": HOSTILE, "role": "Primary", "state": "Ready", "claim": "c", "certificate": HOSTILE}],
        "blockers": [{"claim": "c", "message": HOSTILE}],
    });
    let server = idle().holding("r", false, status);
    for format in [&[][..], &["-o", "json"], &["-o", "yaml"]] {
        let ran = Ran::of(server.plugin(&[&["status", "r"], format].concat()));
        assert!(ran.out.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{:?}", ran.out);
        if format.is_empty() {
            ran.shows(0, &[r"a\u{1b}[2J", r"x\nForged: line"]);
        } else {
            assert_eq!(ran.data()["status"]["message"], HOSTILE);
        }
    }
}

#[test]
fn backups_are_listed_through_a_dry_run_that_is_deleted() {
    let mut available = json!([{"name": "b1.json.gz", "takenAt": "2026-03-01T03:00:00Z", "bytes": 1536}]);
    let status = through(&["Completed"], json!({"available": available}));
    let server = ApiServer::start(move |_| vec![status.clone()]);
    Ran::of(server.plugin(&["backups", "idm"])).shows(0, &["b1.json.gz   2026-03-01T03:00:00Z", "1.5 KiB"]);
    available[0]["source"] = json!({"local": {}});
    assert_eq!(Ran::of(server.plugin(&["backups", "idm", "-o", "json"])).data(), available);
    assert!(server.created_specs().iter().all(|spec| spec["dryRun"] == true && spec["listBackups"] == true));
    assert_eq!(server.deleted().len(), 2);
}

#[test]
fn a_listing_reports_only_delays_and_says_when_it_is_empty() {
    let server = ApiServer::start(|_| {
        let staging = |reason, message| through(&["Staging"], json!({"reason": reason, "message": message}));
        vec![staging("JobRunning", "Listing."), staging("JobPending", "No node."), through(&["Completed"], json!({}))]
    });
    let ran = Ran::of(server.plugin(&["backups", "idm"]));
    ran.shows(0, &["No node.", "No backups found"]);
    assert_eq!((ran.err.lines().count(), ran.out.as_str()), (2, ""), "{}", ran.err);
}

#[test]
fn completion_offers_the_names_that_the_cluster_has() {
    let server = idle().holding("friday", false, json!({}));
    assert_eq!(Ran::of(server.plugin(&["__complete", "status", "f"])).out, "friday\n:4\n");
    assert_eq!(Ran::of(server.plugin(&["__complete", "-n", "idp", "run", "--yes", ""])).out, "idm\n:4\n");
}
