//! What a volume remembers of its restores, and for how long it keeps what they replaced.

use std::{fs, num::NonZeroU8, path::Path, process::Command};

use serde_json::{Value, json};

use crate::{
    job::*,
    mock::Volume,
    servers::{A, B, after_mistake},
    support::server::{Outcome, Server},
};

const MIB: u64 = 1 << 20;

/// With every default, on a server that it stops and starts.
fn restore(server: &mut Server, name: &str, change: impl FnOnce(&mut Stage)) -> Staged {
    let work = stage(change);
    let Work::Stage(asked) = &work else { unreachable!() };
    let swap = Swap { keep_previous: asked.keep_previous, ..swap_task(Locking::Stopped) };
    let staged = Job::on(server, name, work).staged();
    server.kill();
    Job::on(server, name, Work::Swap(swap)).swapped();
    server.start();
    staged
}

fn bring_back(server: &mut Server, password: &str, name: &str, keep_previous: Option<NonZeroU8>) -> Staged {
    server.login(password).delete_person(A).unwrap();
    restore(server, name, |stage| {
        (stage.selection.only, stage.keep_previous) =
            (Some(Only { names: vec![A.into()], deleted: false }), keep_previous);
    })
}

fn redate(volume: &Path, restore: &str, at: &str) {
    let path = folder(volume, "previous", restore).join("record.json");
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    record["at"] = json!(at);
    fs::write(path, record.to_string()).unwrap();
}

fn made_again(mut job: Job) -> Job {
    job.task.restore.uid = "applied-again".into();
    job
}

#[test]
fn small_restores_do_not_push_out_the_undo_of_a_whole_one() {
    let (mut server, password) = after_mistake();
    restore(&mut server, "whole", |_| {});
    for name in ["first", "second", "third"] {
        let staged = bring_back(&mut server, &password, name, None);
        assert_eq!((staged.deletes_previous, staged.warnings), (vec![], vec![]));
    }

    // After a week, only the one that has writes of its own stays beyond the usual two.
    ["whole", "first"].iter().for_each(|name| redate(server.folder(), name, "2026-01-01T00:00:00Z"));
    let staged = bring_back(&mut server, &password, "fourth", None);
    assert_eq!((staged.deletes_previous, staged.warnings), (vec!["first".to_owned()], vec![]));
    assert_eq!(shelved(server.folder(), "previous"), ["fourth", "second", "third", "whole"]);
    let undo = stage(|stage| stage.origin = Origin::Previous(PreviousSource { restore_name: Some("whole".into()) }));
    assert_eq!(Job::on(&server, "undo", undo).staged().changes.unwrap().accounts.revived.names, [B]);
    assert_eq!(Job::on(&server, "look", survey(|_| {})).surveyed().0.keeps_for.as_deref(), Some("fourth"));

    let staged = bring_back(&mut server, &password, "fifth", NonZeroU8::new(2));
    assert_eq!(staged.deletes_previous, ["third", "second", "whole"]);
    assert!(staged.warnings.len() == 3 && staged.warnings[2].contains("keepPrevious"), "{:?}", staged.warnings);
    assert_eq!(shelved(server.folder(), "previous"), ["fifth", "fourth"]);
}

#[test]
fn kept_databases_go_when_their_space_is_needed_and_the_preview_says_so() {
    let (mut server, _) = after_mistake();
    server.kill();
    let (small, saved) = (server.folder().join("small"), Volume::new());
    for name in ["oldest", "older", "old"] {
        saved.stage(name).job(name, Work::Swap(Swap { keep_previous: None, ..swap_task(Locking::Stopped) })).swapped();
        fs::write(folder(saved.path(), "previous", name).join("kanidm.db"), vec![1; 20 * MIB as usize]).unwrap();
    }
    fs::create_dir(&small).unwrap();
    let stage_on = |size: u64, may_free_space: bool| {
        let file_name = Some(server.folder().join(BACKUP).display().to_string());
        let origin = Origin::Local(LocalSource { file_name, before: None });
        let work = stage(|stage| (stage.origin, stage.may_free_space) = (origin, may_free_space));
        let job = Job::on(&server, "new", work).variable("KANIDM_DB_PATH", small.join("kanidm.db").display());
        let kept = saved.path().join(".kanidm-restore");
        let script = format!(
            r#"mount -t tmpfs -o size={size} none "$0" && cp -r {kept:?} "$0" && "$@" >&2 && ls "$0"/.k*/previous"#
        );
        let mut command: Command =
            job.command(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script, small.to_str().unwrap()]);
        let has_oldest = Outcome::of(&mut command).success().lines().any(|line| line.starts_with("oldest"));
        (job.report().unwrap(), has_oldest)
    };

    let (Report::OutOfSpace { needed, .. }, true) = stage_on(80 * MIB, false) else {
        panic!("it has deleted one unasked")
    };
    let (Report::Staged(staged), false) = stage_on(80 * MIB, true) else { panic!("it has made no room") };
    assert!(staged.warnings.iter().any(|it| it.contains("oldest") && it.contains("has been deleted")), "{staged:?}");

    let (Report::Staged(staged), true) = stage_on(60 * MIB + needed + MIB / 2, false) else {
        panic!("it does not fit")
    };
    assert_eq!(staged.deletes_previous, ["oldest"]);
    assert!(staged.warnings.iter().any(|it| it.contains("oldest") && it.contains("short of space")), "{staged:?}");
}

#[test]
fn a_restore_that_has_reached_its_swap_never_runs_again_however_it_ended() {
    let (mut server, _) = after_mistake();
    restore(&mut server, "completed", |_| {});
    restore(&mut server, "rolled-back", |_| {});
    server.kill();
    Job::on(&server, "rolled-back", Work::Revert(Locking::Stopped)).reverted();
    Job::on(&server, "cancelled-in-staging", stage(|_| {})).staged();
    Job::on(&server, "cancelled-in-staging", Work::Discard).finish();
    for kept in ["previous", "rejected"] {
        fs::remove_dir_all(server.folder().join(".kanidm-restore").join(kept)).unwrap();
    }

    for name in ["completed", "rolled-back"] {
        made_again(Job::on(&server, name, stage(|_| {}))).fails(Reason::AlreadyRestored, &[name, "new name"]);
    }
    made_again(Job::on(&server, "completed", stage(|stage| stage.fingerprints = vec!["another source".into()])))
        .staged();
    made_again(Job::on(&server, "cancelled-in-staging", stage(|_| {}))).staged();

    fs::write(server.folder().join(".kanidm-restore/restores.json"), "{").unwrap();
    Job::on(&server, "new", stage(|_| {})).fails(Reason::VolumeUnusable, &["restores.json"]);
}

#[test]
fn what_earlier_releases_have_kept_counts_as_remembered() {
    let volume = Volume::new();
    volume.restore("earlier");
    fs::remove_file(volume.path().join(".kanidm-restore/restores.json")).unwrap();
    ["second", "third"].iter().for_each(|name| _ = volume.restore(name));
    assert_eq!(shelved(volume.path(), "previous"), ["second", "third"]);
    made_again(volume.job("earlier", stage(|_| {}))).fails(Reason::AlreadyRestored, &["earlier"]);
}

#[test]
fn a_clock_that_was_ahead_does_not_change_which_restore_was_the_last() {
    let volume = Volume::new();
    volume.restore("first");
    redate(volume.path(), "first", "2099-01-01T00:00:00Z");
    volume.restore("second");
    assert_ne!(volume.job("second", Work::Revert(Locking::Stopped)).reverted(), None);
    assert_eq!(volume.holds(), ["first"]);
}
