//! Has kanidmd pull the primary's whole directory into a new database, under a secondary's identity.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use api::protocol::{BackupsOnVolume, Identity, Pull, Report, SealedIdentity, Surveyed, paths};
use directory::{KeyHandle, Tables, watermark};
use jiff::Timestamp;
use kanidmd::{DbFile, PeerConfig, Process, Replication, Result};
use model::{Failure, Reason};
use tracing::{info, warn};
use uuid::Uuid;

use crate::agent::Member;

/// How often to ask the database whether the refresh has arrived.
const REFRESH_POLL: Duration = Duration::from_millis(100);
/// A server that has failed this many times is restarted, because one failure can stall it for good.
const FAILURES_PER_START: u32 = 3;
/// How long errors may go on before the operator hears of them.
const ERROR_TIMEOUT: Duration = Duration::from_secs(15);

pub fn saved_identity(member: &Member) -> Result<KeyHandle> {
    let name = &member.task.member;
    let key = member.sealing_key()?;
    let sealed = fs::read_to_string(member.pod.path(paths::SEALED_IDENTITY)).map(SealedIdentity);
    sealed.ok().and_then(|sealed| key.open(&sealed, name)).ok_or_else(|| {
        let message = format!(
            "The saved replication identity of {name} is missing, or cannot be decrypted. \
             Restore with source.primary: {{}}, and add spec.allow: [LostIdentity]."
        );
        Failure::new(Reason::LostIdentity, message)
    })
}

/// Without a `domain` to expect, it takes whichever the primary has.
pub fn run(member: &Member, domain: Option<Uuid>, primary: &PeerConfig, database: &DbFile) -> Result<()> {
    let kanidmd = member.kanidmd()?;
    let mut failing_since = None;
    loop {
        info!(primary = %primary.url, "pulling from the primary");
        let (mut server, _) = kanidmd.boot(database, Replication::RefreshFrom(primary))?;
        if has_refreshed(&mut server, database, domain, &mut failing_since)? {
            return Ok(());
        }
        let diagnosis = server.diagnosis();
        if server.lacked_memory() {
            let message = format!("kanidmd could not finish filling {}. {diagnosis}", member.task.member);
            return Err(Failure::new(Reason::ReplicationFailed, message));
        }
        if failing_since.get_or_insert_with(Instant::now).elapsed() > ERROR_TIMEOUT {
            return Err(cannot_pull(member, primary, &diagnosis));
        }
        warn!("restarting kanidmd. {diagnosis}");
    }
}

pub fn cannot_pull(member: &Member, primary: &PeerConfig, why: &str) -> Failure {
    let message = format!(
        "{} cannot pull from the primary at {}. {why} Check that the primary is reachable there, and that each trusts \
         the other's certificate.",
        member.task.member, primary.url
    );
    Failure::new(Reason::ReplicationFailed, message)
}

pub fn check_domain(supplied: Uuid, expected: Uuid) -> Result<()> {
    let message = format!(
        "The primary supplied the domain UUID {supplied}, and this restore expects {expected}. Its database was \
         replaced meanwhile. Make a new KanidmRestore."
    );
    if supplied == expected { Ok(()) } else { Err(Failure::new(Reason::ReplicationFailed, message)) }
}

/// False once the server needs a restart. A silent one does not: applying a large refresh takes minutes.
fn has_refreshed(
    server: &mut Process,
    database: &DbFile,
    expected: Option<Uuid>,
    failing_since: &mut Option<Instant>,
) -> Result<bool> {
    let connection = database.open_beside_server().map_err(|error| database.failure("read", error))?;
    let at_boot = server.log().bursts;
    loop {
        // Read the log first: errors from after the refresh must not count against it.
        let running = server.is_running();
        let (failures, stalled, refreshed) = {
            let log = server.log();
            (log.bursts - at_boot, log.refresh_lost, log.refreshed)
        };
        // The domain's UUID is committed with the entries.
        match (connection.domain_uuid(), expected) {
            (Ok(Some(domain)), Some(expected)) if domain == expected => return Ok(true),
            (Ok(Some(_)), None) if refreshed => return Ok(true),
            (Ok(Some(domain)), Some(expected)) if refreshed => return check_domain(domain, expected).map(|()| true),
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

pub fn pull(member: &Member, Pull { primary }: &Pull) -> Result<Report> {
    let peer = member.config.peer_named(primary.as_str()).ok_or_else(|| {
        let message = format!(
            "No replication peer of {} has an address that starts with {primary}. To stop the primary and read its volume instead, restore with spec.allow: [LostIdentity].",
            member.task.member
        );
        Failure::new(Reason::LostIdentity, message)
    })?;
    let (copy, read_at) = (member.scratch.database("pulled.db"), Timestamp::now());
    copy.create(&saved_identity(member)?, member.config.db_fs_type)?;
    run(member, None, peer, &copy)?;
    let surveyed = copy.read(|database| {
        let domain_uuid = database.domain_uuid()?;
        Ok(Surveyed {
            origin: Some(peer.url.clone()),
            identity: Identity::Found(peer.certificate.clone()),
            domain_uuid,
            watermark: domain_uuid.map(|domain| watermark::read(database, domain, read_at)).transpose()?,
            data_bytes: Some(database.data_bytes()?),
            backups: BackupsOnVolume { unreadable: true, ..BackupsOnVolume::default() },
            ..Surveyed::default()
        })
    })?;
    Ok(Report::Surveyed { member: Box::new(surveyed), sealed: None })
}
