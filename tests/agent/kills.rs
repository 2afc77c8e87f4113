//! Interrupts a task at every system call that changes the disk, by strace's fault injection.

use std::{collections::BTreeMap, fs, os::unix::process::ExitStatusExt};

use crate::{job::*, mock::Volume};

/// A `?` lets strace pass over a call that this architecture lacks.
const CHANGING: &str = "?open,openat,write,pwrite64,ftruncate,fsync,fdatasync,?rename,?renameat,renameat2,?link,linkat,\
    ?unlink,unlinkat,?mkdir,mkdirat,?rmdir,?chmod,fchmod,fchmodat,?chown,fchown,fchownat";
const KILL: &str = "signal=KILL";

/// Each changing call that a whole run makes: its name, and which call of that name it is.
fn changing_calls(job: &Job) -> Vec<(String, u32)> {
    let log = job.path("strace.log");
    let mut strace = job.command(&["strace", "-o", log.to_str().unwrap(), "-e", &format!("trace={CHANGING}")]);
    let output = strace.output().expect("strace is installed: scripts/setup does that");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut counts = BTreeMap::new();
    let mut calls = Vec::new();
    for line in fs::read_to_string(log).unwrap().lines() {
        let Some((name, arguments)) = line.split_once('(') else { continue };
        let count: &mut u32 = counts.entry(name.to_owned()).or_default();
        *count += 1;
        let only_opens = name.starts_with("open") && !arguments.contains("O_CREAT");
        let logs = name == "write" && (arguments.starts_with("1,") || arguments.starts_with("2,"));
        if !only_opens && !logs {
            calls.push((name.to_owned(), *count));
        }
    }
    calls
}

/// Runs `work` on a new volume for each changing call, with `fault` at that call, and then runs `check`.
fn at_every_call(fault: &str, prepare: impl Fn() -> Volume, work: &Work, check: impl Fn(&Volume)) {
    let model = prepare();
    let calls = changing_calls(&model.job("r", work.clone()));
    assert!(calls.len() > 15 && calls.iter().any(|(name, _)| name.starts_with("rename")), "{calls:?}");
    for (name, nth) in &calls {
        eprintln!("{fault} at {name} number {nth} of {} calls", calls.len());
        let volume = prepare();
        let job = volume.job("r", work.clone());
        let (trace, inject) = (format!("trace={name}"), format!("inject={name}:{fault}:when={nth}"));
        let output = job.command(&["strace", "-e", &trace, "-e", &inject]).output().unwrap();
        let injected = String::from_utf8_lossy(&output.stderr).contains("(INJECTED)");
        assert!(injected || output.status.signal() == Some(libc::SIGKILL), "the fault never struck: {output:?}");
        check(&volume);
    }
}

fn staged() -> Volume {
    let volume = Volume::new();
    volume.stage("r");
    // A renewal makes the swap write to the staged file while it holds the lock, too.
    volume.server().set_identity("renewed");
    volume
}

fn swapped() -> Volume {
    let volume = Volume::new();
    volume.restore("r");
    volume.server().commit("since");
    volume
}

/// Checks that the path holds one whole database of the two, and maybe lets a server commit more to it.
/// Returns what each of the two must hold from now on.
fn one_of(volume: &Volume, either: [&[&str]; 2], restart: bool) -> [Vec<String>; 2] {
    let mut either = either.map(|entries| entries.iter().map(ToString::to_string).collect::<Vec<_>>());
    let found = volume.holds();
    let live = either.iter_mut().find(|entries| **entries == found);
    let live = live.unwrap_or_else(|| panic!("the database is neither old nor new: {found:?}"));
    if restart {
        volume.server().commit("after the restart");
        live.push("after the restart".into());
    }
    either
}

fn swap_finishes(volume: &Volume, restart: bool) {
    let [old, new] = one_of(volume, [&["old"], &["r"]], restart);
    volume.job("r", swap(Locking::Online)).swapped();
    assert_eq!((volume.holds(), volume.keeps("previous", "r")), (new, old));
    assert!(volume.has_identity("renewed"));
    assert_eq!(shelved(volume.path(), "staging"), [""; 0]);
}

