//! One backup from the server under test, shared because making a domain takes seconds.

use std::{fs::File, path::Path, sync::LazyLock};

use flate2::read::GzDecoder;
use serde_json::Value;

use crate::support::server::Server;

/// The one person in the sample.
pub const PERSON: &str = "person-a";

pub struct Sample {
    pub backup: Value,
    pub password: String,
    /// The replication certificate of the server that took the backup.
    pub certificate: String,
}

pub static SAMPLE: LazyLock<Sample> = LazyLock::new(|| {
    let server = Server::started();
    let password = server.reset_admin_password();
    server.login(&password).add_person(PERSON).unwrap();
    let backup = read_gzip(&server.backup("backup.json.gz"));
    Sample { backup, password, certificate: server.certificate() }
});

impl Sample {
    pub fn json(&self) -> Vec<u8> {
        self.backup.to_string().into_bytes()
    }

    /// The first entry whose attributes fit.
    pub fn entry(&self, fits: impl Fn(&Value) -> bool) -> &Value {
        self.backup["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["ent"]["V3"])
            .find(|it| fits(&it["attrs"]))
            .unwrap()
    }

    /// Its values in the first entry that has it.
    pub fn attribute(&self, name: &str) -> &Value {
        &self.entry(|attributes| attributes.get(name).is_some())["attrs"][name]
    }

    /// The backup's JSON with one field replaced.
    pub fn with(&self, field: &str, value: Value) -> Vec<u8> {
        let mut backup = self.backup.clone();
        backup[field] = value;
        backup.to_string().into_bytes()
    }
}

pub fn read_gzip(path: &Path) -> Value {
    serde_json::from_reader(GzDecoder::new(File::open(path).unwrap())).unwrap()
}
