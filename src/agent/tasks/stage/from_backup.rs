//! Turning a backup into a database in the staging folder.

use directory::{Series, Tables, backup::Encoding};
use kanidmd::{Kanidmd, Live, Result, files};
use model::{Failure, Reason};
use storage::{Descent, Fetched, Identities, Origin, Places, Request, Source};
use tracing::info;

use super::{Staging, build::Unverified, suitability};
use crate::agent::{Changing, Space, StagedRecord, merging::journal_end, space, transfer};

impl Staging<'_> {
    /// Chooses the backup, and checks all but its series.
    pub(super) fn fetch(self) -> Result<Fetched> {
        let fetched = self.download()?;
        let Fetched { info, inspection, warnings, .. } = &fetched;
        let check_age = |limit| suitability::check_age(info, inspection.last_change, limit);
        suitability::check_domain(self.member, info, inspection.domain_uuid)
            .and_then(|()| self.stage.max_age.map_or(Ok(()), check_age))
            // They may name the backup that was meant.
            .map_err(|failure| Failure::new(failure.reason, [&[failure.message], &warnings[..]].concat().join(" ")))?;
        Ok(fetched)
    }

    /// `reader` is the series of `spec.backupImage`, which has left this backup alone.
    pub(super) fn place(self, fetched: Fetched, kanidmd: &Kanidmd, reader: Option<Series>) -> Result<Unverified> {
        let Self { stage, folder, space, .. } = self;
        let (Fetched { file, info, inspection, .. }, database) = (&fetched, folder.database());
        if is_database(&fetched) {
            suitability::check_database_series(&info.name, Series::find_in(&inspection.version), kanidmd.series)?;
            let bytes = files::size(file)?;
            if file.starts_with(folder.path()) {
                space.require(space::to_copy(bytes) - bytes)?;
                files::rename(file, database.path())?;
            } else {
                space.require(space::to_copy(bytes))?;
                files::copy(file, database.path())?;
            }
            return Ok(unverified(fetched));
        }
        suitability::check_backup_series(&info.name, &inspection.version, kanidmd.series, reader)?;
        if !stage.selection.is_partial() {
            return self.restore(fetched, kanidmd);
        }
        // A partial restore needs the backup's entries alone, and so is spared kanidmd's slow indexing of them.
        space.require(space::to_copy(inspection.plain_bytes))?;
        files::create(database.path())?;
        storage::load_entries(file, &Identities::none(storage::GIVE_IDENTITY), &database.open()?)?;
        files::remove(file)?;
        Ok(unverified(fetched))
    }

    pub(super) fn restore(self, fetched: Fetched, kanidmd: &Kanidmd) -> Result<Unverified> {
        let Self { member, folder, space, .. } = self;
        let Fetched { file, info, inspection, .. } = &fetched;
        let unwritten = if file.starts_with(folder.path()) { 0 } else { files::size(file)? };
        space.require(space::to_restore(inspection.plain_bytes).saturating_add(unwritten))?;

        info!(backup = ?info.name, entries = info.entries, "restoring");
        let live = Live::glance(&member.volume.live);
        let indexes = live.and_then(|live| live.index_version().filter(|_| live.series() == Some(kanidmd.series)));
        indexes.map_or(Ok(()), |version| folder.database().create_for_restore(version, member.config.db_fs_type))?;
        let restored = kanidmd.load(file, inspection.domain_uuid, &folder.database())?;
        files::remove(file)?;
        space.check_reserve()?;
        if let Err(restore) = restored {
            let diagnosis = restore.diagnosis_with("Choose another backup.");
            let message = format!("kanidmd could not restore {}. {diagnosis}", info.name);
            return Err(Failure::new(Reason::RestoreFailed, message));
        }
        Ok(unverified(fetched))
    }

    /// An upload is received first.
    pub(super) fn locate(self) -> Result<(Origin, Places)> {
        match &self.stage.origin {
            Origin::Upload(from) => transfer::upload(self.member, from),
            origin => Ok((origin.clone(), self.member.places())),
        }
    }

    fn download(self) -> Result<Fetched> {
        let Self { member, stage, folder, space } = self;
        let (origin, places) = &self.locate()?;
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
}

pub fn is_database(fetched: &Fetched) -> bool {
    fetched.inspection.form.encoding == Encoding::Sqlite
}

fn unverified(fetched: Fetched) -> Unverified {
    let (is_copy, Fetched { info, warnings, inspection, ancestor, .. }) = (is_database(&fetched), fetched);
    let backup = inspection.identity.and_then(|carried| carried.key_handle.try_into().ok());
    let descent = Descent { from: ancestor, ..Descent::default() };
    let (domain_uuid, data_bytes) = (inspection.domain_uuid, inspection.plain_bytes);
    let record = StagedRecord { backup, descent, ..StagedRecord::default() };
    Unverified { info, domain_uuid, data_bytes, is_copy, warnings, record, changing: Changing::Entries }
}
