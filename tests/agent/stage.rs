//! Staging beside a live server.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use nix::sys::signal::Signal;

use crate::{
    job::*,
    servers::{A, B, after_mistake, backed_up, fingerprint, swap_in},
    support::{
        server::{DOMAIN, Server, kanidmd},
        wait::{wait_for, wait_until},
    },
};

#[test]
fn a_backup_is_staged_beside_the_server_and_served_with_its_identity_after_the_swap() {
    let (mut server, password) = after_mistake();
    let identity = fingerprint(&server);
    // The variables are the live server's. If they reached the trial, it would restore over the live database.
    let mut job = Job::on(&server, "r", stage(|_| {}))
        .variable("KANIDM_DB_PATH", server.db_path().display())
        .variable("KANIDM_ADMIN_BIND_PATH", server.folder().join("kanidmd.sock").display());
    let staged = job.staged();

    assert!(staged.primary.lock_seen && matches!(staged.primary.identity, Identity::Found(_)));
    assert_eq!((staged.primary.identity.fingerprint(), &staged.backup_identity), (identity.clone(), &identity));
    assert_eq!((staged.primary.domain_uuid, staged.backup.domain.as_str()), (Some(staged.domain_uuid), DOMAIN));
    assert_eq!(staged.changes.unwrap().accounts.removed.names, [B]);
    assert_eq!((staged.admin_changed, staged.warnings), (false, vec![]));
    let folder = folder(server.folder(), "staging", "r");
    assert_eq!(files_under(&folder), ["choice.json", "kanidm.db", "staged.json"]);
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
    assert_eq!(fingerprint(&server), identity, "the admin socket still works");

    swap_in(&mut server, "r");
    assert_eq!(server.login(&password).people().unwrap(), [A]);
    assert_eq!(fingerprint(&server), identity);
}

#[test]
fn a_primary_that_lost_its_database_is_staged_with_a_new_identity() {
    let mut server = backed_up();
    fs::remove_file(server.db_path()).unwrap();
    let staged = Job::on(&server, "r", stage(|_| {})).staged();
    assert!(matches!(staged.primary.identity, Identity::Made(_)));
    assert_eq!((staged.primary.domain_uuid, staged.changes, staged.admin_changed), (None, None, true));
    assert!(!server.db_path().exists());

    Job::on(&server, "r", swap(Locking::Online)).swapped();
    server.start();
    assert_eq!(fingerprint(&server), staged.primary.identity.fingerprint());
    assert_ne!(fingerprint(&server), staged.backup_identity);
}

#[test]
fn a_dry_run_leaves_nothing_and_a_real_one_sweeps_only_idle_folders() {
    let server = backed_up();
    let dry_run = stage(|stage| stage.dry_run = true);
    let before = files_under(server.folder());
    Job::on(&server, "dry", dry_run.clone()).staged();
    assert_no_trace(server.folder());
    assert_eq!(files_under(server.folder()), before);

    for restore in ["busy", "idle"] {
        fs::create_dir_all(folder(server.folder(), "staging", restore)).unwrap();
        fs::write(folder(server.folder(), "staging", restore).join("kanidm.db"), "partial").unwrap();
    }
    let busy = File::open(folder(server.folder(), "staging", "busy")).unwrap();
    busy.lock().unwrap();
    Job::on(&server, "dry", dry_run).staged();
    assert_eq!(shelved(server.folder(), "staging"), ["busy", "idle"]);
    Job::on(&server, "real", stage(|_| {})).staged();
    assert_eq!(shelved(server.folder(), "staging"), ["busy", "real"]);
}

#[test]
fn a_backup_that_does_not_suit_is_refused_with_both_values_and_leaves_nothing() {
    let server = backed_up();
    let job = || Job::on(&server, "r", stage(|_| {}));
    let series = directory::backup::inspect(&server.folder().join(BACKUP)).unwrap().version;
    let too_old = stage(|stage| stage.max_age = Some("0s".parse().unwrap()));
    let cases: [(Job, Reason, &[&str]); 4] = [
        (job().variable("KANIDM_DOMAIN", "other.example.com"), Reason::WrongDomain, &[DOMAIN, "other.example.com"]),
        (job().meddle("version", "echo kanidmd 9.9.1; exit"), Reason::WrongVersion, &[&series, "9.9"]),
        (Job::on(&server, "r", too_old), Reason::BackupTooOld, &[BACKUP, "maxAge is 0s"]),
        (job().meddle("version", "exit 127"), Reason::UnsupportedTarget, &["targetRef.container"]),
    ];
    for (mut job, reason, parts) in cases {
        job.fails(reason, parts);
        assert_no_trace(server.folder());
    }
}

