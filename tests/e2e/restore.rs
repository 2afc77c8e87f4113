//! A restore in which nothing goes wrong.

use api::MemberState;

use crate::harness::*;

#[test]
fn three_members_go_back_to_the_backup_with_one_outage() {
    let site = Setup::members(3).start();
    site.make_mistake();
    site.add_person(2, C);
    let old_claims = site.claim_uids();
    let logins = site.keep_logging_in();

    let restore = site.restore("undo", json!({}));
    let status = restore.completed();

    site.assert_restored();
    logins.assert_outages(1);
    assert_eq!((status.data, status.reason), (Data::Restored, Some(Reason::Restored)));
    assert!(status.members.iter().all(|member| member.state == MemberState::Ready));
    assert_eq!(status.backup.expect("the backup").domain, "idm.example.com");
    assert_eq!(status.changes.expect("the changes").accounts.removed.names, [B, C]);
    assert_eq!(restore.warnings(), []);
    let kept: Vec<_> = site.claim_uids().iter().zip(&old_claims).map(|(new, old)| new == old).collect();
    assert_eq!(kept, [true, false, false], "only the secondaries get new claims");
    site.kubectl(&["wait", "kdr/undo", "--for=condition=Ready", "--timeout=0"]);
    let table = site.kubectl(&["get", "kdr"]);
    assert_mentions(&table, &["TARGET", "PHASE", "REASON", "AGE", "idm", "Completed", "Restored"]);
}

#[test]
fn five_members_that_start_in_order_are_restored() {
    let site = Setup::members(5).spec(json!({"podManagementPolicy": "OrderedReady"})).start();
    site.make_mistake();
    site.restore("undo", json!({})).completed();
    site.assert_restored();
}
