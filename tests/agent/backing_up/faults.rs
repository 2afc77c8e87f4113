//! A backup that goes wrong leaves no file that looks like one, or says that it cannot be relied on.

use std::fs;

use serde_json::json;

use super::*;

#[test]
fn one_that_fails_verification_is_stored_and_says_why() {
    let server = Server::started();
    let BackedUp { file, flaw, .. } = failing_verification(backup(&server, json!({}))).backed_up();
    assert!(!file.verified && flaw.unwrap().contains("RefintNotUpheld"));
    assert!(shelf(&server).join(file.name).exists());

    let BackedUp { file, flaw, .. } = backup(&server, json!({})).meddle("database restore", "exit 0").backed_up();
    assert!(!file.verified && flaw.unwrap().contains("could not restore"));
}

#[test]
fn the_file_is_at_its_destination_before_its_proof_and_is_not_called_verified_until_then() {
    let server = Server::started();
    let records = || {
        let names = files_under(&shelf(&server)).into_iter().filter(|name| !name.ends_with(".gz"));
        names
            .map(|name| fs::read_to_string(shelf(&server).join(name)).unwrap().contains(r#""verified": true"#))
            .collect::<Vec<_>>()
    };
    let killed = backup(&server, json!({})).meddle("database restore", "kill -KILL $PPID");
    assert!(!killed.command(&[]).status().unwrap().success());
    assert_eq!(records(), [false]);
    dry_run(&server, newest()).staged();

    backup(&server, json!({})).backed_up();
    assert_eq!(records(), [false, true]);
}

#[test]
fn a_replication_key_that_kanidmd_refuses_is_left_out() {
    let server = Server::started();
    let refuses_keys = r#"if zcat "$3" | grep -q ReplicationKey; then exit 1; fi"#;
    let stored = backup(&server, json!({})).meddle("database restore", refuses_keys).backed_up();
    assert!(stored.file.verified && stored.warnings.iter().any(|it| it.contains("replication key")), "{stored:?}");
    assert_eq!(dry_run(&server, newest()).staged().backup_identity, None);
}

#[test]
fn nothing_is_stored_if_kanidmd_writes_no_whole_file() {
    let server = Server::started();
    for script in ["exit 0", r#"printf '{"version":"1.10","entries":[' | gzip >"$3"; exit 0"#] {
        backup(&server, json!({})).meddle("database backup", script).fails(Reason::BackupFailed, &["no whole backup"]);
    }
    backup(&server, json!({}))
        .meddle("database backup", "kill -KILL $$")
        .fails(Reason::BackupFailed, &["memory limit"]);
    backup(&Server::new(DOMAIN), json!({})).fails(Reason::PrimaryUnusable, &["no database"]);
    assert!(!shelf(&server).exists());
}

#[test]
fn a_full_destination_is_refused_and_left_empty() {
    let server = Server::started();
    let job = backup(&server, json!({"destination": {"persistentVolumeClaim": {"claimName": "c"}}}));
    let small = job.path(paths::DESTINATION_CLAIM);
    fs::create_dir_all(&small).unwrap();
    let script = r#"mount -t tmpfs -o size=16m none "$0" && ! "$@" >&2 && ls -A "$0""#;
    let output = job
        .command(&["unshare", "--map-root-user", "--mount", "sh", "-c", script, small.to_str().unwrap()])
        .output()
        .unwrap();
    assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
    assert!(matches!(job.report(), Some(Report::Failed(failure)) if failure.reason == Reason::InsufficientSpace));
}

#[test]
fn a_kill_while_storing_leaves_nothing_that_a_restore_would_take() {
    let server = Server::started();
    let older = backup(&server, json!({})).backed_up().file.name;
    let (folder, trace) = (shelf(&server), server.folder().join("trace"));
    // The first rename is the record's, and the second the file's.
    for rename in [1, 2] {
        let (job, kill) = (backup(&server, json!({})), format!("inject=/^rename:signal=KILL:when={rename}"));
        let strace = ["strace", "-o", trace.to_str().unwrap(), "-e", "trace=/^rename", "-e", &kill];
        assert!(!job.command(&strace).output().unwrap().status.success());
        assert!(files_under(&folder).iter().any(|name| name.starts_with(".unfinished/")));
        let Report::Listed { backups, .. } = Job::on(&server, "l", Work::List(newest().into())).finish() else {
            panic!()
        };
        assert_eq!(backups.iter().map(|it| &it.name).collect::<Vec<_>>(), [&older]);
    }
    backup(&server, json!({})).backed_up();
    assert!(files_under(&folder).iter().all(|name| name.starts_with("kanidm-backup-")));
}