#[test]
fn kanidmd_is_judged_by_what_it_leaves_and_quoted_without_secrets() {
    let server = backed_up();
    let job = || Job::on(&server, "r", stage(|_| {}));
    let complain = r#"printf '\033[31mERROR\033[0m [error]: RefintNotUpheld(7) | secret: "hunter2"\n'; exit 1"#;
    let cases: [(Job, Reason, &[&str]); 6] = [
        (job().meddle("database restore", "exit 0"), Reason::RestoreFailed, &[BACKUP]),
        (job().meddle("database restore", "set -- database restore /absent"), Reason::RestoreFailed, &["/absent"]),
        (job().meddle("database restore", "kill -KILL $$"), Reason::RestoreFailed, &["memory"]),
        (job().meddle("database verify", "exit 0"), Reason::FailedVerify, &["spec.allow"]),
        (job().meddle("database verify", complain), Reason::FailedVerify, &["RefintNotUpheld(7)"]),
        (job().variable("KANIDM_TLS_KEY", "/absent/key.pem"), Reason::BootFailed, &["/absent/key.pem"]),
    ];
    for (mut job, reason, parts) in cases {
        let message = job.fails(reason, parts);
        assert!(!message.contains("hunter2") && !message.contains('\x1b'), "{message}");
        assert_no_trace(server.folder());
    }
    let allowed = stage(|stage| stage.allow_failed_verify = true);
    let staged = Job::on(&server, "r", allowed).meddle("database verify", complain).staged();
    assert!(staged.warnings[0].contains("RefintNotUpheld(7)"), "{:?}", staged.warnings);
}

/// Starts a stage whose kanidmd hangs in the middle of its restore, and returns that process's folder in /proc.
fn hanging(server: &Server, work: Work) -> (Job, String) {
    let job = Job::on(server, "r", work).meddle("database restore", r#"echo $$ >"$0.pid"; exec sleep 600"#).start();
    let pid: u32 = wait_for("kanidmd", || fs::read_to_string(job.path("kanidmd.pid")).ok()?.trim().parse().ok());
    assert!(files_under(&folder(server.folder(), "staging", "r")).len() > 1, "the plaintext is there");
    (job, format!("/proc/{pid}"))
}

#[test]
fn sigterm_stops_kanidmd_and_removes_the_plaintext_and_the_retry_finishes() {
    let server = backed_up();
    let (mut job, process) = hanging(&server, stage(|stage| stage.dry_run = true));
    job.signal(Signal::SIGTERM);
    assert!(!Path::new(&process).exists());
    assert_no_trace(server.folder());

    hanging(&server, stage(|_| {})).0.signal(Signal::SIGTERM);
    assert_eq!(files_under(&folder(server.folder(), "staging", "r")), ["choice.json"]);
    Job::on(&server, "r", stage(|_| {})).staged();
}

#[test]
fn a_killed_stage_takes_kanidmd_with_it_and_is_never_swapped_in() {
    let server = backed_up();
    let (mut job, process) = hanging(&server, stage(|_| {}));
    job.signal(Signal::SIGKILL);
    // A process that has died has no command line, even if nobody has reaped it.
    wait_until("kanidmd to die", || fs::read(format!("{process}/cmdline")).unwrap_or_default().is_empty());
    Job::on(&server, "r", swap(Locking::Online)).fails(Reason::SwapFailed, &["no staged database"]);
    Job::on(&server, "r", stage(|_| {})).staged();
    assert_eq!(files_under(&folder(server.folder(), "staging", "r")), ["choice.json", "kanidm.db", "staged.json"]);
}

#[test]
fn listing_names_the_backups_and_changes_nothing() {
    let server = backed_up();
    let name = "backup-2026-01-02T03:04:05Z.json.gz";
    fs::rename(server.folder().join(BACKUP), server.folder().join(name)).unwrap();
    let report = Job::on(&server, "r", Work::List(Box::new(Origin::Local(LocalSource::default())))).finish();
    assert!(
        matches!(&report, Report::Listed { backups, total: 1, .. } if backups[0].name.ends_with(name)),
        "{report:?}"
    );
    assert_no_trace(server.folder());
}

#[test]
fn a_kanidmd_that_a_script_runs_as_its_child_is_stopped_too() {
    let server = backed_up();
    let as_child = format!(r#"'{}' "$@" & echo $! >"$0.pid"; wait; exit"#, kanidmd().display());
    let mut job = Job::on(&server, "r", stage(|_| {})).meddle("server", &as_child);
    job.staged();
    let pid = fs::read_to_string(job.path("kanidmd.pid")).unwrap();
    assert_eq!(fs::read(format!("/proc/{}/cmdline", pid.trim())).unwrap_or_default(), b"");
}

#[test]
fn a_volume_without_hard_links_is_refused_before_anything_is_restored() {
    let volume = crate::mock::Volume::new();
    let job = volume.job("r", stage(|_| {}));
    job.command(&["strace", "-e", "trace=linkat", "-e", "inject=linkat:error=EPERM"]).output().unwrap();
    let Some(Report::Failed(failure)) = job.report() else { panic!("{:?}", job.report()) };
    assert!(failure.reason == Reason::VolumeUnusable && failure.message.contains("hard links"), "{failure}");
    assert_no_trace(volume.path());
}

#[test]
fn a_staged_database_has_every_index_though_one_pass_of_indexing_is_spared() {
    let server = backed_up();
    Job::on(&server, "r", stage(|_| {})).staged();
    let staged = folder(server.folder(), "staging", "r").join("kanidm.db");
    crate::merging::properties::assert_sound(&server, &staged);
    let tables = |file| -> u32 {
        let database = rusqlite::Connection::open(file).unwrap();
        database.query_row("SELECT count(*) FROM sqlite_master", [], |row| row.get(0)).unwrap()
    };
    assert_eq!(tables(staged.with_file_name("rebuilt.db")), tables(staged));
}
