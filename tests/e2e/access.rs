//! Promises 12 and 13 on a cluster. `tests/agent/access` has each kind of credential.

use std::process::Stdio;

use api::KanidmRestore;
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    harness::*,
    plugin::{as_restorer, plugin, with_users},
    support::server::recovered_password,
};

fn reset_password(site: &Site, ordinal: usize) -> String {
    recovered_password(&site.kanidmd(ordinal, &["scripting", "recover-account", A]))
}

#[track_caller]
fn assert_in_no_log_or_event(site: &Site, values: &[&str]) {
    let jobs = site.try_kubectl(&["logs", "-l", keys::TASK, "--all-containers", "--tail=-1", "--ignore-errors"]).log;
    let said = [site.kubectl(&["get", "events", "-o", "yaml"]), site.operator_log(), jobs].concat();
    values.iter().for_each(|value| assert!(!said.contains(value), "{value} is in:\n{said}"));
}

#[test]
fn a_secondarys_last_revocation_stays_and_an_undo_brings_its_other_writes_back() {
    let site = Setup::members(2).start();
    site.add_person(0, A);
    let old = reset_password(&site, 0);
    site.back_up(BACKUP);
    site.add_person(0, B);
    let restore = site.restore_until(Phase::Staging, "mistake", json!({}));
    restore.until("the checks to pass", |status| status.checkpoint.preflight_done);
    // Only the primary's restart ends this, so it never pulls the writes.
    site.signal_member(0, "STOP");
    site.login(1).add_person(C).expect("the person is added");
    let new = reset_password(&site, 1);

    let status = restore.release().completed();
    assert_eq!((status.credentials, status.warnings), (Some(Credentials::Kept), vec![]));
    let changes = status.changes.unwrap();
    assert_eq!(
        [changes.accounts.removed.names, changes.kept_credentials.names],
        [vec![B.into(), C.into()], vec![format!("{A}: a password")]]
    );
    site.assert_restored();
    for ordinal in 0..2 {
        let logs_in = |password: &String| site.client(ordinal).unwrap().login(A, password).is_ok();
        assert_eq!([&new, &old].map(logs_in), [true, false]);
    }

    site.restore("undo", json!({"source": {"previous": {}}})).completed();
    site.assert_whole(&[A, B, C]);
}

#[test]
fn someone_who_is_dismissed_before_the_approval_stays_deleted_and_only_the_status_names_them() {
    let site = Setup::members(1).start();
    let admin = site.login(0);
    admin.add_person(A).unwrap();
    admin.add_member("idm_admins", A).unwrap();
    site.back_up(BACKUP);
    admin.remove_member("idm_admins", A).unwrap();
    admin.set(&format!("person/{A}"), "displayname", "A mistake").unwrap();
    let misspelt = site.restore("misspelt", json!({"only": {"names": ["persona-"]}})).failed(Reason::EntryNotFound);
    assert_mentions(&misspelt.message, &[A]);

    let restore = site.restore("reviewed", json!({"only": {"names": [A]}, "approval": "Manual"}));
    assert_eq!(restore.reports(Reason::AwaitingApproval).changes.unwrap().modified, 1);
    admin.delete_person(A).unwrap();
    restore.edit(json!({"approved": true}));

    let status = restore.completed();
    assert!(status.changes.unwrap().is_empty());
    assert_mentions(&status.warnings.concat(), &["left out", &format!("{A} is brought back")]);
    site.assert_whole(&[]);
    assert_eq!(restore.warnings().len(), 1);
    assert_in_no_log_or_event(&site, &[A]);
}

#[test]
fn nothing_can_be_read_of_a_diff_whose_plugin_was_killed_and_it_is_soon_removed() {
    let site = with_users(Setup::members(1));
    site.make_mistake();
    site.login(0).set(&format!("person/{A}"), "mail", "private@example.com").unwrap();
    assert_mentions(&as_restorer(&site, &["diff", "idm"]), &["- mail: private@example.com"]);

    // kubectl replaces itself with the plugin.
    let mut doomed = plugin(&site, "restorer", &["diff", "idm"]).stderr(Stdio::null()).spawn().unwrap();
    let status = || site.all::<KanidmRestore>().list("").pop()?.status;
    wait_for("the diff to begin", || status().filter(|status| status.phase == Phase::Staging));
    doomed.kill().and_then(|()| doomed.wait()).unwrap();

    let left = wait_for("the diff", || status()?.diff);
    assert!(STANDARD.decode(left).unwrap().starts_with(b"age-encryption.org/"));
    wait_until("the diff to go", || status().is_some_and(|status| status.diff.is_none()));
    let leftover = site.kubectl(&["get", "kdr", "-o", "yaml"]);
    assert!(!leftover.contains("person-") && !leftover.contains("private@"), "{leftover}");
    assert_in_no_log_or_event(&site, &["private@", A, B]);
}
