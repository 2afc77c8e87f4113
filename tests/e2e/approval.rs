//! `spec.approval: Manual`.

use std::{fs, process::Stdio};

use api::KanidmRestore;
use k8s_openapi::api::core::v1::Pod;

use crate::{
    harness::*,
    plugin::{plugin, with_users},
    support::server::Outcome,
};

fn assert_no_trace(site: &Site) {
    assert_eq!(site.files_of_restores(), [""; 0]);
    site.assert_not_restored();
}

#[test]
fn nothing_is_swapped_until_approval_and_a_no_or_silence_leaves_nothing() {
    let site = with_users(Setup::members(1));
    site.make_mistake();
    let declined = Outcome::of(plugin(&site, "restorer", &["run", "idm"]).stdin(Stdio::null()));
    assert_eq!(declined.code, Some(1), "{}", declined.log);
    assert_mentions(&declined.log, &[&format!("accounts removed: {B}"), "nothing was changed"]);
    wait_until("the restore to go", || site.all::<KanidmRestore>().list("").is_empty());
    assert_no_trace(&site);

    site.restore("unanswered", json!({"approval": "Manual", "timeouts": {"approval": "1s"}}))
        .failed(Reason::ApprovalTimedOut);
    assert_no_trace(&site);

    let restore = site.restore("reviewed", json!({"approval": "Manual"}));
    let waiting = restore.reports(Reason::AwaitingApproval);
    fs::remove_file(site.volume(0).join(BACKUP)).unwrap();
    assert_eq!(site.all::<Pod>().list(&format!("{}=swap", keys::TASK)).len(), 1);
    site.delete_pod(0);
    site.await_members();
    site.assert_people(&[A, B]);
    follow_advice(&waiting.message);
    restore.completed();
    site.assert_restored();
}

#[test]
fn an_approval_that_stalls_repeats_the_preflight_and_says_what_has_changed() {
    let site = Setup::members(1).start();
    site.make_mistake();
    let restore = site.restore("reviewed", json!({"approval": "Manual"}));
    restore.reports(Reason::AwaitingApproval);
    site.add_person(0, C);
    restore.until("the swap to stand down", |status| !status.checkpoint.stands_by);

    restore.edit(json!({"approved": true}));
    let status = restore.completed();
    assert_mentions(&status.warnings.concat(), &[&format!("since the preview: “{C}”.")]);
    assert_eq!(status.changes.unwrap().accounts.removed.names, [B, C]);
    site.assert_restored();
}
