//! Databases with many people. Cloning one person in a backup takes far less time than the API would.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use rusqlite::{Connection, types};
use serde_json::Value;

use crate::{
    harness::{Site, json, setting},
    manual,
    support::server::Server,
};

const MODEL: &str = "model-person";
const FILES: [&str; 3] = ["kanidm.db", "kanidm.db-wal", "kanidm.db-shm"];

/// A server's entry of one person, as JSON.
pub struct Model {
    entry: String,
    uuid: String,
}

impl Model {
    /// Adds the person to a running server. Also returns a backup, and `idm_admin`'s password.
    pub fn add(server: &Server) -> (Self, Value, String) {
        let password = server.reset_admin_password();
        let session = server.login(&password);
        session.add_person(MODEL).expect("the person is added");
        let uuid = session.person(MODEL).expect("an answer").expect("the person").values("uuid")[0].clone();
        let file = File::open(server.backup("model.json.gz")).expect("the backup");
        let backup: Value = serde_json::from_reader(GzDecoder::new(file)).expect("JSON");
        let mut entries = backup["entries"].as_array().expect("entries").iter().map(Value::to_string);
        let entry = entries.find(|entry| entry.contains(MODEL)).expect("the person's entry");
        (Self { entry, uuid }, backup, password)
    }

    pub fn clone_entry(&self, number: u32) -> String {
        self.entry.replace(MODEL, &format!("person-{number}")).replace(&self.uuid, &uuid_of(number))
    }

    /// The backup with the model replaced by that many clones, in its dynamic groups too.
    fn multiply(&self, mut backup: Value, people: u32) -> String {
        let entries = backup["entries"].as_array_mut().expect("entries");
        entries.retain(|entry| !entry.to_string().contains(MODEL));
        for members in entries.iter_mut().filter_map(|entry| entry.pointer_mut("/ent/V3/attrs/dynmember/RF")) {
            let members = members.as_array_mut().expect("members");
            if let Some(index) = members.iter().position(|member| *member == self.uuid) {
                members.splice(index..=index, (0..people).map(|number| json!(uuid_of(number))));
            }
        }
        entries.push(json!("@CLONES@"));
        let clones: String = (0..people).map(|number| format!(",{}", self.clone_entry(number))).collect();
        backup.to_string().replace(r#","@CLONES@""#, &clones)
    }
}

fn uuid_of(number: u32) -> String {
    format!("{:08x}-0000-4000-8000-{number:012x}", number.wrapping_mul(2_654_435_761) | 1 << 31)
}

/// A folder that outlasts the run.
pub struct Database(PathBuf);

impl Database {
    pub fn get(people: u32) -> Self {
        let folder = Path::new(&setting("BENCH_DATABASES")).join(people.to_string());
        // The password is written last.
        if !folder.join("password").exists() {
            eprintln!("making a database of {people} people");
            let mut server = Server::started();
            let (model, backup, password) = Model::add(&server);
            server.stop();
            let file = server.folder().join("many.json");
            fs::write(&file, model.multiply(backup, people)).expect("the backup is written");
            server.run([Path::new("database"), Path::new("restore"), &file]).success();
            // Its first start rebuilds the indexes, which every member would otherwise do.
            server.start();
            server.stop();
            fs::create_dir_all(&folder).expect("a folder");
            open(server.folder()).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").expect("the WAL is folded in");
            fs::copy(server.db_path(), folder.join(FILES[0])).expect("the database is copied");
            fs::write(folder.join("password"), password).expect("the password is written");
        }
        Self(folder)
    }

    /// Gives every member this database.
    pub fn install(&self, site: &mut Site) {
        manual::stop(site);
        (0..site.members).for_each(|ordinal| replace_database(&site.volume(ordinal), Some(self)));
        site.password = fs::read_to_string(self.0.join("password")).expect("the password");
        site.scale(site.members);
    }
}

pub fn open(folder: &Path) -> Connection {
    Connection::open(folder.join(FILES[0])).expect("the database opens")
}

/// Keeps nothing of a stopped member but its replication identity.
pub fn replace_database(volume: &Path, with: Option<&Database>) {
    let identity: (types::Value, types::Value) =
        open(volume).query_row("SELECT id, data FROM keyhandles", [], |row| row.try_into()).expect("an identity");
    for file in FILES.map(|name| volume.join(name)).iter().filter(|file| file.exists()) {
        fs::remove_file(file).expect("the file is removed");
    }
    let statements = match with {
        Some(Database(folder)) => {
            fs::copy(folder.join(FILES[0]), volume.join(FILES[0])).expect("the database is copied");
            // Each member makes up a server UUID of its own.
            "DELETE FROM db_sid; DELETE FROM keyhandles"
        }
        None => "CREATE TABLE keyhandles (id TEXT PRIMARY KEY, data TEXT)",
    };
    let database = open(volume);
    database.execute_batch(statements).expect("the tables are made ready");
    database.execute("INSERT INTO keyhandles VALUES (?, ?)", identity).expect("the identity is kept");
}
