//! Filling a stopped secondary from the primary.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tracing::{info, warn};

use super::clear::move_database_aside;
use crate::{
    agent::{
        member::Member,
        sealing::SealingKey,
        volume::{Folder, Record, Subfolder},
    },
    kanidm::{
        config::PeerConfig,
        database::{DbFile, Tables},
        host::{Result, files},
        kanidmd::{Process, Replication},
        replication::KeyHandle,
    },
    model::{Failure, Reason},
    protocol::{Report, SealedIdentity, Seed, paths},
};

/// How often to ask the database whether the refresh has arrived.
const REFRESH_POLL: Duration = Duration::from_millis(100);
/// A server that has failed this many times is restarted, because one failure can stall it for good.
const FAILURES_PER_START: u32 = 3;
/// How long errors may go on before the operator hears of them.
const ERROR_TIMEOUT: Duration = Duration::from_secs(15);

pub fn run(member: &Member, seed: &Seed) -> Result<Report> {
    let volume = &member.volume;
    let folder = volume.staging()?;
    let filled = if is_seeded(member, &folder)? { Ok(()) } else { fill(member, seed, &folder) };
    if filled.is_err() {
        files::remove(&volume.seed_record())?;
    }
    files::or_warn(volume.discard(folder));
    filled?;
    files::or_warn(volume.prune(Subfolder::Previous, seed.keep_previous, None));
    Ok(Report::Seeded)
}

/// The domain's UUID cannot tell: a stale database has the same one.
fn is_seeded(member: &Member, folder: &Folder) -> Result<bool> {
    let record = files::read_json::<Record>(&member.volume.seed_record()).ok().flatten();
    let moved = !folder.database().exists()? && !member.volume.live.is_blank()?;
    Ok(moved && record.is_some_and(|record| record.restore == member.task.restore))
}

fn fill(member: &Member, seed: &Seed, folder: &Folder) -> Result<()> {
    let (volume, database) = (&member.volume, folder.database());
    let identity = saved_identity(member)?;
    let primary = primary(member, seed)?;
    move_database_aside(member)?;
    folder.empty_except(&[])?;
    database.create(&identity, member.config.db_fs_type)?;
    refresh(member, seed, primary, &database)?;
    database.set_identity(Some(&identity))?;
    database.own_like(&volume.live)?;
    // A server that got past the fence meanwhile has made an empty database.
    volume.set_aside()?;
    volume.write_record(&volume.seed_record(), None)?;
    files::rename(database.path(), volume.live.path())?;
    files::sync_parent(volume.live.path())
}

fn saved_identity(member: &Member) -> Result<KeyHandle> {
    let name = &member.task.member;
    let key = SealingKey::read(&member.pod.path(paths::SEALING_KEY))?;
    let sealed = fs::read_to_string(member.pod.path(paths::SEALED_IDENTITY)).map(SealedIdentity);
    sealed.ok().and_then(|sealed| key.open(&sealed, name)).ok_or_else(|| {
        let message = format!(
            "The saved replication identity of {name} is missing, or cannot be decrypted. \
             Make a new KanidmRestore with source.primary, and add LostIdentity to spec.allow."
        );
        Failure::new(Reason::LostIdentity, message)
    })
}

fn primary<'a>(member: &'a Member, seed: &Seed) -> Result<&'a PeerConfig> {
    member.config.peer_with(&seed.primary, Timestamp::now()).ok_or_else(|| {
        let message = format!(
            "No replication peer of {} has the primary's certificate (fingerprint {}). Add the primary's \
             replication certificate to that member's configuration.",
            member.task.member, seed.primary
        );
        Failure::new(Reason::ReplicationFailed, message)
    })
}

fn refresh(member: &Member, seed: &Seed, primary: &PeerConfig, database: &DbFile) -> Result<()> {
    let kanidmd = member.kanidmd()?;
    let mut failing_since = None;
    loop {
        info!(primary = %primary.url, "pulling from the primary");
        let mut server = kanidmd.boot(database, Replication::RefreshFrom(primary), &|| Ok(()))?;
        if has_refreshed(&mut server, database, seed, &mut failing_since)? {
            return Ok(());
        }
        let diagnosis = server.diagnosis();
        if server.lacked_memory() {
            let message = format!("kanidmd could not finish filling {}. {diagnosis}", member.task.member);
            return Err(Failure::new(Reason::ReplicationFailed, message));
        }
        if failing_since.get_or_insert_with(Instant::now).elapsed() > ERROR_TIMEOUT {
            let message = format!(
                "{} cannot pull from the primary at {}. {diagnosis} Check that the primary is reachable there, and \
                 that each trusts the other's certificate.",
                member.task.member, primary.url
            );
            return Err(Failure::new(Reason::ReplicationFailed, message));
        }
        warn!("restarting kanidmd. {diagnosis}");
    }
}

/// False once the server needs a restart. A silent one does not: applying a large refresh takes minutes.
fn has_refreshed(
    server: &mut Process,
    database: &DbFile,
    seed: &Seed,
    failing_since: &mut Option<Instant>,
) -> Result<bool> {
    let connection = database.open_beside_server().map_err(|error| database.failure("read", &error))?;
    let at_boot = server.log().bursts;
    loop {
        // Read the log first: errors from after the refresh must not count against it.
        let running = server.is_running();
        let (failures, stalled, refreshed) = {
            let log = server.log();
            (log.bursts - at_boot, log.refresh_lost, log.refreshed)
        };
        // The domain's UUID is committed with the entries.
        match connection.domain_uuid() {
            Ok(Some(domain)) if domain == seed.domain_uuid => return Ok(true),
            Ok(Some(domain)) if refreshed => {
                let message = format!(
                    "The primary supplied the domain UUID {domain}, and this restore expects {}. Its database was \
                     replaced meanwhile. Make a new KanidmRestore.",
                    seed.domain_uuid
                );
                return Err(Failure::new(Reason::ReplicationFailed, message));
            }
            _ => {}
        }
        if failures > 0 {
            failing_since.get_or_insert_with(Instant::now);
        }
        if !running || stalled || failures >= FAILURES_PER_START {
            return Ok(false);
        }
        sleep(REFRESH_POLL);
    }
}
