//! `run` and `undo`, which wait for approval.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::api_server::{ApiServer, through};

/// It waits in `phase`.
fn operator(phase: &'static str) -> ApiServer {
    let script = move |spec: &serde_json::Value| {
        let regained: Vec<_> = (0..40).map(|number| format!("p{number} in staff")).collect();
        let security = json!({
            "privileged": {"count": 1, "names": ["zed is a member of idm_admins again"]},
            "membershipsRegained": {"count": 40, "names": regained},
        });
        let backup = json!({"name": "it's.json.gz", "domain": "idm.example.com", "entries": 300});
        let one = |name| json!({"count": 1, "names": [name]});
        let lost = json!({"memberships": one("carol in staff"), "renames": one("robert to bob")});
        let changes = json!({"security": security, "lost": lost, "keptCredentials": one("zed: a passkey")});
        let waiting =
            json!({"reason": "AwaitingApproval", "backup": backup, "changes": changes, "credentials": "Kept"});
        let done = through(&["Staging", "Completed"], json!({"reason": "Restored"}));
        vec![if spec["approved"] == true { done } else { through(&[phase], waiting) }]
    };
    ApiServer::start(script)
}

#[test]
fn one_restore_is_previewed_with_every_security_change_and_then_approved() {
    let server = operator("Staging");
    let output = server.plugin(&["run", "idm", "--yes", "--except", "bob"]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    let diff = r"kubectl kanidm-restore diff idm --except bob --backup 'it'\''s.json.gz' -n idp";
    assert!(text.lines().any(|line| shlex::split(line) == shlex::split(diff)), "{text}");
    assert!(
        text.contains("! privileged: zed is a member of idm_admins again") && text.contains("p39 in staff"),
        "{text}"
    );
    for shown in ["- memberships: carol in staff", "robert to bob", "! zed: a passkey", "pass --keep-credentials=false"]
    {
        assert!(text.contains(shown), "{shown:?} is not in:\n{text}");
    }
    assert!(matches!(&server.created_specs()[..], [only] if only["approval"] == "Manual" && only["approved"] == true));
    assert_eq!(server.deleted(), [""; 0]);
}

#[test]
fn the_backups_credentials_are_asked_for_in_every_command_that_follows() {
    for (flags, keeps) in [(&[][..], true), (&["--keep-credentials"], true), (&["--keep-credentials=false"], false)] {
        let server = operator("Staging");
        let output = server.plugin(&["run", "--yes"]).args(flags).arg("idm").output().unwrap();
        assert_eq!(server.created_specs()[0]["keepCredentials"], keeps);
        let text = String::from_utf8(output.stdout).unwrap();
        let commands: Vec<_> = text.lines().filter(|line| line.contains("kubectl kanidm-restore")).collect();
        assert!(
            commands.len() == 2 && commands.iter().all(|it| it.contains("--keep-credentials=false") != keeps),
            "{text}"
        );
    }
}

#[test]
fn without_a_yes_or_without_a_preview_the_restore_is_deleted() {
    for (phase, flags, signal, code) in [
        ("Staging", &[][..], None, 1),
        ("Staging", &[], Some(Signal::SIGINT), 130),
        ("Staging", &[], Some(Signal::SIGHUP), 130),
        ("Validating", &["--yes"], None, 1),
    ] {
        let server = operator(phase);
        let mut command = server.plugin(&["undo", "idm", "--name", "friday"]);
        let mut plugin = command.args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(plugin.stdout.take().unwrap()).lines();
        lines.find(|line| line.as_ref().unwrap().starts_with("In full:"));
        let answer = plugin.stdin.take().filter(|_| signal.is_some());
        signal.into_iter().for_each(|signal| kill(Pid::from_raw(plugin.id().cast_signed()), signal).unwrap());
        assert_eq!(plugin.wait().unwrap().code(), Some(code), "{phase} {signal:?}");
        drop(answer);
        assert_eq!(server.deleted(), ["friday"]);
        assert_eq!(server.created_specs()[0].get("approved"), None);
    }
}
