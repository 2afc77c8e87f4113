//! A volume whose databases SQLite made directly, for tests that need hundreds of them or exact contents.

use std::{
    fs,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, config::DbConfig};
use serde_json::json;
use tempfile::TempDir;
use uuid::Uuid;

use crate::job::*;

pub const DOMAIN_UUID: Uuid = Uuid::from_u128(0xd0);
const KEY_ID: &[u8] = br#""ReplicationKey""#;

pub struct Volume(TempDir);

impl Volume {
    /// With a configuration and no database.
    pub fn empty() -> Self {
        let volume = Self(TempDir::with_prefix("volume-").unwrap());
        volume.configure("");
        volume
    }

    /// Its database has the identity `own` and holds `old`, which is still in the WAL.
    pub fn new() -> Self {
        let volume = Self::empty();
        create(&volume.database(), "own");
        volume.server().commit("old");
        volume
    }

    pub fn configure(&self, more: &str) {
        let config = format!(
            "domain = 'idm.example.com'\norigin = 'https://idm.example.com'\ndb_path = '{}'\n\
             tls_chain = '/absent/chain.pem'\ntls_key = '/absent/key.pem'\n{more}",
            self.database().display()
        );
        fs::write(self.path().join("server.toml"), config).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn database(&self) -> PathBuf {
        self.path().join("kanidm.db")
    }

    pub fn job(&self, restore: &str, work: Work) -> Job {
        Job::new(self.path(), restore, work)
    }

    pub fn server(&self) -> MockServer {
        MockServer::open(&self.database())
    }

    /// Leaves what a stage does, in format 1. The staged database holds the restore's name.
    pub fn stage(&self, restore: &str) -> &Self {
        let folder = folder(self.path(), "staging", restore);
        fs::create_dir_all(&folder).unwrap();
        create(&folder.join("kanidm.db"), "trial");
        MockServer::open(&folder.join("kanidm.db")).commit(restore);
        let manifest =
            json!({"format": 1, "own": key_handle("own"), "ownDomain": DOMAIN_UUID, "backup": key_handle("backup")});
        fs::write(folder.join("staged.json"), manifest.to_string()).unwrap();
        self
    }

    /// Stages and swaps.
    pub fn restore(&self, restore: &str) -> jiff::Timestamp {
        self.stage(restore).job(restore, swap(Locking::Stopped)).swapped()
    }

    pub fn holds(&self) -> Vec<String> {
        contents(&self.database())
    }

    /// What the database that a restore put on a shelf holds.
    pub fn keeps(&self, shelf: &str, restore: &str) -> Vec<String> {
        contents(&folder(self.path(), shelf, restore).join("kanidm.db"))
    }

    /// Whether the live database has the identity called `name`.
    pub fn has_identity(&self, name: &str) -> bool {
        let query = "SELECT data FROM keyhandles WHERE id = ?1";
        let stored: Vec<u8> = self.server().0.query_row(query, [KEY_ID], |row| row.get(0)).unwrap();
        stored == key_handle(name).as_bytes()
    }

    /// Overwrites the table of tables, so that SQLite can read nothing.
    pub fn damage(&self) {
        let file = fs::OpenOptions::new().write(true).open(self.database()).unwrap();
        file.write_all_at(&[0xff; 3996], 100).unwrap();
    }
}

/// Holds SQLite's lock as kanidmd does, and leaves its WAL when dropped, as a killed one does.
pub struct MockServer(pub Connection);

impl MockServer {
    fn open(path: &Path) -> Self {
        let connection = Connection::open(path).unwrap();
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF; SELECT count(*) FROM id2entry").unwrap();
        Self(connection)
    }

    pub fn commit(&self, entry: &str) {
        self.0.execute("INSERT INTO id2entry (data) VALUES (?1)", [entry.as_bytes()]).unwrap();
    }

    pub fn set_identity(&self, name: &str) {
        set_identity(&self.0, name);
    }
}

fn key_handle(name: &str) -> String {
    json!({"X509Key": {"private": format!("secret-of-{name}"), "x509": name}}).to_string()
}

fn set_identity(connection: &Connection, name: &str) {
    connection.execute("REPLACE INTO keyhandles VALUES (?1, ?2)", [KEY_ID, key_handle(name).as_bytes()]).unwrap();
}

fn create(path: &Path, identity: &str) {
    let connection = Connection::open(path).unwrap();
    let tables = "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
        CREATE TABLE id2entry (id INTEGER PRIMARY KEY ASC, data BLOB NOT NULL);
        CREATE TABLE db_did (id INTEGER PRIMARY KEY ASC, data BLOB NOT NULL);
        CREATE TABLE keyhandles (id TEXT PRIMARY KEY, data TEXT);
        CREATE TABLE ruv (cid TEXT PRIMARY KEY)";
    connection.execute_batch(tables).unwrap();
    connection.execute("INSERT INTO db_did VALUES (2, ?1)", [serde_json::to_vec(&DOMAIN_UUID).unwrap()]).unwrap();
    set_identity(&connection, identity);
}

/// What a server that started now would find. It reads a copy, so the original stays as it is.
/// Copying drops this process's locks on the file: call it with no [`MockServer`] open.
#[track_caller]
fn contents(path: &Path) -> Vec<String> {
    let folder = TempDir::new().unwrap();
    let copy = folder.path().join("kanidm.db");
    fs::copy(path, &copy).unwrap();
    if path.with_extension("db-wal").exists() {
        fs::copy(path.with_extension("db-wal"), copy.with_extension("db-wal")).unwrap();
    }
    let server = MockServer::open(&copy);
    assert_eq!(server.0.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
    let mut select = server.0.prepare("SELECT CAST(data AS TEXT) FROM id2entry ORDER BY id").unwrap();
    select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}
