//! Carrying on from what the agents of 965e109 and 43ae573 left. Each folder in `tests/fixtures` has a README.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, MAIN_DB};

use crate::{
    job::*,
    mock::Volume,
    servers::{A, B, after_mistake, fingerprint, swap_in},
    support::{
        client::Session,
        pair::{Link, peer_table, wait_for_person},
        server::{DOMAIN, Server},
    },
};

/// The restore that the fixtures belong to.
const OLD: &str = "mistake";
const SEALING_KEY: [u8; 32] = [7; 32];

fn fixture(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(path)
}

fn old_report(task: &str) -> Report {
    let message = fs::read_to_string(fixture(&format!("965e109/reports/{task}.json"))).unwrap();
    Report::from_message(&message).expect("a report")
}

/// Copies a fixture onto `volume`, with `database` in place of its empty database file.
fn lay_out(name: &str, volume: &Path, database: &[u8]) {
    lay_out_of("965e109", name, volume, database);
}

fn lay_out_of(release: &str, name: &str, volume: &Path, database: &[u8]) {
    let source = fixture(release).join("volumes").join(name);
    let files = files_under(&source);
    assert!(!files.is_empty(), "there is no fixture {name}");
    for file in files {
        let content = if file.ends_with(".db") { database.to_vec() } else { fs::read(source.join(&file)).unwrap() };
        let path = volume.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

fn snapshot(database: &Path) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("copy.db");
    Connection::open(database).unwrap().backup(MAIN_DB, &copy, None::<fn(_)>).unwrap();
    fs::read(copy).unwrap()
}

/// A running server that has A, with a fixture whose kept database has B too; and its admin's password.
fn after_swap(name: &str) -> (Server, String) {
    let (server, password) = after_mistake();
    lay_out(name, server.folder(), &snapshot(&server.db_path()));
    server.login(&password).delete_person(B).unwrap();
    (server, password)
}

fn revert(server: &mut Server) {
    let mut job = Job::on(server, OLD, REVERT).armed();
    server.kill();
    assert_ne!(job.reverted(), None);
    server.start();
}

#[test]
fn a_database_that_was_staged_is_swapped_in_with_its_identity() {
    let mut server = Server::started();
    let password = server.reset_admin_password();
    let session = server.login(&password);
    session.add_person(A).unwrap();
    lay_out("staged", server.folder(), &snapshot(&server.db_path()));
    session.add_person(B).unwrap();

    swap_in(&mut server, OLD);

    let Report::Staged(staged) = old_report("stage") else { panic!("not staged") };
    assert_eq!(server.login(&password).people().unwrap(), [A]);
    assert_eq!(fingerprint(&server), staged.backup_identity);
    assert_eq!(shelved(server.folder(), "previous"), [OLD]);
    assert_eq!(shelved(server.folder(), "staging"), [""; 0]);
}

#[test]
fn what_43ae573_has_previewed_goes_in_with_the_credentials_that_it_showed() {
    /// The entry that the partial fixture names.
    const CHOSEN: &str = "c07312b4-7b4d-49c1-abd6-ef9472422f8b";
    for (name, keeps, people) in [("whole", false, &[A][..]), ("kept", true, &[A]), ("partial", false, &[A, B])] {
        let mut server = Server::started();
        let password = server.reset_admin_password();
        let session = server.login(&password);
        let person = serde_json::json!({"attrs": {"name": [A], "displayname": [A], "uuid": [CHOSEN]}});
        session.call::<()>(reqwest::Method::POST, "person", Some(person)).unwrap();
        let old = server.reset_password(A);
        lay_out_of("43ae573", &format!("staged-{name}"), server.folder(), &snapshot(&server.db_path()));
        let new = server.reset_password(A);
        session.add_person(B).unwrap();

        swap_in(&mut server, OLD);

        assert_eq!(server.login(&password).people().unwrap(), people);
        assert!(server.client().login(A, if keeps { &new } else { &old }).is_ok(), "{name}");
    }
}

#[test]
fn a_stage_that_runs_again_insists_on_the_backup_that_was_chosen() {
    let (server, _) = after_mistake();
    lay_out("staged", server.folder(), b"");
    Job::on(&server, OLD, stage(|_| {})).fails(Reason::ChecksumMismatch, &[BACKUP]);
}

#[test]
fn a_swap_that_was_killed_after_its_rename_is_finished_and_can_be_reverted() {
    let (mut server, password) = after_swap("half-swapped");

    Job::on(&server, OLD, swap(Locking::Online)).swapped();
    assert_eq!(server.login(&password).people().unwrap(), [A]);
    assert_eq!(shelved(server.folder(), "staging"), [""; 0]);

    revert(&mut server);
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
}

#[test]
fn a_finished_swap_is_not_repeated_and_can_be_reverted() {
    let (mut server, password) = after_swap("swapped");

    assert_eq!(Job::on(&server, OLD, swap(Locking::Online)).finish(), old_report("swap"));
    assert_eq!(server.login(&password).people().unwrap(), [A]);

    revert(&mut server);
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
}

#[test]
fn a_completed_restore_is_undone() {
    let (mut server, password) = after_swap("swapped");

    let undo = stage(|stage| stage.origin = Origin::Previous(PreviousSource { restore_name: None }));
    assert_eq!(Job::on(&server, "undo", undo).staged().backup.name, OLD);
    swap_in(&mut server, "undo");

    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
}

#[test]
fn a_finished_revert_or_seed_is_not_repeated() {
    let seed = Seed {
        domain_uuid: uuid::Uuid::nil(),
        primary: Certificate(String::new()).fingerprint(),
        set_aside: KEEP,
        supply: None,
    };
    for (name, task, work) in [("reverted", "revert", REVERT), ("seeded", "seed", Work::Seed(seed))] {
        let volume = Volume::new();
        lay_out(name, volume.path(), &snapshot(&Volume::new().database()));
        assert_eq!(volume.job(OLD, work).finish(), old_report(task));
        assert_eq!(volume.holds(), ["old"]);
    }
}

#[test]
fn a_sealed_identity_seeds_a_member_that_its_primary_knows() {
    let Report::Surveyed { member, sealed } = old_report("survey") else { panic!("not surveyed") };
    let certificate = &member.identity.certificate().unwrap().0;
    let (mut primary, mut secondary) = (Server::started(), Server::new(DOMAIN));
    let password = primary.reset_admin_password();
    let link = |automatic_refresh| Link::MutualPull { automatic_refresh };
    secondary.configure(&peer_table(&primary.replication_origin(), &primary.certificate(), link(true)));
    primary.configure(&peer_table(&secondary.replication_origin(), certificate, link(false)));
    primary.stop();
    primary.start();
    primary.login(&password).add_person(A).unwrap();
    let (supplier, _) = Job::on(&primary, OLD, survey(|_| {})).surveyed();
    let seed = Seed {
        domain_uuid: supplier.domain_uuid.unwrap(),
        primary: supplier.identity.fingerprint().unwrap(),
        set_aside: KEEP,
        supply: None,
    };
    let mut job = Job::on(&secondary, OLD, Work::Seed(seed))
        .offer(paths::SEALING_KEY, &SEALING_KEY)
        .offer(paths::SEALED_IDENTITY, sealed.unwrap().0.as_bytes());
    job.task.member = "idm-1".into();

    assert_eq!(job.finish(), Report::Seeded);

    secondary.start();
    assert_eq!(fingerprint(&secondary), member.identity.fingerprint());
    secondary.login(&password).add_person(B).unwrap();
    wait_for_person(&primary, &password, B);
    assert_eq!(secondary.login(&password).people().unwrap(), [A, B]);
}

#[test]
fn a_volumes_restores_with_their_outcomes_and_last_writes_are_read() {
    let (mut server, password) = after_mistake();
    lay_out_of("current", "restored-twice", server.folder(), &snapshot(&server.db_path()));

    let Report::Swapped { outcome, .. } = Job::on(&server, "r", swap(Locking::Online)).finish() else { panic!() };
    assert_eq!(outcome.unwrap().changes.unwrap().accounts.revived.names, ["alice"]);
    let mut again = Job::on(&server, "whole", stage(|_| {}));
    again.task.restore.uid = "applied-again".into();
    again.fails(Reason::AlreadyRestored, &["whole"]);

    // The others are changes to entries that only the fixture's own database had.
    let path = folder(server.folder(), "previous", "r").join("last-writes.json");
    let mut writes: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    writes["entries"].as_array_mut().unwrap().retain(|entry| entry.to_string().contains("dave"));
    // The fixture is of Kanidm 1.7, and later series refuse this attribute.
    writes["entries"][0]["ent"]["V3"]["attrs"].as_object_mut().unwrap().remove("id_verification_eckey").unwrap();
    fs::write(path, writes.to_string()).unwrap();
    let previous = Origin::Previous(PreviousSource { restore_name: Some("r".into()) });
    Job::on(&server, "undo", stage(|stage| stage.origin = previous)).staged();
    swap_in(&mut server, "undo");
    assert!(server.login(&password).has_person("dave").unwrap(), "only the last writes have them");
}

#[test]
fn a_record_with_a_line_counts_and_a_pin_is_read_whole() {
    let stored: serde_json::Value =
        serde_json::from_slice(&fs::read(fixture("current/pinning.record")).unwrap()).unwrap();
    let record: ::storage::record::Record = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!((record.pins[0].lost, serde_json::json!(record)), (4, stored));
}

/// The entries of the fixtures of a revert. `bob` is in `staff`.
fn with_reverts_entries() -> (Server, String) {
    let server = Server::started();
    let password = server.reset_admin_password();
    (0..3).for_each(|number| add_reverts_entry(&server.login(&password), number));
    server.login(&password).add_member("staff", "bob").unwrap();
    (server, password)
}

fn add_reverts_entry(admin: &Session, number: usize) {
    let (kind, name) = [("person", "alice"), ("person", "bob"), ("group", "staff"), ("person", "carol")][number];
    let mut attrs =
        serde_json::json!({"name": [name], "uuid": [format!("c07312b4-7b4d-49c1-abd6-ef947242000{number}")]});
    if kind == "person" {
        attrs["displayname"] = attrs["name"].clone();
    }
    admin.call::<()>(reqwest::Method::POST, kind, Some(serde_json::json!({"attrs": attrs}))).unwrap();
}

fn make_reverts_mistake(admin: &Session) {
    admin.set("person/alice", "displayname", "oops").and(admin.add_member("staff", "alice")).unwrap();
    admin.delete_person("bob").unwrap();
    add_reverts_entry(admin, 3);
}

fn reverts_state(admin: &Session) -> [Vec<String>; 3] {
    let alice = admin.person("alice").unwrap().unwrap();
    [admin.people().unwrap(), admin.members("staff").unwrap(), alice.values("displayname").to_vec()]
}

#[test]
fn a_revert_that_was_staged_is_swapped_in() {
    let (mut server, password) = with_reverts_entries();
    let before = reverts_state(&server.login(&password));
    make_reverts_mistake(&server.login(&password));
    lay_out_of("current", "staged-revert", server.folder(), &snapshot(&server.db_path()));

    swap_in(&mut server, "r");

    assert_eq!(reverts_state(&server.login(&password)), before);
}

#[test]
fn a_completed_revert_is_undone_alone() {
    let (mut server, password) = with_reverts_entries();
    let admin = server.login(&password);
    add_reverts_entry(&admin, 3);
    admin.delete_person("carol").unwrap();
    lay_out_of("current", "reverted", server.folder(), &snapshot(&server.db_path()));
    admin.add_person("dave").unwrap();

    let undo = stage(|stage| stage.origin = Origin::Previous(PreviousSource { restore_name: None }));
    Job::on(&server, "undo", undo).staged();
    swap_in(&mut server, "undo");

    assert_eq!(reverts_state(&server.login(&password)), [&["alice", "carol", "dave"][..], &["alice"], &["oops"]]);
}

#[test]
fn a_change_that_was_offered_to_the_secondaries_is_rolled_back_by_its_inverse() {
    let (mut server, password) = with_reverts_entries();
    lay_out_of("current", "offered", server.folder(), &snapshot(&server.db_path()));
    server.login(&password).add_person("dave").unwrap();

    let mut job = Job::on(&server, "r", REVERT).armed();
    server.kill();
    assert_ne!(job.reverted(), None);
    server.start();

    assert_eq!(server.login(&password).people().unwrap(), ["alice", "dave"]);
}

#[test]
fn a_checkpoint_of_a_change_that_is_made_again_is_read_whole() {
    let stored: serde_json::Value =
        serde_json::from_slice(&fs::read(fixture("current/replicating.checkpoint")).unwrap()).unwrap();
    let checkpoint: api::Checkpoint = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!((checkpoint.replication.as_ref().unwrap().round, serde_json::json!(checkpoint)), (1, stored));
}
