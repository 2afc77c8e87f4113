//! The member's configuration, as kanidmd resolves it: the file, then `KANIDM_*` variables over it.

use std::{
    collections::BTreeMap,
    env, fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    str::FromStr,
};

use directory::{Certificate, Fingerprint, Series};
use jiff::Timestamp;
use model::{Failure, Reason};
use serde::Deserialize;
use url::Url;

use crate::{BadPin, Flaw, Link, Result, Server, replication::is_address_of, server::resolve};

const DEFAULT_PATH: &str = "/data/server.toml";
/// Where Kanidm's image looks for entry migrations.
const DEFAULT_MIGRATIONS: &str = "/data/migrations.d";
const DEFAULT_REPLICATION_ORIGIN: &str = "repl://localhost:8444";

#[derive(Debug)]
pub struct Config {
    /// The file that was read, if any.
    pub(super) path: Option<PathBuf>,
    pub domain: String,
    pub origin: Url,
    /// Absolute, with links followed, and on the member's PVC.
    pub db_path: PathBuf,
    pub db_fs_type: FsType,
    pub db_arc_size: Option<u32>,
    pub thread_count: Option<u32>,
    pub tls_chain: PathBuf,
    pub tls_key: PathBuf,
    tls_client_ca: Option<PathBuf>,
    pub online_backups: Option<PathBuf>,
    pub backup_schedule: Option<String>,
    /// kanidmd reads these two only once it has opened its database.
    https: Vec<String>,
    ldap: Vec<String>,
    migration_path: Option<PathBuf>,
    /// Nothing, if the member does not replicate.
    pub replication_origin: Option<Url>,
    /// Nothing, if it is not set.
    pub replication_address: Option<SocketAddr>,
    pub poll_seconds: Option<u32>,
    pub role: Role,
    pub peers: Vec<PeerConfig>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FsType {
    /// Kanidm then uses pages of 64 KiB.
    Zfs,
    #[default]
    #[serde(other)]
    Generic,
}

/// Spelt one way in the file, and another in `KANIDM_ROLE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    ReadOnlyReplica,
    #[default]
    #[serde(other)]
    #[strum(serialize = "write_replica", serialize = "write_replica_no_ui")]
    WriteReplica,
}

#[derive(Debug)]
pub struct PeerConfig {
    pub url: Url,
    pub link: Link,
    pub certificate: Certificate,
}

impl PeerConfig {
    pub fn flaw(&self, now: Timestamp) -> Option<Flaw> {
        Flaw::find(&self.certificate, (self.link != Link::AllowPull).then_some(&self.url), now)
    }
}

/// The keys that matter here. They are the same in the legacy format and in version 2.
#[derive(Default, Deserialize)]
struct File {
    domain: Option<String>,
    origin: Option<Url>,
    db_path: Option<PathBuf>,
    db_fs_type: Option<FsType>,
    db_arc_size: Option<u32>,
    thread_count: Option<u32>,
    tls_chain: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    tls_client_ca: Option<PathBuf>,
    bindaddress: Option<OneOrMany>,
    ldapbindaddress: Option<OneOrMany>,
    migration_path: Option<PathBuf>,
    role: Option<Role>,
    online_backup: Option<OnlineBackup>,
    replication: Option<Replication>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

#[derive(Default, Deserialize)]
struct OnlineBackup {
    path: Option<PathBuf>,
    schedule: Option<String>,
    enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
struct Replication {
    origin: Option<Url>,
    bindaddress: Option<String>,
    task_poll_interval: Option<u64>,
    /// Peers are the tables among these.
    #[serde(flatten)]
    rest: BTreeMap<String, toml::Value>,
}

#[derive(Deserialize)]
struct PeerTable {
    #[serde(rename = "type")]
    link: Link,
    #[serde(alias = "supplier_cert", alias = "consumer_cert")]
    partner_cert: Certificate,
}

impl Config {
    pub fn load(server: &Server) -> Result<Self> {
        let (path, file) = find(server)?;
        let backups = file.online_backup.unwrap_or_default();
        let poll_variable = variable("replication_task_poll_interval")?;
        let address_variable = variable::<String>("replication_bindaddress")?;
        let replicates = file.replication.is_some() || address_variable.is_some() || poll_variable.is_some();
        let replication = file.replication.unwrap_or_default();
        let default_origin = || DEFAULT_REPLICATION_ORIGIN.parse().ok().filter(|_| replicates);
        Ok(Self {
            domain: required("domain", file.domain, path.as_deref())?,
            origin: required("origin", file.origin, path.as_deref())?,
            db_path: persistent(server, variable("db_path")?.or(file.db_path))?,
            db_fs_type: variable("db_fs_type")?.or(file.db_fs_type).unwrap_or_default(),
            db_arc_size: variable("db_arc_size")?.or(file.db_arc_size),
            thread_count: file.thread_count,
            tls_chain: required("tls_chain", file.tls_chain, path.as_deref())?,
            tls_key: required("tls_key", file.tls_key, path.as_deref())?,
            tls_client_ca: variable("tls_client_ca")?.or(file.tls_client_ca),
            online_backups: variable("online_backup_path")?.or(backups.path),
            backup_schedule: variable("online_backup_schedule")?
                .or(backups.schedule)
                .filter(|_| backups.enabled != Some(false)),
            https: addresses("bindaddress", file.bindaddress)?,
            ldap: addresses("ldapbindaddress", file.ldapbindaddress)?,
            migration_path: file.migration_path,
            replication_origin: variable("replication_origin")?.or(replication.origin).or_else(default_origin),
            replication_address: address_variable.or(replication.bindaddress).and_then(|text| text.parse().ok()),
            poll_seconds: poll_variable.or(replication.task_poll_interval).and_then(|it| it.try_into().ok()),
            role: variable("role")?.or(file.role).unwrap_or_default(),
            peers: peers(replication.rest)?,
            path,
        })
    }

