//! Turning a backup into a database in the staging folder.

use api::protocol::Stage;
use directory::{
    Series,
    backup::{Encoding, Inspection},
};
use kanidmd::{
    command::Kanidmd,
    database::Live,
    host::{Result, files},
};
use model::{Failure, Reason};
use storage::{self, Descent, Fetched, Identities, Origin, Places, Request, Source};
use tracing::info;

use super::{suitability, verification::Unverified};
use crate::agent::{
    member::Member,
    merging::journal_end,
    transfer,
    volume::{
        Folder,
        space::{self, Space},
    },
};

/// Chooses the backup, and checks all but its series.
pub fn fetch(member: &Member, stage: &Stage, folder: &Folder, space: &Space) -> Result<Fetched> {
    let fetched = download(member, stage, folder, space)?;
    let Fetched { info, inspection, warnings, .. } = &fetched;
    let (taken_at, changed) = (info.taken_at.unwrap_or(inspection.last_change), inspection.last_change);
    suitability::check_domain(member, info, inspection.domain_uuid)
        .and_then(|()| {
            stage.max_age.map_or(Ok(()), |limit| suitability::check_age(&info.name, taken_at, changed, limit))
        })
        // They may name the backup that was meant.
        .map_err(|failure| Failure::new(failure.reason, [&[failure.message], &warnings[..]].concat().join(" ")))?;
    Ok(fetched)
}

pub fn is_database(inspection: &Inspection) -> bool {
    inspection.form.encoding == Encoding::Sqlite
}

/// `reader` is the series of `spec.backupImage`, which has left this backup alone.
pub fn place(
    member: &Member,
    fetched: Fetched,
    kanidmd: &Kanidmd,
    reader: Option<Series>,
    is_partial: bool,
    folder: &Folder,
    space: &Space,
) -> Result<Unverified> {
    let Fetched { file, info, inspection, .. } = &fetched;
    if !is_database(inspection) {
        suitability::check_backup_series(&info.name, &inspection.version, kanidmd.series, reader)?;
        return if is_partial {
            unpack(fetched, folder, space)
        } else {
            restore(member, fetched, kanidmd, folder, space)
        };
    }
    if let Some(series) = Series::find_in(&inspection.version) {
        suitability::check_database_series(&info.name, series, kanidmd.series)?;
    }
    let (bytes, database) = (files::size(file)?, folder.database());
    if file.starts_with(folder.path()) {
        space.require(space::to_copy(bytes) - bytes)?;
        files::rename(file, database.path())?;
    } else {
        space.require(space::to_copy(bytes))?;
        files::copy(file, database.path())?;
    }
    Ok(unverified(fetched))
}

/// A partial restore needs the backup's entries alone, and so is spared kanidmd's slow indexing of them.
fn unpack(fetched: Fetched, folder: &Folder, space: &Space) -> Result<Unverified> {
    let database = folder.database();
    space.require(space::to_copy(fetched.inspection.plain_bytes))?;
    files::create(database.path())?;
    storage::load_entries(&fetched.file, &Identities::none(storage::GIVE_IDENTITY), &database.open()?)?;
    files::remove(&fetched.file)?;
    Ok(unverified(fetched))
}

pub fn restore(
    member: &Member,
    fetched: Fetched,
    kanidmd: &Kanidmd,
    folder: &Folder,
    space: &Space,
) -> Result<Unverified> {
    let Fetched { file, info, inspection, .. } = &fetched;
    let unwritten = if file.starts_with(folder.path()) { 0 } else { files::size(file)? };
    space.require(space::to_restore(inspection.plain_bytes).saturating_add(unwritten))?;

    info!(backup = ?info.name, entries = info.entries, "restoring");
    let live = Live::index_version(&member.volume.live, kanidmd.series);
    live.map_or(Ok(()), |version| folder.database().create_for_restore(version, member.config.db_fs_type))?;
    let restored = kanidmd.load(file, inspection.domain_uuid, &folder.database(), &|| space.check_reserve())?;
    files::remove(file)?;
    space.check_reserve()?;
    if let Err(restore) = restored {
        let diagnosis = restore.diagnosis_with("Choose another backup.");
        let message = format!("kanidmd could not restore {}. {diagnosis}", info.name);
        return Err(Failure::new(Reason::RestoreFailed, message));
    }
    Ok(unverified(fetched))
}

fn unverified(Fetched { info, warnings, inspection, ancestor, .. }: Fetched) -> Unverified {
    Unverified {
        info,
        is_copy: is_database(&inspection),
        domain_uuid: inspection.domain_uuid,
        identity: inspection.identity.and_then(|carried| carried.key_handle.try_into().ok()),
        plain_bytes: inspection.plain_bytes,
        warnings,
        undoes: None,
        descent: Descent { from: ancestor, ..Descent::default() },
    }
}

/// An upload is received first.
pub fn locate(member: &Member, stage: &Stage) -> Result<(Origin, Places)> {
    match &stage.origin {
        Origin::Upload(transfer) => transfer::upload(member.pod, member.scratch.path(), member.places(), transfer),
        origin => Ok((origin.clone(), member.places())),
    }
}

fn download(member: &Member, stage: &Stage, folder: &Folder, space: &Space) -> Result<Fetched> {
    let (origin, places) = &locate(member, stage)?;
    let (keys, own) = (member.keys(stage.age_keys.as_ref())?, member.own_line());
    let source = Source::open(origin, places, &own, &keys)?.at(stage.at);
    let later = || journal_end::create(folder);
    let into = |path, budget| {
        let request = Request { folder: path, budget, sha256: stage.sha256.as_deref() };
        let mut fetched = source.fetch(&request)?;
        let replayed = source.replay(&mut fetched, &request, stage.selection.keep_credentials.then_some(&later))?;
        replayed.map_or(Ok(()), |time| journal_end::note(folder, time))?;
        Ok(fetched)
    };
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
