//! The plugin as kubectl runs it, for a user who has the chart's restorer role and nothing else.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use api::KanidmRestore;
use serde_json::Value;

use crate::{harness::*, support::server::Outcome};

pub fn plugin(site: &Site, user: &str, args: &[&str]) -> Command {
    let mut command = kubectl_plugin(site, args);
    command.args(["--as", user]);
    command
}

/// All that the plugin prints for the cluster's administrator. It must succeed.
#[track_caller]
pub fn plugin_output(site: &Site, args: &[&str]) -> String {
    Outcome::of(&mut kubectl_plugin(site, args)).success()
}

#[track_caller]
pub fn as_restorer(site: &Site, args: &[&str]) -> String {
    Outcome::of(&mut plugin(site, "restorer", args)).success()
}

pub fn with_users(setup: Setup) -> Site {
    let site = setup.start();
    for role in ["restorer", "viewer"] {
        site.kubectl(&["create", "rolebinding", role, "--user", role, "--role", &format!("{}-{role}", site.release())]);
    }
    site
}

#[test]
fn the_plugin_restores_the_backup_that_it_previewed_and_undoes_it() {
    let site = with_users(Setup::members(2));
    site.make_mistake();
    assert_mentions(&as_restorer(&site, &["backups", "idm"]), &[BACKUP]);

    let mut command = plugin(&site, "restorer", &["run", "idm", "--name", "friday"]);
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap);
    let preview: Vec<_> = lines.by_ref().take_while(|line| !line.starts_with("Rebuilt:")).collect();
    assert_mentions(&preview.join("\n"), &[BACKUP, &format!("accounts removed: {B}"), "idm-0 restarts once"]);
    site.assert_people(&[A, B]);

    // While the user reads, a backup with the mistake in it becomes the newest.
    site.back_up("backup-later.json.gz");
    run.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert_mentions(&lines.collect::<String>(), &["Completed:", "Outage:", "undo idm --restore friday"]);
    assert!(run.wait().unwrap().success());
    site.assert_restored();

    let status = Outcome::of(&mut plugin(&site, "viewer", &["status"])).success();
    assert_mentions(&status, &["friday", "Completed (Restored)", "Outage:", "RebuildingReplicas", "idm-1"]);
    assert_mentions(&as_restorer(&site, &["undo", "idm", "--yes"]), &[&format!("accounts brought back: {B}")]);
    site.assert_not_restored();
    assert_eq!(site.all::<KanidmRestore>().list("").len(), 2, "no preview is left");
}

#[test]
fn the_plugin_rebuilds_with_no_outage() {
    let site = with_users(Setup::members(2));
    site.add_person(0, A);
    let (claims, logins) = (site.claim_uids(), site.keep_logging_in());
    assert_mentions(&as_restorer(&site, &["rebuild", "sts/idm", "--yes"]), &["keeps serving", "idm-1: Ready"]);
    logins.assert_outages(0);
    assert_ne!(site.claim_uid(1), claims[1]);
    site.assert_whole(&[A]);
}

#[test]
fn the_plugin_explains_refusals_and_inspects_what_the_operator_would_restore() {
    let site = with_users(Setup::members(1));
    let file = site.back_up(BACKUP);
    for (user, args, why) in [
        ("viewer", &["run", "idm", "--yes"][..], "restorer role"),
        ("restorer", &["run", "other", "--yes"], "TargetNotFound"),
        ("restorer", &["run", "idm", "--yes", "--before", "1 day ago"], "BackupNotFound"),
        ("restorer", &["run", "idm", "--yes", "--sha256", "abc"], "--sha256"),
        ("restorer", &["status", "missing"], "no KanidmRestore and no target named missing"),
    ] {
        let refused = Outcome::of(&mut plugin(&site, user, args));
        assert_eq!(refused.code, Some(1), "{}", refused.log);
        assert_mentions(&refused.log, &[why]);
    }

    let inspected = as_restorer(&site, &["inspect", file.to_str().unwrap(), "-o", "json"]);
    assert!(inspected.len() < 500, "there is no room for a private key in {inspected}");
    let inspected: Value = serde_json::from_str(&inspected).unwrap();
    let sha256 = inspected["sha256"].as_str().unwrap();
    let holds = format!("{} entries of idm.example.com", inspected["entries"]);
    assert_mentions(&as_restorer(&site, &["run", "idm", "--dry-run", "--sha256", sha256]), &[&holds]);
    wait_until("the previews to go", || site.all::<KanidmRestore>().list("").is_empty());
    site.assert_tidy();
}
