//! The sidecar beside a server, and what a test asks of its journal.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command},
};

use ::storage::{Identities, Mounts, OwnLine, Places, Request, Source, journal::Position};
use directory::{Tables, backup};
use jiff::Timestamp;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

use crate::{
    job::{journal::*, *},
    support::{
        server::{Server, free_port},
        wait::{wait_for, wait_until},
    },
};

pub struct Sidecar {
    /// Stands for its pod.
    pub pod: Job,
    pub settings: Value,
    pub flags: Vec<String>,
    pub wrapper: Vec<String>,
    pub name: &'static str,
    volume: PathBuf,
    port: u16,
    process: Option<Child>,
}

impl Sidecar {
    /// It writes to the server's own volume, unencrypted.
    pub fn new(server: &Server) -> Self {
        let pod = Job::on(server, "journal", Work::Discard);
        let settings = json!({
            "format": 1, "target": "idm", "primary": {"pod": "idm-0"}, "server": pod.task.server, "destination": {"local": {}},
        });
        let (flags, wrapper, process) = Default::default();
        Self {
            pod,
            settings,
            flags,
            wrapper,
            name: "idm-0",
            volume: server.folder().into(),
            port: free_port(),
            process,
        }
    }

    pub fn beside(server: &Server) -> Self {
        let mut sidecar = Self::new(server);
        sidecar.start().catch_up();
        sidecar
    }

    pub fn start(&mut self) -> &mut Self {
        let log = File::options().create(true).append(true).open(self.pod.path("log")).unwrap();
        let words = Vec::from_iter(self.wrapper.iter().map(String::as_str).chain([BINARY, "agent", "journal"]));
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(&self.flags).arg(format!("--listen=127.0.0.1:{}", self.port));
        command.arg("--root").arg(self.pod.root()).env(SETTINGS_VARIABLE, self.settings.to_string());
        self.process =
            Some(command.env(POD_VARIABLE, self.name).env(NAMESPACE_VARIABLE, "idp").stderr(log).spawn().unwrap());
        self
    }

    pub fn kill(&mut self) -> &mut Self {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
            wait_until("its worker to follow", || self.get("/status").is_none());
        }
        self
    }

    /// To the process that does the work.
    pub fn signal(&self, signal: Signal) {
        let parent = self.process.as_ref().unwrap().id();
        let children = || fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
        let worker = wait_for("a worker", || children().trim().parse().ok());
        kill(Pid::from_raw(worker), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().unwrap().try_wait().unwrap().is_none()
    }

    pub fn get(&self, path: &str) -> Option<String> {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", self.port)).ok()?, String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer)).ok()?;
        Some(answer.split_once("\r\n\r\n")?.1.to_owned())
    }

    pub fn health(&self) -> Health {
        wait_for("its status", || serde_json::from_str(&self.get("/status")?).ok())
    }

    /// Returns a moment up to which the destination has every change.
    pub fn catch_up(&self) -> Timestamp {
        let now = Timestamp::now();
        wait_until("the journal to catch up", || {
            let (asked, health) = (Timestamp::now(), self.health());
            health.last_change.is_some() && health.lag_seconds < asked.duration_since(now).as_secs_f64()
        });
        now
    }

    /// The same, once a Job can tell that from the volume.
    pub fn settle(&self) -> Timestamp {
        let now = self.catch_up();
        wait_until("the position to be noted", || position(&self.volume).is_some_and(|it| it.checked_at >= now));
        now
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.pod.path("log")).unwrap()
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
        if std::thread::panicking() {
            eprintln!("--- the sidecar's log:\n{}", self.log());
        }
    }
}

pub fn position(volume: &Path) -> Option<Position> {
    serde_json::from_slice(&fs::read(volume.join(".kanidm-restore/journal/position.json")).ok()?).ok()
}

/// The journal's files on the server's own volume, in order.
pub fn files(server: &Server) -> Vec<PathBuf> {
    let folder = server.folder().join("backups/kanidm-journal");
    files_under(&folder)
        .into_iter()
        .filter(|name| !name.contains(".unfinished"))
        .map(|name| folder.join(name))
        .collect()
}

/// Each entry's attributes, without what a login writes.
pub type Entries = BTreeMap<String, Value>;

fn add(entries: &mut Entries, row: &[u8]) {
    fn sort(value: &mut Value) {
        match value {
            Value::Array(items) if items.iter().all(Value::is_number) => {}
            Value::Array(items) => {
                items.iter_mut().for_each(sort);
                items.sort_by_cached_key(Value::to_string);
            }
            Value::Object(fields) => fields.values_mut().for_each(sort),
            _ => {}
        }
    }
    let mut attributes = serde_json::from_slice::<Value>(row).unwrap()["ent"]["V3"]["attrs"].take();
    let is_logins = |name: &str| ["user_auth_token_session", "oauth2_session", "last_modified_cid"].contains(&name);
    attributes.as_object_mut().unwrap().retain(|name, _| !is_logins(name));
    sort(&mut attributes);
    assert!(entries.insert(attributes["uuid"].to_string(), attributes).is_none(), "an entry is there twice");
}

pub fn live_entries(server: &Server) -> Entries {
    let (database, mut entries) = (kanidmd::DbFile::new(server.db_path()), Entries::new());
    database.open_beside_server().unwrap().for_each_entry(|row| add(&mut entries, row)).unwrap();
    entries
}

/// What the backups in `volume` and their journal give for that moment, before any server has started on it.
pub fn replayed(volume: &Path, at: Option<Timestamp>, keys: &Identities) -> Result<Entries, Failure> {
    let (folder, mut entries) = (tempfile::tempdir().unwrap(), Entries::new());
    let [claim, credentials, ca, encryption_key] = Default::default();
    let places = Places {
        backup_folders: vec![volume.join("backups")],
        volumes: vec![volume.into()],
        ..Places::of_pod(Mounts { claim, credentials, ca, encryption_key })
    };
    let own = OwnLine { namespace: "idp".into(), name: "idm".into(), journal: position(volume), ..OwnLine::default() };
    let (origin, request) =
        (Origin::Local(LocalSource::default()), Request { folder: folder.path(), budget: u64::MAX, sha256: None });
    let source = Source::open(&origin, &places, &own, keys)?.at(at);
    let fetched = source.fetch(&request).and_then(|mut it| source.replay(&mut it, &request, None).map(|_| it));
    let fetched = fetched
        .map_err(|error| if let ::storage::Error::Failed(failure) = error { failure } else { panic!("{error}") })?;
    let mut visit = |row: &[u8]| {
        add(&mut entries, row);
        Ok(())
    };
    backup::visit_json(backup::unpack(File::open(fetched.file).unwrap()).unwrap(), &mut visit).unwrap();
    Ok(entries)
}

pub fn at(server: &Server, time: Timestamp) -> Result<Entries, Failure> {
    replayed(server.folder(), Some(time), &Identities::none(""))
}

#[track_caller]
pub fn assert_same(found: &Entries, expected: &Entries, what: &str) {
    for uuid in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(uuid), expected.get(uuid), "{what}");
    }
}

/// The times that a refusal offers.
pub fn offered(failure: &Failure) -> Vec<Timestamp> {
    let (_, offer) = failure.message.split_once("The nearest").unwrap_or_else(|| panic!("no offer in: {failure}"));
    offer.split_whitespace().filter_map(|word| word.trim_end_matches('.').parse().ok()).collect()
}
