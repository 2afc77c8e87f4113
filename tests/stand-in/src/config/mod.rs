//! The configuration: `server.toml`, overridden by `KANIDM_*` variables.

mod file;
mod replication;

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow};
use kanidm_proto::constants::DEFAULT_SERVER_ADDRESS;
use url::Url;

pub use self::file::Compression;
use self::file::{ConfigFile, Role};
pub use self::replication::{Certificate, Replication};

const DEFAULT_PATH: &str = "/data/server.toml";
const DEFAULT_ADMIN_SOCKET: &str = "/data/kanidmd.sock";

pub struct Config {
    pub domain: String,
    pub origin: Url,
    pub db_path: PathBuf,
    pub tls_chain: PathBuf,
    pub tls_key: PathBuf,
    pub bind_addresses: Vec<String>,
    pub admin_socket: PathBuf,
    pub migration_path: Option<PathBuf>,
    pub backup_compression: Compression,
    pub replication: Option<Replication>,
}

impl Config {
    /// With no path given and no file at the default one, the variables are all there is.
    pub fn load(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = path.or_else(|| Path::new(DEFAULT_PATH).exists().then(|| DEFAULT_PATH.into()));
        let file = match path {
            // As on the real server, a setting that is missing is no parse failure.
            Some(path) => {
                ConfigFile::read(&path).with_context(|| format!("Configuration Parse Failure: {}", path.display()))?
            }
            None => ConfigFile::default(),
        };
        // Neither changes how it serves here, but a wrong one must stop the server.
        variable::<Role>("KANIDM_ROLE")
            .and(variable::<usize>("KANIDM_ONLINE_BACKUP_VERSIONS"))
            .inspect_err(|error| eprintln!("error: invalid value for {error:#}"))?;
        let bind_addresses = match variable::<String>("KANIDM_BINDADDRESS")? {
            Some(list) => list.split(',').map(str::to_owned).collect(),
            None => file.bindaddress.map_or(vec![DEFAULT_SERVER_ADDRESS.into()], Vec::from),
        };
        Ok(Self {
            tls_chain: required("KANIDM_TLS_CHAIN", file.tls_chain)?,
            tls_key: required("KANIDM_TLS_KEY", file.tls_key)?,
            domain: required("KANIDM_DOMAIN", file.domain)?,
            origin: required("KANIDM_ORIGIN", file.origin)?,
            db_path: required("KANIDM_DB_PATH", file.db_path)?,
            bind_addresses,
            admin_socket: variable("KANIDM_ADMIN_BIND_PATH")?
                .or(file.adminbindpath)
                .unwrap_or(DEFAULT_ADMIN_SOCKET.into()),
            migration_path: file.migration_path,
            backup_compression: file.online_backup.map(|b| b.compression).unwrap_or_default(),
            replication: replication::with_variables(file.replication)?,
        })
    }
}

fn variable<T: FromStr<Err: Display>>(name: &str) -> anyhow::Result<Option<T>> {
    let parse = |text: String| text.parse().map_err(|error| anyhow!("{name} ({text}): {error}"));
    env::var(name).ok().map(parse).transpose()
}

fn required<T: FromStr<Err: Display>>(name: &str, in_file: Option<T>) -> anyhow::Result<T> {
    variable(name)?.or(in_file).with_context(|| format!("{name} was not set, nor its key in a file"))
}
