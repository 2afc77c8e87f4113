//! Databases with many people. Cloning one person in a backup takes far less time than the API would.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use directory::load;
use flate2::read::GzDecoder;
use rusqlite::{Connection, types};
use serde_json::Value;

use crate::{
    harness::{Site, json, setting},
    manual,
    support::server::Server,
};

const MODEL: &str = "model-person";
const MODEL_GROUP: &str = "model-group";
const GROUP_SIZE: u32 = 20;
const SESSIONS: usize = 2;
const FILES: [&str; 3] = ["kanidm.db", "kanidm.db-wal", "kanidm.db-shm"];

/// A backup with one person, who has a password, sessions, a mail address and a group.
struct Model {
    backup: Value,
    person: Value,
    group: Value,
}

impl Model {
    /// Also returns `idm_admin`'s password.
    fn add(server: &Server) -> (Self, String) {
        let password = server.reset_admin_password();
        let admin = server.login(&password);
        admin
            .add_person(MODEL)
            .and(admin.add_group(MODEL_GROUP))
            .and(admin.add_member(MODEL_GROUP, MODEL))
            .expect("the entries");
        admin.set(&format!("person/{MODEL}"), "mail", &format!("{MODEL}@example.com")).expect("the address");
        let own = server.reset_password(MODEL);
        (0..SESSIONS).for_each(|_| drop(server.client().login(MODEL, &own).expect("a login")));
        // Kanidm records a session after it has answered.
        std::thread::sleep(Duration::from_secs(2));
        let file = File::open(server.backup("model.json.gz")).expect("the backup");
        let mut backup: Value = serde_json::from_reader(GzDecoder::new(file)).expect("JSON");
        let entries = backup["entries"].as_array_mut().expect("entries");
        let [person, group] = [MODEL, MODEL_GROUP].map(|name| {
            let place = entries.iter().position(|entry| entry["ent"]["V3"]["attrs"]["name"]["N8"][0] == name);
            entries.remove(place.expect("the entry"))
        });
        (Self { backup, person, group }, password)
    }

    /// Writes the backup with that many people in the model's place, each with IDs and a password hash of their own.
    fn multiply(mut self, people: u32, to: &mut impl Write) -> io::Result<()> {
        let text = |entry: &Value, path: &str| {
            entry.pointer(&format!("/ent/V3/attrs/{path}")).and_then(Value::as_str).expect(path).to_owned()
        };
        let (person_id, group_id) = (text(&self.person, "uuid/UU/0"), text(&self.group, "uuid/UU/0"));
        let sessions = (0..SESSIONS).map(|number| format!("user_auth_token_session/AS/{number}/V4/u"));
        let ids: Vec<_> =
            sessions.chain(["primary_credential/CR/0/d/uuid".into()]).map(|it| text(&self.person, &it)).collect();
        let hashes =
            ["s", "k"].map(|part| text(&self.person, &format!("primary_credential/CR/0/d/password/ARGON2ID/{part}")));

        let entries = self.backup["entries"].as_array_mut().expect("entries");
        for members in entries.iter_mut().filter_map(|entry| entry.pointer_mut("/ent/V3/attrs/dynmember/RF")) {
            let members = members.as_array_mut().expect("members");
            if let Some(index) = members.iter().position(|member| *member == person_id) {
                members.splice(index..=index, (0..people).map(|number| json!(uuid_of(0, number))));
            }
        }
        entries.push(json!("@CLONES@"));
        let (backup, person, group) = (self.backup.to_string(), self.person.to_string(), self.group.to_string());
        let (head, tail) = backup.split_once(r#","@CLONES@""#).expect("the mark");
        write!(to, "{head}")?;
        let mut rng = fastrand::Rng::with_seed(0);
        for number in 0..people {
            let own = person.replace(MODEL, &format!("person-{number}")).replace(&person_id, &uuid_of(0, number));
            let own = own.replace(&group_id, &uuid_of(1, number / GROUP_SIZE));
            let own = (2..).zip(&ids).fold(own, |own, (kind, id)| own.replace(id, &uuid_of(kind, number)));
            let random = |own: String, hash: &String| {
                own.replace(&hash[..20], &String::from_iter((0..20).map(|_| rng.alphanumeric())))
            };
            write!(to, ",{}", hashes.iter().fold(own, random))?;
        }
        for number in 0..people.div_ceil(GROUP_SIZE) {
            let members = (number * GROUP_SIZE..people.min((number + 1) * GROUP_SIZE)).map(|it| uuid_of(0, it));
            let own = group.replace(MODEL_GROUP, &format!("team-{number}")).replace(&group_id, &uuid_of(1, number));
            write!(to, ",{}", own.replace(&person_id, &Vec::from_iter(members).join(r#"",""#)))?;
        }
        write!(to, "{tail}").and_then(|()| to.flush())
    }
}

fn uuid_of(kind: u16, number: u32) -> String {
    format!("{:08x}-{kind:04x}-4000-8000-{number:012x}", number.wrapping_mul(2_654_435_761) | 1 << 31)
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
            let (model, password) = Model::add(&server);
            server.stop();
            let file = server.folder().join("many.json");
            model.multiply(people, &mut create(&file)).expect("the backup is written");
            load(&mut server, &file);
            // Only now are the rows in the very form that kanidmd writes.
            let file = server.backup("many.json.gz");
            server.stop();
            load(&mut server, &file);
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

/// Starts the server on this backup. kanidmd's own restore would take hours over the largest.
fn load(server: &mut Server, backup: &Path) {
    let (skeleton, read) = (server.folder().join("skeleton.json"), || File::open(backup).expect("the backup"));
    load::skeleton(read(), create(&skeleton)).expect("its skeleton");
    FILES.iter().for_each(|name| drop(fs::remove_file(server.folder().join(name))));
    server.run([Path::new("database"), Path::new("restore"), &skeleton]).success();
    load::fill(read(), &open(server.folder()), &|| Ok(())).expect("its entries");
    server.start();
}

fn create(path: &Path) -> impl Write {
    BufWriter::new(File::create(path).expect("a file"))
}

fn open(folder: &Path) -> Connection {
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
