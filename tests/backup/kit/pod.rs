//! The folders that a staging Job sees.

use std::{
    fs,
    net::Ipv4Addr,
    path::{Path, PathBuf},
};

use ::storage::{Error, Fetched, Identities, Mounts, Origin, OwnLine, Places, Request, Source};
use kanidmd::Server;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::DOMAIN;
use crate::storage::minio::{ACCESS_KEY, BUCKET, SECRET_KEY, unused_address};

pub struct Pod {
    root: TempDir,
    pub places: Places,
    pub own: OwnLine,
    pub budget: u64,
    pub sha256: Option<String>,
}

/// The places of a pod under `root`, whose server writes its online backups to `online`.
pub fn places(root: &Path, online: &str) -> Places {
    let at = |path: &str| root.join(path);
    let server = Server { data_mounts: vec![at("data")], ..Server::default() };
    let mounts =
        Mounts { claim: at("claim"), credentials: at("s3"), ca: at("ca.crt"), encryption_key: at("encryption-key") };
    Places {
        // Should the client ever look for a node's role, it stays on this machine.
        aws_variables: [("AWS_EC2_METADATA_SERVICE_ENDPOINT".into(), closed_endpoint())].into(),
        ..Places::of_member(Some(at(online)), &at("data/kanidm.db"), &server, mounts)
    }
}

impl Pod {
    /// Its volume is `data`, and the server's online backups go to `data/online`.
    pub fn new() -> Self {
        let root = TempDir::new().expect("a folder");
        let places = places(root.path(), "data/online");
        let own = OwnLine {
            domain: Some(DOMAIN.to_owned()),
            database: Some(root.path().join("data/kanidm.db")),
            ..OwnLine::default()
        };
        let pod = Self { root, places, own, budget: u64::MAX, sha256: None };
        pod.write("s3/AWS_ACCESS_KEY_ID", ACCESS_KEY);
        pod.write("s3/AWS_SECRET_ACCESS_KEY", format!("{SECRET_KEY}\r\n"));
        pod
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("its folder");
        fs::write(&path, content).expect("the file is written");
        path
    }

    /// As a new restore. A refusal must leave nothing of the backup behind.
    #[track_caller]
    pub fn fetch(&self, origin: &Origin) -> Result<Fetched, Error> {
        let _ = fs::remove_dir_all(self.path("staging"));
        let outcome = self.retry(origin);
        if outcome.is_err() {
            assert!(self.staged().iter().all(|name| name == "choice.json"), "{:?} are left", self.staged());
        }
        outcome
    }

    /// As another Job of the same restore.
    pub fn retry(&self, origin: &Origin) -> Result<Fetched, Error> {
        let folder = &self.path("staging");
        fs::create_dir_all(folder).expect("the staging folder");
        let request = Request { folder, budget: self.budget, sha256: self.sha256.as_deref() };
        Source::open(origin, &self.places, &self.own, &no_keys())?.fetch(&request)
    }

    /// The name of the backup that is chosen.
    #[track_caller]
    pub fn chosen(&self, origin: &Origin) -> String {
        self.fetch(origin).expect("a backup").info.name
    }

    #[track_caller]
    pub fn list(&self, origin: &Origin) -> Vec<String> {
        let listed = Source::open(origin, &self.places, &self.own, &no_keys()).and_then(|source| source.list());
        listed.expect("a list").into_iter().map(|backup| backup.name).collect()
    }

    pub fn staged(&self) -> Vec<String> {
        let files = fs::read_dir(self.path("staging")).expect("the staging folder").flatten();
        let mut names: Vec<_> = files.map(|file| file.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }
}

pub fn no_keys() -> Identities {
    Identities::none("Give a key.")
}

pub fn closed_endpoint() -> String {
    format!("http://{}", unused_address(Ipv4Addr::LOCALHOST))
}

fn origin(origin: Value) -> Origin {
    serde_json::from_value(origin).expect("an origin")
}

pub fn local(source: Value) -> Origin {
    origin(json!({"local": source}))
}

pub fn newest() -> Origin {
    local(json!({}))
}

pub fn named(name: &str) -> Origin {
    local(json!({"fileName": name}))
}

pub fn claim(path: Option<&str>) -> Origin {
    origin(json!({"claim": {"claimName": "archive", "path": path}}))
}

/// It always has an endpoint, so no test can reach AWS.
pub fn bucket(endpoint: &str, fields: Value) -> Origin {
    let mut source = json!({"bucket": BUCKET, "credentialsSecretRef": {"name": "s3-keys"}});
    source.as_object_mut().expect("fields").extend(fields.as_object().expect("fields").clone());
    source["endpoint"] = endpoint.into();
    origin(json!({"s3": source}))
}
