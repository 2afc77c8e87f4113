//! `server.toml`, in version 2 and in the form without a version.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{bail, ensure};
use serde::Deserialize;
use toml::value::Table;
use url::Url;

use super::Replication;

/// Keys that the real server takes in both forms, and that change nothing here.
const IGNORED: &[&str] = &[
    "db_arc_size",
    "db_fs_type",
    "ldapbindaddress",
    "log_level",
    "maximum_request_size_bytes",
    "otel_grpc_url",
    "thread_count",
    "tls_client_ca",
];
const IGNORED_IN_V2: &[&str] = &["http_client_address_info", "ldap_client_address_info"];
const IGNORED_IN_LEGACY: &[&str] = &["trust_x_forward_for"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigFile {
    pub domain: Option<String>,
    pub origin: Option<Url>,
    pub db_path: Option<PathBuf>,
    pub tls_chain: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub bindaddress: Option<Addresses>,
    pub adminbindpath: Option<PathBuf>,
    pub migration_path: Option<PathBuf>,
    pub online_backup: Option<OnlineBackup>,
    pub replication: Option<Replication>,
    #[serde(rename = "role")]
    _role: Option<Role>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut table: Table = toml::from_str(&fs::read_to_string(path)?)?;
        let ignored_in_this_form = match table.remove("version") {
            Some(version) if version.as_str() == Some("2") => IGNORED_IN_V2,
            Some(version) => bail!("unknown version {version}"),
            None => {
                let is_list = table.get("bindaddress").is_some_and(toml::Value::is_array);
                ensure!(!is_list, "a list of addresses needs version 2");
                IGNORED_IN_LEGACY
            }
        };
        for key in IGNORED.iter().chain(ignored_in_this_form) {
            table.remove(*key);
        }
        Ok(toml::Value::Table(table).try_into()?)
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Addresses {
    One(String),
    Many(Vec<String>),
}

impl From<Addresses> for Vec<String> {
    fn from(addresses: Addresses) -> Self {
        match addresses {
            Addresses::One(address) => vec![address],
            Addresses::Many(addresses) => addresses,
        }
    }
}

/// Spelt one way in the file, and another in `KANIDM_ROLE`.
#[derive(Deserialize)]
pub enum Role {
    WriteReplica,
    WriteReplicaNoUI,
    ReadOnlyReplica,
}

impl FromStr for Role {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Ok(match text {
            "write_replica" => Self::WriteReplica,
            "write_replica_no_ui" => Self::WriteReplicaNoUI,
            "read_only_replica" => Self::ReadOnlyReplica,
            _ => bail!("unknown role '{text}'"),
        })
    }
}

/// No backup is taken on a schedule here. The compression also holds for those taken by hand.
#[derive(Deserialize)]
pub struct OnlineBackup {
    #[serde(rename = "schedule")]
    _schedule: String,
    #[serde(default)]
    pub compression: Compression,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    Gzip,
    #[serde(alias = "nocompression")]
    None,
}
