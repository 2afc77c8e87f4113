//! The configuration that the agent's kanidmd runs with. It names nothing that the real server writes to.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
};

use directory::Certificate;
use model::{Failure, Reason};
use toml::{Table, Value};

use super::Kanidmd;
use crate::{DbFile, PeerConfig, Result, config::FsType, files};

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

impl Kanidmd<'_> {
    pub(super) fn admin_socket(&self) -> PathBuf {
        self.scratch.join("admin.sock")
    }

    /// A command that works on `database`, and its addresses for HTTPS and for replication.
    pub(super) fn configured(&self, database: &DbFile, replication: Replication) -> Result<(Command, [SocketAddr; 2])> {
        let (config, scratch, [https, address]) = (self.config, self.scratch, free_addresses()?);
        let is_seed = matches!(replication, Replication::RefreshFrom(_));
        let mut file = table([
            ("version", "2".into()),
            ("role", "WriteReplicaNoUI".into()),
            ("domain", config.domain.as_str().into()),
            ("origin", config.origin.as_str().into()),
            ("bindaddress", https.to_string().into()),
            ("adminbindpath", path(&self.admin_socket())),
            ("db_path", path(database.path())),
            ("tls_chain", path(&config.tls_chain)),
            ("tls_key", path(&config.tls_key)),
        ]);
        // A seed must hold what the primary does, and no more.
        let migrations =
            config.migrations(self.series).map(|own| if is_seed { scratch.join("no-migrations") } else { own });
        // The schedule is tried, but not the folder: a trial must not rotate the server's backups away.
        let backups = |schedule: &str| table([("path", path(&scratch.join("backups"))), ("schedule", schedule.into())]);
        let origin = config.replication_origin.as_ref();
        let optional = [
            ("db_fs_type", (config.db_fs_type == FsType::Zfs).then(|| "zfs".into())),
            ("db_arc_size", config.db_arc_size.map(Value::from)),
            ("thread_count", config.thread_count.map(Value::from)),
            ("migration_path", migrations.as_deref().map(path)),
            ("online_backup", config.backup_schedule.as_deref().filter(|_| !is_seed).map(backups).map(Value::from)),
            ("replication", origin.and_then(|url| replication_section(url.as_str(), address, replication))),
        ];
        file.extend(optional.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        let mut command = super::command(&self.program, scratch, self.own_variable);
        let settings = scratch.join("server.toml");
        files::write(&settings, file.to_string().as_bytes())?;
        command.env("KANIDM_CONFIG", settings);
        Ok((command, [https, address]))
    }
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
    let message = |error| format!("The Job cannot listen on loopback: {error}. Check its pod's network.");
    both.map_err(|error| Failure::new(Reason::BootFailed, message(error)))
}
