//! What runs while a restore awaits approval, and after a long wait for it.

use std::{fs, thread::sleep, time::Duration};

use serde_json::json;

use crate::{
    job::*,
    merging::merge,
    servers::{A, B, after_mistake, swap_in},
    support::{server::Server, wait::wait_until},
};

fn review(server: &Server) -> Job {
    Job::on(server, "r", Work::Review(Review::default()))
}

#[test]
fn a_review_says_what_has_changed_since_the_preview_and_needs_no_backup() {
    let (mut server, password) = after_mistake();
    review(&server).fails(Reason::RestoreFailed, &["has gone"]);
    Job::on(&server, "r", stage(|_| {})).staged();
    fs::remove_file(server.folder().join(BACKUP)).unwrap();
    server.login(&password).add_person("latecomer").unwrap();

    let Report::Reviewed(reviewed) = review(&server).finish() else { panic!("not reviewed") };
    assert_eq!(reviewed.changes.unwrap().accounts.removed.names, ["latecomer", B]);
    assert!(reviewed.warnings.concat().contains("since the preview: “latecomer”."), "{:?}", reviewed.warnings);
    swap_in(&mut server, "r");
    assert_eq!(server.login(&password).people().unwrap(), [A]);
}

#[test]
fn a_review_finds_a_conflict_before_anything_stops() {
    let (server, password) = after_mistake();
    let session = server.login(&password);
    session.delete_person(A).unwrap();
    Job::on(&server, "r", merge(json!({"only": {"deleted": true}}))).staged();
    session.add_person(A).unwrap();
    review(&server).fails(Reason::MergeConflict, &[A]);
}

#[test]
fn a_swap_that_stands_by_lets_a_restart_pass_until_it_is_released() {
    let (mut server, password) = after_mistake();
    Job::on(&server, "r", stage(|_| {})).staged();
    let work = Work::Swap(Swap { stands_by: true, ..swap_task(Locking::Online) });
    let mut job = Job::on(&server, "r", work).offer(paths::RELEASED, b"").start();
    // Time enough to arm, if it were going to.
    sleep(Duration::from_millis(500));
    server.kill();
    server.start();
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);

    fs::write(job.path("task"), serde_json::to_vec(&swap_task(Locking::Online)).unwrap()).unwrap();
    fs::rename(job.path("task"), job.path(paths::RELEASED)).unwrap();
    wait_until("the agent to arm", || job.path(paths::ARMED).exists());
    server.kill();
    job.swapped();
    server.start();
    assert_eq!(server.login(&password).people().unwrap(), [A]);
}
