//! `source.previous`: a copy of the database that an earlier restore replaced.

use directory::{Series, Summary, Tables, log::Event};
use kanidmd::host::{Result, files};
use model::{BackupInfo, Failure, PreviousSource, Reason};
use storage::Descent;

use super::{suitability, verification::Unverified};
use crate::agent::{
    last_writes,
    member::Member,
    merging,
    volume::{
        Access, Folder, Subfolder, Volume,
        space::{self, Space},
    },
};

/// Also returns what that restore did, if it was a partial one.
pub fn copy(
    member: &Member,
    source: &PreviousSource,
    server: Series,
    folder: &Folder,
    space: &Space,
) -> Result<(Unverified, Option<Vec<Event>>)> {
    let volume = &member.volume;
    let wanted = source.restore_name.as_deref();
    let mut kept = volume.kept(Subfolder::Previous)?.into_iter();
    let chosen = kept.find(|kept| wanted.is_none_or(|name| name == kept.record.restore.name));
    let Some(chosen) = chosen else { return Err(not_found(volume, wanted)) };
    let Some(reading) = Folder::open(&chosen.folder, Access::Read)? else { return Err(not_found(volume, wanted)) };
    let (original, copy, name) = (reading.database(), folder.database(), chosen.record.restore.name.clone());
    let unusable = |reason, state: &str| {
        let message = format!("The database that {name} replaced {state}, so it cannot be undone. Restore a backup.");
        Failure::new(reason, message)
    };
    if original.is_blank()? {
        return Err(unusable(Reason::BackupEmpty, "was missing"));
    }
    space.require(space::to_copy(files::size(original.path())? + files::size(&original.wal())?))?;
    original.copy_to(&copy)?;
    last_writes::bring_back(reading.path(), &copy)?;
    let done = merging::done::read(reading.path())?;
    drop(reading);

    let damaged = || unusable(Reason::BackupInvalid, "is damaged");
    let connection = copy.open_alone().map_err(|_| damaged())?;
    let domain_uuid = connection.domain_uuid().ok().flatten().ok_or_else(damaged)?;
    let Summary { domain, series, entries, plain_bytes } = Summary::read(&connection).map_err(|_| damaged())?;
    let identity = connection.identity().map_err(|_| damaged())?;
    if domain.is_empty() {
        return Err(damaged());
    }
    let version = series.map(|series| series.to_string());
    let info = BackupInfo {
        name: name.clone(),
        taken_at: Some(chosen.record.at),
        sha256: None,
        journal: None,
        version,
        domain,
        entries,
    };
    suitability::check_domain(member, &info, domain_uuid)?;
    if let Some(series) = series {
        suitability::check_database_series(&format!("The database that {name} replaced"), series, server)?;
    }
    // Damage that spares every entry may have gone unnoticed while it served. The boot decides.
    let flaw = connection.domain_if_intact().is_none().then(|| {
        format!(
            "The database that {name} replaced fails SQLite's integrity check, though all its entries can be read. \
             After the undo, take a backup and restore it, which makes a sound file."
        )
    });
    let unverified = Unverified {
        info,
        domain_uuid,
        identity,
        plain_bytes,
        is_copy: true,
        warnings: flaw.into_iter().collect(),
        undoes: Some(chosen.folder_name()),
        descent: Descent { before: Some(chosen.record.restore), ..Descent::default() },
    };
    Ok((unverified, done))
}

fn not_found(volume: &Volume, wanted: Option<&str>) -> Failure {
    let names = volume.undoable().unwrap_or_default();
    let message = match wanted {
        Some(name) if !names.is_empty() => format!(
            "The primary's volume has no previous database from a restore named {name:?}. \
             Set restoreName to one of: {}.",
            names.join(", ")
        ),
        _ => "The primary's volume has no previous database, so there is nothing to undo. \
              Restore a backup."
            .to_owned(),
    };
    Failure::new(Reason::BackupNotFound, message)
}
