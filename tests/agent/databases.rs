//! A copy of a running server's files as the source.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use flate2::{Compression, read::GzEncoder};

use crate::{
    job::*,
    servers::{A, B, after_mistake, swap_in},
    support::server::{Outcome, Server},
};

struct Files {
    database: Vec<u8>,
    wal: Vec<u8>,
}

impl Files {
    fn of(server: &Server) -> Self {
        Self {
            database: fs::read(server.db_path()).unwrap(),
            wal: fs::read(server.folder().join("kanidm.db-wal")).unwrap(),
        }
    }

    fn write(&self, path: &Path) -> PathBuf {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, &self.database).unwrap();
        fs::write(format!("{}-wal", path.display()), &self.wal).unwrap();
        path.to_owned()
    }
}

fn named(name: &str) -> Work {
    stage(|stage| stage.origin = Origin::Local(LocalSource { file_name: Some(name.into()), before: None }))
}

fn inspect(path: &Path) -> Outcome {
    Outcome::of(Command::new(env!("CARGO_BIN_EXE_kubectl-kanidm_restore")).arg("inspect").arg(path))
}

/// A stopped server that has A and B, with B in its WAL only.
fn killed() -> (Server, String) {
    let (mut server, password) = after_mistake();
    server.login(&password).delete_person(B).unwrap();
    server.kill();
    rusqlite::Connection::open(server.db_path()).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    server.start();
    server.login(&password).add_person(B).unwrap();
    server.kill();
    (server, password)
}

#[test]
fn a_volume_copy_is_restored_with_the_write_in_its_wal_and_left_as_it_was() {
    let (mut server, password) = killed();
    let files = Files::of(&server);
    server.start();
    server.login(&password).add_person("person-c").unwrap();

    let from_claim =
        stage(|stage| stage.origin = Origin::Claim(ClaimSource { claim_name: "copy".into(), ..Default::default() }));
    let mut job = Job::on(&server, "r", from_claim);
    let copy = files.write(&job.path(paths::SOURCE_CLAIM).join("kanidm.db"));
    let staged = job.staged();

    assert_eq!((staged.backup.name.as_str(), &staged.warnings), ("kanidm.db", &vec![]));
    assert_eq!(
        staged.backup.version.unwrap(),
        directory::backup::inspect(&server.folder().join(BACKUP)).unwrap().version
    );
    assert_eq!(staged.changes.unwrap().accounts.removed.names, ["person-c"]);
    let inspected = inspect(&copy).success();
    assert!(inspected.contains("SQLite") && inspected.contains("idm.example.com"), "{inspected}");
    assert_eq!(files_under(copy.parent().unwrap()), ["kanidm.db", "kanidm.db-wal"]);
    assert!(
        fs::read(&copy).unwrap() == files.database && fs::read(copy.with_extension("db-wal")).unwrap() == files.wal
    );
    swap_in(&mut server, "r");
    assert_eq!(server.login(&password).people().unwrap(), [A, B]);
}

#[test]
fn a_copy_beside_the_live_database_is_taken_only_by_name_and_never_with_the_live_wal() {
    let (server, _) = killed();
    let files = Files::of(&server);
    let gzip = |bytes: &[u8], name: &str| {
        let mut file = fs::File::create(server.folder().join(name)).unwrap();
        std::io::copy(&mut GzEncoder::new(bytes, Compression::fast()), &mut file).unwrap();
    };
    gzip(&files.database, "copy.db.gz");
    gzip(&files.wal, "copy.db-wal.gz");
    let whole = Job::on(&server, "r", named("copy.db.gz")).staged();
    assert_eq!((whole.changes.unwrap().removed, whole.warnings), (0, vec![]));

    fs::create_dir(server.folder().join("backups")).unwrap();
    fs::write(server.folder().join("backups/kanidm.db"), &files.database).unwrap();
    let alone = Job::on(&server, "alone", named("kanidm.db")).staged();
    assert_eq!(alone.changes.unwrap().accounts.removed.names, [B]);
    assert!(alone.warnings.concat().contains("No WAL"), "{:?}", alone.warnings);

    let newest =
        Job::on(&server, "newest", stage(|stage| stage.origin = Origin::Local(LocalSource::default()))).staged();
    assert_eq!(newest.backup.name, BACKUP);
    assert!(newest.warnings.len() == 2 && newest.warnings.concat().contains("copy.db.gz"), "{:?}", newest.warnings);
    Job::on(&server, "live", named(server.db_path().to_str().unwrap())).fails(Reason::InvalidPath, &["live database"]);
}

#[test]
fn a_torn_copy_is_refused_by_name() {
    let (mut server, password) = killed();
    let Files { database, wal } = Files::of(&server);
    server.start();
    server.login(&password).add_person("person-c").unwrap();
    server.kill();
    rusqlite::Connection::open(server.db_path()).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let later = fs::read(server.db_path()).unwrap();
    let changed =
        |bytes: &[u8], at: usize, length: usize| [&bytes[..at], &vec![0x55; length], &bytes[at + length..]].concat();
    let half = database.len() / 8192 * 4096;

    for (database, wal, how) in [
        (database[..half + 100].to_vec(), wal.clone(), "middle of a page"),
        (database[..half].to_vec(), wal.clone(), "SQLite"),
        (changed(&database, half, 40960), wal.clone(), "SQLite"),
        (database.clone(), wal[..wal.len() - 100].to_vec(), "cut off"),
        (database.clone(), changed(&wal, wal.len() - 100, 50), "WAL is damaged"),
        (database.clone(), vec![0x55; 5000], "not its WAL"),
        (later, wal.clone(), ""),
    ] {
        let copy = Files { database, wal }.write(&server.folder().join("copy.db"));
        Job::on(&server, "r", named("copy.db")).fails(Reason::BackupInvalid, &["copy.db", "torn", how]);
        assert_no_trace(server.folder());
        assert!(inspect(&copy).log.contains("torn"));
    }
}

#[test]
fn a_domain_that_was_renamed_since_is_told_from_another() {
    let (server, _) = after_mistake();
    let job = || Job::on(&server, "r", stage(|_| {})).variable("KANIDM_DOMAIN", "new.example.com");
    job().fails(Reason::WrongDomain, &["renamed", "new.example.com", "domain rename"]);
    let other = Server::new("new.example.com");
    fs::copy(server.folder().join(BACKUP), other.folder().join(BACKUP)).unwrap();
    let message = Job::on(&other, "r", stage(|_| {})).fails(Reason::WrongDomain, &["Choose a backup of this domain"]);
    assert!(!message.contains("renamed"));
}
