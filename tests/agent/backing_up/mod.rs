//! Taking a backup: what is stored, where, and what a failure leaves.

mod bucket_features;
mod earlier_releases;
pub mod encryption;
mod faults;
mod lines;
pub mod retention;
pub mod s3;

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    job::*,
    servers::{A, B, after_mistake},
    support::server::{DOMAIN, Server},
};

/// `patch` is merged into a request for a backup on the member's own volume.
pub fn backup(server: &Server, patch: Value) -> Job {
    let mut work = json!({"destination": {"local": {}}, "occasion": "request"});
    work.as_object_mut().unwrap().extend(patch.as_object().unwrap().clone());
    Job::on(server, "b", Work::Backup(serde_json::from_value(work).unwrap()))
}

fn dry_run(server: &Server, origin: Origin) -> Job {
    Job::on(server, "r", stage(|stage| (stage.origin, stage.dry_run) = (origin, true)))
}

fn newest() -> Origin {
    Origin::Local(LocalSource::default())
}

fn shelf(server: &Server) -> PathBuf {
    server.folder().join("backups")
}

/// Kanidm's check says no.
fn failing_verification(job: Job) -> Job {
    job.meddle("database verify", "echo 'ERROR Err(RefintNotUpheld(7))'; exit 1")
}

#[test]
fn plain_kanidmd_restores_a_backup_that_was_taken_beside_the_server() {
    let (server, password) = after_mistake();
    let BackedUp { file, flaw, .. } = backup(&server, json!({})).backed_up();
    let path = shelf(&server).join(&file.name);
    assert_eq!((flaw, file.verified, file.domain.as_str()), (None, true, DOMAIN));
    assert_eq!(file.name, format!("kanidm-backup-{:.9}-{}.json.gz", file.taken_at, file.line.as_ref().unwrap()));
    assert_eq!(
        (digest(fs::read(&path).unwrap()), fs::metadata(&path).unwrap().len()),
        (file.sha256.clone(), file.bytes)
    );
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(files_under(&shelf(&server)), [file.name.clone(), format!("{}.record", file.name)]);
    assert_no_trace(server.folder());
    assert_eq!(file.live, Some([(EntryKind::Person, 2)].into()));
    assert!(!fs::read_to_string(shelf(&server).join(format!("{}.record", file.name))).unwrap().contains(A));

    let staged = dry_run(&server, newest()).staged();
    assert_eq!((staged.backup.name, staged.backup.entries, staged.warnings), (file.name, file.entries, vec![]));

    let mut other = Server::new(DOMAIN);
    other.run(["database".as_ref(), "restore".as_ref(), path.as_os_str()]).success();
    other.start();
    assert_eq!(other.login(&password).people().unwrap(), [A, B]);
}

#[test]
fn a_killed_servers_wal_is_in_the_backup_and_stays_as_it_was() {
    let (mut server, _) = after_mistake();
    server.kill();
    let files = || [server.db_path(), server.db_path().with_extension("db-wal")].map(|path| fs::read(path).unwrap());
    let before = files();
    backup(&server, json!({})).backed_up();
    assert!(files() == before);
    assert_eq!(dry_run(&server, newest()).staged().changes.unwrap().accounts.removed.count, 0);
}

#[test]
fn it_prefers_a_folder_that_is_not_the_servers_own() {
    let server = Server::started();
    let with_own_folder = |job: Job| job.variable("KANIDM_ONLINE_BACKUP_PATH", shelf(&server).display());
    let file = with_own_folder(backup(&server, json!({}))).backed_up().file;
    assert!(!shelf(&server).exists());
    assert_eq!(with_own_folder(dry_run(&server, newest())).staged().backup.name, file.name);
}

#[test]
fn real_server_only_kanidms_rotation_leaves_ours_alone() {
    let mut server = Server::started();
    let ours = [(); 2].map(|()| backup(&server, json!({})).backed_up().file.name);
    let bait = shelf(&server).join("backup-2020-01-01T00:00:00Z.json.gz.record");
    fs::write(&bait, "").unwrap();
    server.stop();
    server.configure(&format!(
        "[online_backup]\npath = {:?}\nschedule = '* * * * * * *'\nversions = 1\n",
        shelf(&server)
    ));
    server.start();
    crate::support::wait::wait_until("Kanidm to rotate", || !bait.exists());

    let next = backup(&server, json!({})).backed_up().file.name;
    for name in ours.iter().chain([&next]) {
        assert!(shelf(&server).join(name).exists() && shelf(&server).join(format!("{name}.record")).exists(), "{name}");
    }
}

#[test]
fn a_nodes_wrong_clock_does_not_date_a_backup() {
    let (server, from) = (Server::started(), "2026-03-01T02:00:00Z");
    let stored = backup(&server, json!({"window": [from, "2026-03-01T03:00:00Z"]})).backed_up();
    assert_eq!(stored.file.taken_at.to_string(), from);
    assert!(stored.warnings[0].contains("clock"), "{:?}", stored.warnings);
}

#[test]
fn on_a_pvc_it_makes_its_folder_and_never_leaves_the_volume() {
    let server = Server::started();
    let to = |path: &str| {
        backup(&server, json!({"destination": {"persistentVolumeClaim": {"claimName": "c", "path": path}}}))
    };
    let mut job = to("/a b/$(x)/");
    let name = job.backed_up().file.name;
    assert!(
        name.starts_with("a b/$(x)/kanidm-backup-") && job.path(paths::DESTINATION_CLAIM).join(&name).exists(),
        "{name}"
    );

    to("a/../../scratch").fails(Reason::InvalidPath, &["outside PVC c"]);
    let mut linked = to("link").offer(&format!("{}/file", paths::DESTINATION_CLAIM), b"");
    std::os::unix::fs::symlink(server.folder(), linked.path(paths::DESTINATION_CLAIM).join("link")).unwrap();
    linked.fails(Reason::InvalidPath, &["outside PVC c"]);
}

#[test]
fn a_safety_backup_is_restored_only_by_name_and_its_trial_writes_nothing() {
    let (server, _) = after_mistake();
    assert_eq!(backup(&server, json!({"occasion": "safetyTrial"})).finish(), Report::Tidied);
    assert!(!shelf(&server).exists());

    let name = backup(&server, json!({"occasion": "safety"})).backed_up().file.name;
    let staged = dry_run(&server, newest()).staged();
    assert_eq!(staged.backup.name, BACKUP);
    assert!(
        staged.warnings.iter().any(|it| it.contains(&name) && it.contains("safety backup")),
        "{:?}",
        staged.warnings
    );
    dry_run(&server, Origin::Local(LocalSource { file_name: Some(name), before: None })).staged();
}
