//! Turning a backup into a database in the staging folder.

use jiff::Timestamp;
use tracing::info;

use super::unverified::{Unverified, check_domain};
use crate::{
    agent::{
        member::Member,
        volume::{
            Folder,
            space::{self, Space},
        },
    },
    kanidm::{
        database::Tables,
        host::{Result, files},
        kanidmd::{Kanidmd, Series},
    },
    model::{Failure, Period, Reason},
    protocol::Stage,
    storage::{self, Fetched, Request},
};

pub fn restore(
    member: &Member,
    stage: &Stage,
    kanidmd: &Kanidmd,
    folder: &Folder,
    space: &Space,
) -> Result<Unverified> {
    let Fetched { file, info, warnings, inspection } = fetch(member, stage, folder, space)?;
    check_domain(&info, &member.config.domain)?;
    check_series(&info.name, &inspection.version, kanidmd.series)?;
    if let Some(limit) = stage.max_age {
        check_age(&info.name, info.taken_at.unwrap_or(inspection.last_change), limit)?;
    }
    let unwritten = if file.starts_with(folder.path()) { 0 } else { files::size(&file)? };
    space.require(space::to_restore(inspection.plain_bytes).saturating_add(unwritten))?;

    info!(backup = ?info.name, entries = info.entries, "restoring");
    let database = folder.database();
    let restore = kanidmd.offline(&database, &["restore".as_ref(), file.as_os_str()], &|| space.check_reserve())?;
    files::remove(&file)?;
    space.check_reserve()?;
    // Given a file that it cannot use, kanidmd may make a new domain and exit with 0.
    let restored = database.open_alone().ok().and_then(|connection| connection.domain_if_intact());
    if !restore.succeeded() || restored != Some(inspection.domain_uuid) {
        let diagnosis = restore.diagnosis_with("Choose another backup.");
        let message = format!("kanidmd could not restore {}. {diagnosis}", info.name);
        return Err(Failure::new(Reason::RestoreFailed, message));
    }
    Ok(Unverified {
        info,
        domain_uuid: inspection.domain_uuid,
        identity: inspection.identity.and_then(|carried| carried.key_handle.try_into().ok()),
        plain_bytes: inspection.plain_bytes,
        warnings,
        undoes: None,
    })
}

fn fetch(member: &Member, stage: &Stage, folder: &Folder, space: &Space) -> Result<Fetched> {
    let (origin, places) = (&stage.origin, &member.places());
    let (sha256, domain) = (stage.sha256.as_deref(), Some(member.config.domain.as_str()));
    let into = |folder, budget| storage::fetch(&Request { origin, places, folder, budget, sha256, domain });
    // If it does not fit, read it into scratch: that shows whether it is valid, and how much space it needs.
    let fetched = match into(folder.path(), space.budget()?) {
        Err(storage::Error::OutOfSpace { .. }) => {
            into(member.scratch.path(), Space::of(member.scratch.path())?.budget()?)
        }
        fetched => fetched,
    };
    fetched.map_err(|error| match error {
        storage::Error::Failed(failure) => failure,
        storage::Error::OutOfSpace { needed, .. } => space.refuse_backup(needed),
    })
}

fn check_series(name: &str, backup: &str, server: Series) -> Result<()> {
    if backup == server.to_string() {
        return Ok(());
    }
    let backup = backup.escape_debug();
    let message = format!(
        "{name} was written by Kanidm {backup}, and this server is {server}. Kanidm restores only its own series: \
         choose a newer backup, or put the target on a {backup} image first."
    );
    Err(Failure::new(Reason::WrongVersion, message))
}

fn check_age(name: &str, taken_at: Timestamp, limit: Period) -> Result<()> {
    let age = Period(Timestamp::now().duration_since(taken_at));
    if age.0 <= limit.0 {
        return Ok(());
    }
    let message = format!(
        "{name} was taken at {taken_at:.0}, {age} ago, and maxAge is {limit}. Find out why there is no newer backup, \
         or raise maxAge."
    );
    Err(Failure::new(Reason::BackupTooOld, message))
}