    /// Where the database is, on whichever volume.
    pub fn locate_database(server: &Server) -> Result<Option<PathBuf>> {
        Ok(variable("db_path")?.or(find(server)?.1.db_path).map(|path| resolve(&path)))
    }

    /// Nothing, if only its own pod can reach it, as is the default.
    pub fn https_port(&self) -> Option<u16> {
        let mut addresses = self.https.iter().filter_map(|text| text.parse::<SocketAddr>().ok());
        addresses.find(|address| !address.ip().is_loopback()).map(|address| address.port())
    }

    pub(super) fn check_addresses(&self) -> Result<()> {
        match self.https.iter().chain(&self.ldap).find(|text| text.parse::<SocketAddr>().is_err()) {
            None => Ok(()),
            Some(wrong) => Err(invalid(format!(
                "The server is to listen on {wrong:?}, which is no IP address with a port, so it would not start again. Correct bindaddress or ldapbindaddress."
            ))),
        }
    }

    /// The folder of entry migrations, if a server of this series has one.
    pub fn migrations(&self, series: Series) -> Option<PathBuf> {
        self.migration_path.clone().or((series >= Series::FIRST_WITH_MIGRATIONS).then(|| DEFAULT_MIGRATIONS.into()))
    }

    /// The best of the peers that have this certificate: one that is pulled from, at an address that works.
    pub fn peer_with(&self, pin: &Fingerprint, now: Timestamp) -> Option<&PeerConfig> {
        let trusted = self.peers.iter().filter(|peer| peer.certificate.fingerprint() == *pin);
        trusted.min_by_key(|peer| (peer.link == Link::AllowPull, peer.flaw(now).is_some()))
    }

    /// The peer that is this pod, going by its address. A member that pulls from only one has no choice.
    pub fn peer_named(&self, pod: &str) -> Option<&PeerConfig> {
        let pulled: Vec<_> = self.peers.iter().filter(|peer| peer.link != Link::AllowPull).collect();
        let named = pulled.iter().find(|peer| is_address_of(&peer.url, pod));
        named.or(pulled.first().filter(|_| pulled.len() == 1)).copied()
    }

    /// The best peer for each certificate.
    pub fn used_peers(&self, now: Timestamp) -> impl Iterator<Item = &PeerConfig> {
        let best = move |peer: &PeerConfig| self.peer_with(&peer.certificate.fingerprint(), now);
        self.peers.iter().filter_map(move |peer| best(peer).filter(|best| best.url == peer.url))
    }

    pub fn bad_pins(&self, now: Timestamp) -> Vec<BadPin> {
        let bad = |peer: &PeerConfig| Some(BadPin { flaw: peer.flaw(now)?, pin: peer.certificate.fingerprint() });
        self.used_peers(now).filter_map(bad).collect()
    }