fn revert_finishes(volume: &Volume, restart: bool) {
    let [old, new] = one_of(volume, [&["old"], &["r", "since"]], restart);
    assert!(volume.job("r", REVERT).reverted().is_some());
    assert_eq!((volume.holds(), volume.keeps("rejected", "r")), (old, new));
    assert_eq!(shelved(volume.path(), "previous"), [""; 0]);
}

#[test]
fn a_killed_swap_is_finished_by_the_next() {
    at_every_call(KILL, staged, &swap(Locking::Online), |volume| swap_finishes(volume, false));
}

#[test]
fn a_killed_swap_loses_nothing_that_a_restarted_server_commits() {
    at_every_call(KILL, staged, &swap(Locking::Online), |volume| swap_finishes(volume, true));
}

#[test]
fn a_swap_that_meets_a_full_disk_loses_nothing() {
    at_every_call("error=ENOSPC", staged, &swap(Locking::Online), |volume| swap_finishes(volume, true));
}

#[test]
fn a_killed_swap_is_undone_by_a_revert_that_says_whether_it_happened() {
    at_every_call(KILL, staged, &swap(Locking::Online), |volume| {
        let happened = volume.holds() == ["r"];
        let [old, _] = one_of(volume, [&["old"], &["r"]], true);
        assert_eq!(volume.job("r", REVERT).reverted().is_some(), happened);
        assert_eq!(volume.holds(), old);
        assert_eq!([shelved(volume.path(), "staging"), shelved(volume.path(), "previous")].concat(), [""; 0]);
    });
}

#[test]
fn discarding_a_killed_swap_never_discards_the_old_database() {
    at_every_call(KILL, staged, &swap(Locking::Online), |volume| {
        volume.job("r", Work::Discard).finish();
        if volume.holds() == ["old"] {
            assert_at_most_remembered(volume.path());
        } else {
            assert_eq!(volume.keeps("previous", "r"), ["old"]);
        }
    });
}

#[test]
fn a_killed_revert_is_finished_by_the_next() {
    at_every_call(KILL, swapped, &REVERT, |volume| revert_finishes(volume, false));
}

#[test]
fn a_killed_revert_loses_nothing_that_a_restarted_server_commits() {
    at_every_call(KILL, swapped, &REVERT, |volume| revert_finishes(volume, true));
}

#[test]
fn a_damaged_database_keeps_its_wal_through_a_killed_swap_or_revert() {
    let damaged = || {
        let volume = Volume::new();
        volume.stage("r").damage();
        volume
    };
    let damaged_and_swapped = || {
        let volume = damaged();
        volume.job("r", swap(Locking::Online)).swapped();
        assert!(folder(volume.path(), "previous", "r").join("kanidm.db-wal").exists());
        volume
    };
    let is_put_back = |volume: &Volume| {
        volume.job("r", REVERT).reverted();
        let wal = fs::read(volume.database().with_extension("db-wal")).unwrap();
        assert!(wal.windows(3).any(|bytes| bytes == b"old"));
        assert_eq!(fs::read(volume.database()).unwrap()[100..104], [0xff; 4]);
    };
    at_every_call(KILL, damaged, &swap(Locking::Online), is_put_back);
    at_every_call(KILL, damaged_and_swapped, &REVERT, is_put_back);
}

#[test]
fn a_killed_clear_is_finished_by_the_next() {
    at_every_call(KILL, Volume::new, &Work::Clear(KEEP), |volume| {
        if volume.database().exists() {
            assert_eq!(volume.holds(), ["old"]);
        }
        assert_eq!(volume.job("r", Work::Clear(KEEP)).finish(), Report::Tidied);
        assert_eq!(volume.keeps("previous", "r"), ["old"]);
        assert_eq!(files_under(volume.path()).len(), 3, "{:?}", files_under(volume.path()));
    });
}
