//! Members that already replicate, made once for each server image and copied into every test.
//! They name each other without a namespace, so their certificates hold in any.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::{Deserialize, Serialize};

use super::{
    Site, assert_writes_spread,
    cluster::{lock_file, repository, setting, shared_path},
    member,
};
use crate::support::server::Outcome;

pub const MOST_MEMBERS: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct Prepared {
    folder: PathBuf,
    pub password: String,
    pub tls: Secret,
    pub peers: ConfigMap,
}

impl Prepared {
    pub fn get() -> Self {
        let name = setting("SERVER_IMAGE").replace(['/', ':'], "-");
        let lock = lock_file(&name);
        lock.lock().expect("the lock");
        let index = shared_path(&format!("{name}.json"));
        if !index.exists() {
            let prepared = Self::make(shared_path(&name));
            fs::write(&index, serde_json::to_vec(&prepared).expect("JSON")).expect("the index is written");
        }
        serde_json::from_slice(&fs::read(index).expect("the index")).expect("a valid index")
    }

    fn make(folder: PathBuf) -> Self {
        let mut site = Site::with_new_name(MOST_MEMBERS);
        let mut deploy = Command::new(repository("scripts/members"));
        Outcome::of(deploy.args([&site.namespace, &MOST_MEMBERS.to_string()])).success();
        let mut admin = site.all::<Secret>().get("idm-admin").data.expect("data");
        let password = admin.remove("password").expect("a password");
        site.password = String::from_utf8(password.0).expect("text");

        // A login is a write too, which the server makes after it has answered. The second round follows those.
        let sessions: Vec<_> = (0..MOST_MEMBERS).map(|ordinal| site.login(ordinal)).collect();
        for _ in 0..2 {
            assert_writes_spread(&sessions, &sessions);
        }
        site.scale(0);
        for ordinal in 0..MOST_MEMBERS {
            copy_database(&site.volume(ordinal), &folder.join(member(ordinal)));
        }
        Self {
            folder,
            password: site.password.clone(),
            tls: site.all().get("idm-tls"),
            peers: site.all().get("idm-peers"),
        }
    }

    pub fn fill(&self, ordinal: usize, volume: &Path) {
        copy_database(&self.folder.join(member(ordinal)), volume);
    }
}

/// Copies a database that nothing is writing to.
pub fn copy_database(from: &Path, to: &Path) {
    fs::create_dir_all(to).expect("a folder");
    fs::copy(from.join("kanidm.db"), to.join("kanidm.db")).expect("the database is copied");
    let wal = from.join("kanidm.db-wal");
    if wal.exists() {
        fs::copy(wal, to.join("kanidm.db-wal")).expect("the WAL is copied");
    }
}
