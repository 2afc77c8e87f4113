//! Rolling back, undoing, and restores that must not run.

use crate::harness::*;

#[test]
fn a_restored_primary_that_does_not_turn_ready_gets_its_old_database_back() {
    // Jobs drop sidecars, so Staging passes. A member is ready only on a database that has B.
    let has_b = format!("cat /data/kanidm.db* | grep -q {B} || [ ! -e /data/{BACKUP} ]");
    let site = Setup::members(3)
        .push(
            "containers",
            json!({
                "name": "picky", "image": "localhost/pause:local",
                "startupProbe": {"exec": {"command": ["sh", "-c", has_b]}, "periodSeconds": 2, "timeoutSeconds": 30, "failureThreshold": 1000},
                "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            }),
        )
        .start();
    site.make_mistake();
    site.add_person(2, C);
    let claims = site.claim_uids();

    let restore = site.restore_until(Phase::RollingBack, "undo", json!({"timeouts": {"verifying": "15s"}}));
    site.kill_operator();
    site.start_operator();
    let status = restore.release().failed(Reason::VerifyingTimedOut);

    assert_eq!(status.data, Data::RolledBack);
    site.await_members();
    site.assert_whole(&[A, B, C]);
    assert_eq!(site.claim_uids(), claims);
}

#[test]
fn a_restore_is_undone_by_name_and_only_the_newest_databases_are_kept() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.restore("first", json!({})).completed();
    site.add_person(1, C);

    site.restore("undo", json!({"source": {"previous": {}}})).completed();
    site.assert_whole(&[A, B]);

    let redo = json!({"source": {"previous": {"restoreName": "undo"}}, "keepPrevious": 1});
    site.restore("redo", redo).completed();
    site.assert_whole(&[A, C]);
    assert_eq!(site.kept_databases(0).len(), 2, "the newest, and the one that was this restore's source");
    let pruned = site.restore("too-late", json!({"source": {"previous": {"restoreName": "first"}}}));
    assert_mentions(&pruned.failed(Reason::BackupNotFound).message, &["first"]);
}

#[test]
fn a_second_restore_and_a_re_created_one_are_both_refused() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let restore = site.restore_until(Phase::Staging, "undo", json!({}));
    assert_mentions(&site.restore("rival", json!({})).failed(Reason::TargetBusy).message, &["undo"]);
    restore.release().completed();
    site.add_person(1, C);
    let members = site.incarnations();

    restore.delete();
    let status = site.restore("undo", json!({})).failed(Reason::AlreadyRestored);

    assert_mentions(&status.message, &["name"]);
    assert_eq!(site.incarnations(), members);
    site.assert_whole(&[A, C]);
}

#[test]
fn what_served_after_a_revive_serves_again_after_an_undo() {
    let site = Setup::members(1).start();
    site.make_mistake();
    let session = site.login(0);
    session.add_group("staff").expect("a group");
    session.add_member("staff", A).expect("a member");
    let uuid = session.group("staff").expect("an answer").expect("the group").values("uuid")[0].clone();
    session.delete_group("staff").expect("it is deleted");
    let revive = format!("recycle_bin/{uuid}/_revive");
    site.login_as_system_admin(0).call::<()>(reqwest::Method::POST, &revive, None).expect("it is revived");

    site.restore("rewind", json!({})).completed();
    site.restore("undo", json!({"source": {"previous": {}}})).completed();
    assert!(site.login(0).group("staff").expect("an answer").is_some());
    site.assert_not_restored();
}
