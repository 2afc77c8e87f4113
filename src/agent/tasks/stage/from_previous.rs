//! `source.previous`: a copy of the database that an earlier restore replaced.

use directory::{Series, Summary, Tables};
use kanidmd::{Result, files};
use model::{BackupInfo, Failure, PreviousSource, Reason};
use storage::Descent;

use super::{Staging, build::Unverified, suitability};
use crate::agent::{Access, Changing, Folder, StagedRecord, Subfolder, Volume, last_writes, records, space};

impl Staging<'_> {
    pub(super) fn copy_previous(self, source: &PreviousSource, server: Series) -> Result<Unverified> {
        let Self { member, stage, folder, space } = self;
        let (volume, wanted) = (&member.volume, source.restore_name.as_deref());
        let mut kept = volume.kept(Subfolder::Previous)?.into_iter();
        let chosen = kept.find(|kept| wanted.is_none_or(|name| name == kept.record.restore.name));
        let Some(chosen) = chosen else { return Err(not_found(volume, wanted)) };
        let Some(reading) = Folder::open(&chosen.folder, Access::Read)? else { return Err(not_found(volume, wanted)) };
        let (original, copy, name) = (reading.database(), folder.database(), chosen.record.restore.name.clone());
        let subject = format!("The database that {name} replaced");
        let unusable = |reason, state| {
            Failure::new(reason, format!("{subject} {state}, so it cannot be undone. Restore a backup."))
        };
        if original.is_blank()? {
            return Err(unusable(Reason::BackupEmpty, "was missing"));
        }
        space.require(space::to_copy(original.size()? + files::size(&original.wal())?))?;
        original.copy_to(&copy)?;
        last_writes::bring_back(reading.path(), &copy)?;
        let done = records::changes(reading.path())?.filter(|_| stage.selection.only.is_none());
        drop(reading);

        let damaged = || unusable(Reason::BackupInvalid, "is damaged");
        let connection = copy.open_alone().map_err(|_| damaged())?;
        let domain_uuid = connection.domain_uuid().ok().flatten().ok_or_else(damaged)?;
        let Summary { domain, series, entries, plain_bytes: data_bytes } =
            Summary::read(&connection).map_err(|_| damaged())?;
        let backup = connection.identity().map_err(|_| damaged())?;
        if domain.is_empty() {
            return Err(damaged());
        }
        let (version, taken_at) = (series.map(|series| series.to_string()), Some(chosen.record.at));
        let info = BackupInfo { name, taken_at, version, domain, entries, ..BackupInfo::default() };
        suitability::check_domain(member, &info, domain_uuid)?;
        suitability::check_database_series(&subject, series, server)?;
        // Damage that spares every entry may have gone unnoticed while it served. The boot decides.
        let warnings = Vec::from_iter(connection.domain_if_intact().is_none().then(|| {
            format!(
                "{subject} fails SQLite's integrity check, though all its entries can be read. \
                 After the undo, take a backup and restore it, which makes a sound file."
            )
        }));
        let (undoes, changing) = (Some(chosen.folder_name()), done.map_or(Changing::Entries, Changing::Undo));
        let descent = Descent { before: Some(chosen.record.restore), ..Descent::default() };
        let record = StagedRecord { backup, undoes, descent, ..StagedRecord::default() };
        Ok(Unverified { info, domain_uuid, data_bytes, is_copy: true, warnings, record, changing })
    }
}

fn not_found(volume: &Volume, wanted: Option<&str>) -> Failure {
    let names = volume.undoable().unwrap_or_default();
    let message = match wanted {
        Some(name) if !names.is_empty() => format!(
            "The primary's volume has no previous database from a restore named {name:?}. \
             Set restoreName to one of: {}.",
            names.join(", ")
        ),
        _ => "The primary's volume has no previous database, so there is nothing to undo. Restore a backup.".into(),
    };
    Failure::new(Reason::BackupNotFound, message)
}
