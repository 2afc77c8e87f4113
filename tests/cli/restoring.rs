//! Preview, question and pinning. `rebuild` previews in a dry run, and `approving` has the commands that do not.

use std::{
    io::{Read, Write},
    process::{Child, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use crate::{
    Ran,
    api_server::{ApiServer, through},
};

fn passed() -> Value {
    let backup = json!({"name": "nightly/b1.json.gz", "sha256": "ab12", "domain": "idm.example.com", "entries": 316});
    let changes = json!({
        "removed": 5,
        "accounts": {"removed": {"count": 5, "names": ["person-b", "person-c"]}},
        "security": {"membershipsRegained": {"count": 1, "names": ["person-a in idm_admins"]}},
    });
    through(&["Staging", "Completed"], json!({"backup": backup, "changes": changes}))
}

fn willing() -> ApiServer {
    ApiServer::start(|_| vec![passed()])
}

/// Starts the plugin, and returns once it has written `text` to standard error.
fn started_until(server: &ApiServer, args: &[&str], text: &str) -> Child {
    let mut command = server.plugin(args);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut seen = Vec::new();
    while !seen.ends_with(text.as_bytes()) {
        let mut byte = [0];
        let read = child.stderr.as_mut().unwrap().read_exact(&mut byte);
        assert!(read.is_ok(), "{text:?} never came: {}", String::from_utf8_lossy(&seen));
        seen.push(byte[0]);
    }
    child
}

fn signalled(mut child: Child, signal: Signal) -> Ran {
    let _still_open = child.stdin.take();
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn only_a_yes_starts_the_restore() {
    for (answer, code, restores) in [("y\n", 0, 2), (" YES\n", 0, 2), ("\n", 1, 1), ("yep\n", 1, 1), ("", 1, 1)] {
        let server = willing();
        let mut child = started_until(&server, &["rebuild", "idm"], "[y/N]");
        child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        Ran::from(child.wait_with_output().unwrap()).shows(code, &[]);
        assert_eq!(server.created_specs().len(), restores, "{answer:?}");
    }
}

#[test]
fn a_dry_run_ends_with_the_preview_even_with_yes() {
    let server = willing();
    Ran::of(server.plugin(&["run", "idm", "--dry-run", "--yes"]))
        .shows(0, &["316 entries of idm.example.com", "person-b, person-c and 3 more", "person-a in idm_admins"]);
    assert_eq!((server.created_specs().len(), server.deleted().len()), (1, 1));
}

#[test]
fn a_failed_preview_gives_its_reason_and_starts_nothing() {
    let server =
        ApiServer::start(|_| vec![through(&["Failed"], json!({"reason": "WrongDomain", "message": "Not ours."}))]);
    Ran::of(server.plugin(&["run", "idm", "--yes"])).shows(1, &["error: WrongDomain: Not ours."]);
    assert_eq!((server.created_specs().len(), server.deleted().len()), (1, 1));
}

#[test]
fn a_preview_that_cannot_be_made_says_how_to_go_without() {
    for (reason, hinted) in [
        ("VolumeNotShareable", true),
        ("ComparisonFailed", true),
        ("InsufficientSpace", false),
        ("WrongVersion", false),
    ] {
        let server = ApiServer::start(move |_| vec![through(&["Failed"], json!({"reason": reason}))]);
        let ran = Ran::of(server.plugin(&["run", "idm"]));
        assert_eq!(ran.shows(1, &[reason]).err.contains("--yes --no-preview"), hinted, "{reason}");
    }
}

#[test]
fn a_signal_during_the_preview_deletes_it() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let server = ApiServer::start(|_| vec![through(&["Staging"], json!({}))]);
        signalled(started_until(&server, &["run", "idm", "--dry-run"], "Staging"), signal)
            .shows(130, &["nothing was changed"]);
        assert_eq!(server.deleted(), ["idm-preview-0"]);
    }
}

#[test]
fn ctrl_c_at_the_question_starts_nothing() {
    let server = willing();
    signalled(started_until(&server, &["rebuild", "idm"], "[y/N]"), Signal::SIGINT)
        .shows(130, &["nothing was changed"]);
    assert_eq!(server.created_specs().len(), 1);
}

#[test]
fn ctrl_c_during_the_restore_leaves_it_running_and_says_how_to_cancel() {
    let server = ApiServer::start(|_| vec![through(&["Quiescing"], json!({}))]);
    let child =
        started_until(&server, &["run", "idm", "-y", "--no-preview", "--name=r", "--context=test"], "Quiescing");
    signalled(child, Signal::SIGINT).shows(130, &["kubectl delete kdr r -n idp --context test", "status r --watch"]);
    assert_eq!(server.deleted(), [""; 0]);
}

#[test]
fn a_cluster_that_refuses_is_explained() {
    for (code, message, hint) in [(404, "not found", "install the operator"), (403, "cannot list", "restorer role")] {
        Ran::of(ApiServer::refusing(code, message).plugin(&["run", "idm"])).shows(1, &[hint]);
    }
}

#[test]
fn the_restore_requires_the_target_that_was_previewed() {
    let server = ApiServer::start(|_| {
        let mut status = passed();
        status["target"] = json!({"kind": "StatefulSet", "uid": "7"});
        vec![status]
    });
    Ran::of(server.plugin(&["rebuild", "idm", "--yes"])).shows(0, &["Completed"]);
    assert_eq!(server.created_specs()[1]["targetRef"], json!({"name": "idm", "kind": "StatefulSet", "uid": "7"}));
}