    /// The files that the server cannot start without, and that would be deleted with its PVC.
    pub fn files_on_pvc(&self, server: &Server) -> Vec<PathBuf> {
        let needed = [self.path.as_ref(), Some(&self.tls_chain), Some(&self.tls_key), self.tls_client_ca.as_ref()];
        let linked_from_pvc =
            |path: &Path| path.is_symlink() && path.parent().is_some_and(|folder| server.is_on_pvc(folder));
        needed.into_iter().flatten().filter(|path| server.is_on_pvc(path) || linked_from_pvc(path)).cloned().collect()
    }
}

fn find(server: &Server) -> Result<(Option<PathBuf>, File)> {
    let default = || Some(PathBuf::from(DEFAULT_PATH)).filter(|path| path.exists());
    let path = server.config_path.clone().or(variable("config")?).or_else(default);
    let file = path.as_deref().map(read).transpose()?.unwrap_or_default();
    Ok((path, file))
}

pub(super) fn invalid(message: String) -> Failure {
    Failure::new(Reason::InvalidConfiguration, message)
}

fn read(path: &Path) -> Result<File> {
    let shown = path.display();
    let text = fs::read_to_string(path).map_err(|error| {
        invalid(format!(
            "Cannot read the server's configuration {shown}: {error}. If it is elsewhere, set spec.targetRef.configPath."
        ))
    })?;
    toml::from_str(&text).map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        invalid(format!(
            "The server's configuration {shown} is invalid at line {line}: {}. Correct it.",
            error.message()
        ))
    })
}

fn variable_name(key: &str) -> String {
    format!("KANIDM_{}", key.to_uppercase())
}

fn variable<T: FromStr<Err: std::fmt::Display>>(key: &str) -> Result<Option<T>> {
    let name = variable_name(key);
    let value = env::var(&name).ok().filter(|value| !value.is_empty());
    let parsed = value.map(|value| value.parse()).transpose();
    parsed.map_err(|error| invalid(format!("The server's variable {name} is invalid: {error}. Correct it.")))
}

fn required<T: FromStr<Err: std::fmt::Display>>(key: &str, in_file: Option<T>, path: Option<&Path>) -> Result<T> {
    variable(key)?.or(in_file).ok_or_else(|| {
        let name = variable_name(key);
        invalid(match path {
            Some(path) => format!("Neither {} nor {name} gives the server's {key}. Set one.", path.display()),
            None => format!("There is no {DEFAULT_PATH}, and {name} is not set. Set spec.targetRef.configPath."),
        })
    })
}

/// A variable's list is joined by commas, and replaces the file's.
fn addresses(key: &str, in_file: Option<OneOrMany>) -> Result<Vec<String>> {
    Ok(match (variable::<String>(key)?, in_file) {
        (Some(list), _) => list.split(',').map(str::to_owned).collect(),
        (None, Some(OneOrMany::One(address))) => vec![address],
        (None, Some(OneOrMany::Many(addresses))) => addresses,
        (None, None) => Vec::new(),
    })
}

fn persistent(server: &Server, db_path: Option<PathBuf>) -> Result<PathBuf> {
    let refuse = |cause: String| {
        let mounts: Vec<_> = server.data_mounts.iter().map(|mount| mount.display().to_string()).collect();
        let advice = format!(
            "Keep the database in a folder of the member's PVC, mounted at {}. If it is on another PVC, set spec.targetRef.volume.",
            mounts.join(", ")
        );
        Failure::new(Reason::NoPersistentVolume, format!("{cause} {advice}"))
    };
    let path = resolve(&db_path.ok_or_else(|| refuse("The server's db_path is not set.".into()))?);
    if server.is_on_pvc(&path) && path.parent().is_some_and(|folder| server.is_on_pvc(folder)) {
        return Ok(path);
    }
    Err(refuse(format!("The server's database {} is not on its persistent volume.", path.display())))
}

fn peers(replication: BTreeMap<String, toml::Value>) -> Result<Vec<PeerConfig>> {
    let read = |(url, table): (String, toml::Value)| {
        let wrong = |cause: &str| invalid(format!("The replication peer {url:?} is invalid: {cause}. Correct it."));
        let table: PeerTable = table.try_into().map_err(|error: toml::de::Error| wrong(error.message()))?;
        let url = Url::parse(&url).map_err(|error| wrong(&error.to_string()))?;
        Ok(PeerConfig { url, link: table.link, certificate: table.partner_cert })
    };
    replication.into_iter().filter(|(_, value)| value.is_table()).map(read).collect()
}
