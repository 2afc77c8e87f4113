//! Naming the backups that could be restored.

use crate::{
    agent::{
        member::Member,
        volume::{Subfolder, Volume},
    },
    kanidm::host::{Result, files},
    model::AvailableBackup,
    protocol::Report,
    storage::{self, Origin},
};

/// The list goes into the restore's status, which must stay small.
const LISTED: usize = 1000;

pub fn run(member: &Member, origin: &Origin) -> Result<Report> {
    let mut backups = match origin {
        Origin::Previous(_) => previous(&member.volume)?,
        _ => storage::list(origin, &member.places())?,
    };
    let total = u32::try_from(backups.len()).unwrap_or(u32::MAX);
    backups.truncate(LISTED);
    Ok(Report::Listed { backups, total })
}

/// The databases that restores replaced, each under the name of its restore.
pub fn previous(volume: &Volume) -> Result<Vec<AvailableBackup>> {
    let kept = volume.kept(Subfolder::Previous)?.into_iter();
    kept.map(|kept| {
        let bytes = files::size(kept.database().path())?;
        Ok(AvailableBackup { name: kept.record.restore.name, taken_at: kept.record.at, bytes })
    })
    .collect()
}
