//! Swap and revert, when nothing kills them.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
};

use nix::sys::signal::Signal;
use rusqlite::{Connection, ErrorCode};

use crate::{job::*, mock::Volume, support::wait::wait_until};

#[test]
fn a_swap_waits_for_the_server_and_keeps_its_last_write() {
    let volume = Volume::new();
    fs::set_permissions(volume.database(), Permissions::from_mode(0o660)).unwrap();
    let server = volume.server();
    let mut job = volume.stage("r").job("r", swap(Locking::Online)).armed();
    server.commit("last");
    assert!(job.is_running());
    let stopped = jiff::Timestamp::now();
    drop(server);

    assert!(job.swapped() > stopped);
    let kept = format!(".kanidm-restore/previous/{}", id("r").slug());
    let expected = [
        &format!("{kept}/kanidm.db"),
        &format!("{kept}/record.json"),
        ".kanidm-restore/restores.json",
        "kanidm.db",
        "server.toml",
    ];
    assert_eq!(files_under(volume.path()), expected);
    assert_eq!(fs::metadata(volume.database()).unwrap().permissions().mode() & 0o777, 0o660);
    assert_eq!(volume.holds(), ["r"]);
    assert_eq!(volume.keeps("previous", "r"), ["old", "last"]);
    assert!(volume.has_identity("own"));
}

#[test]
fn a_second_run_reports_the_first_time_and_does_not_wait_for_the_new_server() {
    let volume = Volume::new();
    let swapped = volume.restore("r");
    let server = volume.server();
    assert_eq!(volume.job("r", swap(Locking::Online)).swapped(), swapped);

    let mut revert = volume.job("r", REVERT).armed();
    drop(server);
    let reverted = revert.reverted();
    assert!(reverted > Some(swapped));
    let _server = volume.server();
    assert_eq!(volume.job("r", REVERT).reverted(), reverted);
}

#[test]
fn two_waiting_pods_swap_once() {
    let volume = Volume::new();
    volume.stage("r");
    let server = volume.server();
    let [mut first, mut second] = [(); 2].map(|()| volume.job("r", swap(Locking::Online)).armed());
    drop(server);
    assert_eq!(first.swapped(), second.swapped());
    assert_eq!((volume.holds(), volume.keeps("previous", "r")), (vec!["r".into()], vec!["old".into()]));
}

#[test]
fn an_identity_renewed_at_the_last_moment_is_carried_over() {
    let volume = Volume::new();
    let server = volume.server();
    let mut job = volume.stage("r").job("r", swap(Locking::Online)).armed();
    server.set_identity("renewed");
    drop(server);
    job.swapped();
    assert!(volume.has_identity("renewed"));
}

#[test]
fn the_identity_of_a_database_that_replaced_the_surveyed_one_is_no_renewal() {
    let volume = Volume::new();
    let server = volume.server();
    server.set_identity("stranger");
    server.0.execute("UPDATE db_did SET data = ?1", [serde_json::to_vec(&uuid::Uuid::max()).unwrap()]).unwrap();
    drop(server);
    volume.restore("r");
    assert!(volume.has_identity("own"));
}

#[test]
fn the_backups_identity_is_given_when_asked_for() {
    let volume = Volume::new();
    let work = Swap { identity: IdentityChoice::Backup, ..swap_task(Locking::Online) };
    volume.stage("r").job("r", Work::Swap(work)).swapped();
    assert!(volume.has_identity("backup"));
}

#[test]
fn a_missing_database_is_replaced_and_a_revert_leaves_none_to_serve() {
    let volume = Volume::empty();
    volume.stage("r").job("r", swap(Locking::Online)).swapped();
    assert_eq!(volume.holds(), ["r"]);
    assert!(volume.job("r", REVERT).reverted().is_some());
    assert_eq!(fs::read(volume.database()).unwrap(), b"");
}

#[test]
fn a_server_that_opened_the_old_file_just_before_the_swap_never_gets_it() {
    let volume = Volume::new();
    let server = volume.server();
    let mut job = volume.stage("r").job("r", swap(Locking::Online)).armed();
    // SQLite opens the file at once, and asks for its lock at the first statement.
    let latecomer = Connection::open(volume.database()).unwrap();
    drop(server);
    wait_until("the swap", || !shelved(volume.path(), "previous").is_empty());

    latecomer.busy_timeout(std::time::Duration::from_secs(1)).unwrap();
    let refused = latecomer.execute("DELETE FROM id2entry", []).unwrap_err();
    assert_eq!(refused.sqlite_error_code(), Some(ErrorCode::DatabaseBusy));
    drop(latecomer);
    job.swapped();
    assert_eq!((volume.holds(), volume.keeps("previous", "r")), (vec!["r".into()], vec!["old".into()]));
}

