//! The configuration that the agent's kanidmd runs with. It names nothing that the real server writes to.

use std::{
    io::Write,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
};

use directory::{Certificate, Series};
use model::{Failure, Reason};
use toml::{Table, Value};

use crate::{
    config::{Config, FsType, PeerConfig},
    database::DbFile,
    host::{
        Result, Scratch,
        files::{self, PathContext},
    },
};

/// Seconds. If a poll falls due before the refresh that the last one asked for has begun, kanidmd loses both.
const POLL_INTERVAL: i64 = 3;

#[derive(Clone, Copy)]
pub enum Replication<'a> {
    Off,
    /// On, with no peers, so the server makes an identity if it has none.
    Alone,
    RefreshFrom(&'a PeerConfig),
    /// It lets the holder of this certificate pull.
    Supply(&'a Certificate),
}

pub struct Settings {
    pub path: PathBuf,
    pub https: SocketAddr,
    pub replication: SocketAddr,
    pub admin_socket: PathBuf,
}

pub fn write(
    config: &Config,
    scratch: &Scratch,
    series: Series,
    database: &DbFile,
    replication: Replication,
) -> Result<Settings> {
    let [https, replication_address] = free_addresses()?;
    let settings = Settings {
        path: scratch.join("server.toml"),
        https,
        replication: replication_address,
        admin_socket: scratch.join("admin.sock"),
    };
    let mut file = table([
        ("version", "2".into()),
        ("role", "WriteReplicaNoUI".into()),
        ("domain", config.domain.as_str().into()),
        ("origin", config.origin.as_str().into()),
        ("bindaddress", https.to_string().into()),
        ("adminbindpath", path(&settings.admin_socket)),
        ("db_path", path(database.path())),
        ("tls_chain", path(&config.tls_chain)),
        ("tls_key", path(&config.tls_key)),
    ]);
    let migrations = match replication {
        // A seed must hold what the primary does, and no more.
        Replication::RefreshFrom(_) => config.migrations(series).map(|_| scratch.join("no-migrations")),
        _ => config.migrations(series),
    };
    // The schedule is tried, but not the folder: a trial must not rotate the server's backups away.
    let backups = config.backup_schedule.as_ref().filter(|_| !matches!(replication, Replication::RefreshFrom(_)));
    let backups = backups
        .map(|schedule| table([("path", path(&scratch.join("backups"))), ("schedule", schedule.as_str().into())]));
    let origin = config.replication_origin.as_ref();
    let optional = [
        ("db_fs_type", (config.db_fs_type == FsType::Zfs).then(|| "zfs".into())),
        ("db_arc_size", config.db_arc_size.map(Value::from)),
        ("thread_count", config.thread_count.map(Value::from)),
        ("migration_path", migrations.as_deref().map(path)),
        ("online_backup", backups.map(Value::from)),
        ("replication", origin.and_then(|url| replication_section(url.as_str(), replication_address, replication))),
    ];
    file.extend(optional.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    files::create(&settings.path)?.write_all(file.to_string().as_bytes()).context("write", &settings.path)?;
    Ok(settings)
}

/// The origin is the member's own, because a new certificate is made out to its host name.
fn replication_section(origin: &str, address: SocketAddr, replication: Replication) -> Option<Value> {
    let mut section = table([
        ("origin", origin.into()),
        ("bindaddress", address.to_string().into()),
        ("task_poll_interval", POLL_INTERVAL.into()),
    ]);
    match replication {
        Replication::Off => return None,
        Replication::Alone => {}
        Replication::Supply(consumer) => {
            let allow = table([("type", "allow-pull".into()), ("consumer_cert", consumer.0.as_str().into())]);
            section.insert(format!("repl://localhost:{}", address.port()), allow.into());
        }
        Replication::RefreshFrom(peer) => {
            let certificate = peer.certificate.0.as_str().into();
            let pull =
                table([("type", "pull".into()), ("supplier_cert", certificate), ("automatic_refresh", true.into())]);
            section.insert(peer.url.to_string(), pull.into());
        }
    }
    Some(section.into())
}

fn table<const N: usize>(entries: [(&str, Value); N]) -> Table {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().into_owned().into()
}

fn free_addresses() -> Result<[SocketAddr; 2]> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let both = bind().and_then(|first| Ok([first.local_addr()?, bind()?.local_addr()?]));
    both.map_err(|error| {
        Failure::new(
            Reason::BootFailed,
            format!("The Job cannot listen on loopback: {error}. Check its pod's network."),
        )
    })
}