#[test]
fn no_second_server_opens_the_database_while_a_swap_is_armed() {
    let mut server = crate::servers::backed_up();
    server.start();
    Job::on(&server, "r", stage(|_| {})).staged();
    let _job = Job::on(&server, "r", swap(Locking::Online)).armed();

    let second = Connection::open(server.db_path()).unwrap();
    second.busy_timeout(std::time::Duration::ZERO).unwrap();
    let refused = second.execute_batch("SELECT count(*) FROM id2entry").unwrap_err();
    assert_eq!(refused.sqlite_error_code(), Some(ErrorCode::DatabaseBusy));
    server.login(&server.reset_admin_password()).add_person("still-served").unwrap();
}

#[test]
fn a_stopped_swap_refuses_a_database_that_is_still_open() {
    let volume = Volume::new();
    let server = volume.server();
    volume.stage("r").job("r", swap(Locking::Stopped)).fails(Reason::SwapFailed, &["still has", "kanidm.db"]);
    drop(server);
    assert_eq!(volume.holds(), ["old"]);
}

#[test]
fn a_waiting_swap_stops_on_sigterm_and_can_be_run_again() {
    let volume = Volume::new();
    let server = volume.server();
    let mut job = volume.stage("r").job("r", swap(Locking::Online)).armed();
    job.signal(Signal::SIGTERM);
    drop(server);
    assert_eq!(volume.holds(), ["old"]);
    job.swapped();
    assert_eq!(volume.holds(), ["r"]);
}

#[test]
fn a_revert_disarms_a_waiting_swap_without_stopping_the_server() {
    let volume = Volume::new();
    let server = volume.server();
    let mut late = volume.stage("r").job("r", swap(Locking::Online)).armed();
    assert_eq!(volume.job("r", REVERT).reverted(), None);
    drop(server);
    late.fails(Reason::SwapFailed, &["rolled back"]);
    assert_eq!(volume.holds(), ["old"]);
    assert_at_most_remembered(volume.path());
}

#[test]
fn after_a_revert_a_late_swap_does_nothing_and_the_rejected_database_is_kept() {
    let volume = Volume::new();
    for restore in ["first", "second"] {
        volume.restore(restore);
        volume.server().commit("since");
        assert!(volume.job(restore, REVERT).reverted().is_some());
        volume.stage(restore).job(restore, swap(Locking::Online)).fails(Reason::SwapFailed, &["rolled back"]);
        assert_eq!(volume.holds(), ["old"]);
        assert_eq!(volume.keeps("rejected", restore), [restore, "since"]);
        assert_eq!(shelved(volume.path(), "previous"), [""; 0]);
    }
    assert_eq!(volume.keeps("rejected", "first"), ["first", "since"], "it is the only copy of that write");
}

#[test]
fn a_late_revert_leaves_a_later_restore_alone() {
    let volume = Volume::new();
    volume.restore("first");
    volume.restore("second");
    volume.job("first", REVERT).fails(Reason::SwapFailed, &["second"]);
    assert_eq!(volume.holds(), ["second"]);
}

#[test]
fn the_newest_previous_databases_are_kept_with_any_that_is_being_read_or_is_not_ours() {
    let volume = Volume::new();
    let foreign = volume.path().join(".kanidm-restore/previous/later-release");
    fs::create_dir_all(&foreign).unwrap();
    fs::write(foreign.join("record.json"), r#"{"format": 2}"#).unwrap();
    volume.restore("d");
    let reader = File::open(folder(volume.path(), "previous", "d")).unwrap();
    reader.lock_shared().unwrap();
    for restore in ["c", "b", "a"] {
        volume.restore(restore);
    }
    assert_eq!(shelved(volume.path(), "previous"), ["a", "b", "d", "later"]);
    reader.unlock().unwrap();
    volume.restore("e");
    assert_eq!(shelved(volume.path(), "previous"), ["a", "e", "later"]);
}

#[test]
fn discard_removes_its_own_folder_and_no_other() {
    let volume = Volume::new();
    volume.stage("mine").stage("theirs");
    for _ in 0..2 {
        assert_eq!(volume.job("mine", Work::Discard).finish(), Report::Tidied);
        assert_eq!(shelved(volume.path(), "staging"), ["theirs"]);
    }
    volume.job("theirs", Work::Discard).finish();
    assert_no_trace(volume.path());
}
