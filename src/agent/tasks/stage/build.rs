//! From the source's data to a database that is merged, verified, booted and previewed.

use api::{
    Window,
    protocol::{Review, Staged},
};
use directory::{Series, Tables, policy::Revert};
use kanidmd::{DbFile, Kanidmd, Replication, Result, Verification, migrations};
use model::{BackupInfo, Failure, Reason, Verifier, text::some_of};
use serde::{Deserialize, Serialize};
use storage::{Descent, Origin};
use tracing::info;
use uuid::Uuid;

use super::{Handover, Staging, suitability, trial};
use crate::agent::{
    Changing, Kept, Limits, Merging, StagedRecord, Subfolder, merging,
    timeline::{self, Read, Reading},
};

/// A database in the staging folder that has yet to be verified and booted.
#[derive(Default, Serialize, Deserialize)]
pub struct Unverified {
    pub info: BackupInfo,
    pub domain_uuid: Uuid,
    /// The size of its entries as JSON, which is about what a refresh sends.
    pub data_bytes: u64,
    /// It is a copy of a database, whose indexes came with it.
    pub is_copy: bool,
    pub warnings: Vec<String>,
    /// As much as the source says.
    pub record: StagedRecord,
    #[serde(skip)]
    pub changing: Changing,
}

impl<'a> Staging<'a> {
    pub(super) fn build(self, handover: Option<Handover>) -> Result<Staged> {
        let Self { member, stage, folder, space } = self;
        let (unverified, kanidmd) = self.obtain(handover)?;
        let Unverified { info, mut domain_uuid, mut data_bytes, is_copy, mut warnings, mut record, changing } =
            unverified;
        let (database, server, has_entries) =
            (folder.database(), kanidmd.series, matches!(changing, Changing::Entries));
        let is_partial = stage.selection.is_partial() || !has_entries;
        // Any boot applies the entry migrations, and a partial result has had those that the live data has.
        if !is_partial {
            warnings.extend(self.entry_migrations(server)?);
        }
        if let Some(earlier) = series_of(&info).filter(|series| *series < server && has_entries) {
            info!(%earlier, "migrating the restored database");
            kanidmd.boot(&database, Replication::Off)?;
            warnings.push(format!("The data is of Kanidm {earlier}, and has been migrated to {server}."));
        }
        let today = member.live_copy()?;
        let (mut merging, of_merge) =
            Merging::begin(member, &stage.selection, changing, today.as_ref(), folder, space)?;
        warnings.extend(of_merge);
        let today = today.map(|today| today.file);
        if is_partial {
            warnings.extend(self.entry_migrations(server)?);
        }
        let (verifier, excused) = self.verify(&kanidmd, today.as_ref().filter(|_| is_partial))?;
        // Only Kanidm's check would have shown indexes that a torn copy has left behind their entries. The live indexes
        // and an undo's have served, and a restore has just made them.
        if verifier == Verifier::Operator && is_copy && record.undoes.is_none() && !is_partial {
            kanidmd.reindex(&database)?;
        }
        if let Some(excused) = excused {
            merging.mend(member, &database)?;
            warnings.push(excused);
        }
        if server > Series::NEWEST_TESTED {
            warnings.push(format!(
                "Kanidm {server} is newer than any that this operator was tested with ({}). Check the result with care.",
                Series::NEWEST_TESTED
            ));
        }

        let asked = Review { try_refresh: stage.try_refresh, ask: stage.ask };
        let primary = trial::run(member, &kanidmd, &database, asked, &mut record)?;
        if let Some(live) = primary.domain_uuid.filter(|live| *live != domain_uuid) {
            record.descent.imported = true;
            warnings.push(format!(
                "The backup is from another installation of this domain: its domain UUID is {domain_uuid}, \
                 and the live one is {live}."
            ));
        }
        if is_partial {
            (domain_uuid, data_bytes) =
                database.read(|it| Ok((it.domain_uuid()?.unwrap_or(domain_uuid), it.data_bytes()?)))?;
            (record.backup, record.descent) = (None, Descent::default());
        }
        let compared = today.map(|today| self.compare(&today, &mut merging, &mut warnings)).transpose()?;
        let (preview, diff) = compared.unwrap_or_default();
        warnings.extend(space.reclaimed());

        let (count, missing) = (stage.keep_previous, space.lacks_for_next()?);
        let limits = Limits { count, is_before_swap: true, spared: record.undoes.clone(), missing };
        let surplus = member.volume.surplus(Subfolder::Previous, &limits)?;
        let why = if count.is_some() { "keepPrevious is set" } else { "the volume is short of space" };
        for name in surplus.iter().filter(|kept| kept.is_precious()).map(|kept| &kept.record.restore.name) {
            warnings.push(format!(
                "The database that restore {name} replaced is recent, or may be the only copy of some writes. It is deleted at the swap, because {why}."
            ));
        }

        let (credentials, can_replicate) = (Some(merging.credentials()), merging.can_replicate);
        (record.previewed, record.merging) = (primary.watermark.clone(), Some(merging));
        record.deletes = Some(surplus.iter().map(Kept::folder_name).collect());
        record.write(folder)?;
        Ok(Staged {
            primary,
            backup: info,
            domain_uuid,
            backup_identity: record.backup.map(|identity| identity.certificate().fingerprint()),
            data_bytes,
            admin_changed: preview.as_ref().is_none_or(|preview| preview.admin_changed),
            changes: preview.map(|preview| preview.changes),
            credentials,
            verified_by: Some(verifier),
            diff,
            is_partial,
            can_replicate,
            deletes_previous: surplus
                .into_iter()
                .filter(|it| it.bytes() > 0)
                .map(|it| it.record.restore.name)
                .collect(),
            warnings,
        })
    }

    /// Puts the source's data in the folder, as a database that this server can open.
    fn obtain(self, handover: Option<Handover>) -> Result<(Unverified, Kanidmd<'a>)> {
        let (restored, reader) = match handover {
            Some(Handover::Restored(restored)) if self.folder.database().exists()? => (Some(*restored), None),
            Some(Handover::Unread(reader)) => (None, Some(reader)),
            _ => (None, None),
        };
        if restored.is_none() {
            self.start_afresh()?;
        }
        let kanidmd = self.kanidmd()?;
        kanidmd.check_config()?;
        let unverified = match (restored, &self.stage.origin) {
            _ if let Some(window) = &self.stage.selection.revert => self.find_changes(window)?,
            (Some(restored), _) => {
                suitability::check_database_series(&restored.info.name, series_of(&restored.info), kanidmd.series)?;
                restored
            }
            (None, Origin::Previous(source)) => self.copy_previous(source, kanidmd.series)?,
            (None, _) => self.place(self.fetch()?, &kanidmd, reader)?,
        };
        Ok((unverified, kanidmd))
    }

    /// Those that `spec.revert` is to take back.
    fn find_changes(self, window: &Window) -> Result<Unverified> {
        let Self { member, stage, .. } = self;
        let domain_uuid = member.installation()?.ok_or_else(merging::no_live_data)?;
        let ((origin, places), mut events) = (&self.locate()?, Vec::new());
        let (selection, age_keys, is_strict) = (&stage.selection, stage.age_keys.as_ref(), window.changes.is_empty());
        let reading = Reading { origin, places, age_keys, window, selection, only_privileged: false, is_strict };
        let Read { picker, warnings, .. } =
            timeline::read(member, &reading, |picked, _, _| events.extend(picked.into_iter().map(|it| it.event)))?;
        if events.is_empty() {
            return Err(picker.nothing());
        }
        let mut revert = Revert::new(events, selection);
        revert.undated = picker.undated;
        let info = BackupInfo { domain: member.config.domain.clone(), ..BackupInfo::default() };
        Ok(Unverified { info, domain_uuid, warnings, changing: Changing::Revert(revert), ..Unverified::default() })
    }

    /// Also returns a warning, for a flaw that the restore allows. An undo does: that database has served.
    ///
    /// A partial result, which was `made_from` the live database, may have the flaws of that and no others.
    fn verify(self, kanidmd: &Kanidmd, made_from: Option<&DbFile>) -> Result<(Verifier, Option<String>)> {
        let (stage, database) = (self.stage, self.folder.database());
        // A diff goes on whatever Kanidm would find, and only our own findings change what it shows.
        let found = if stage.diff.is_some() { Verification::of_entries(&database) } else { kanidmd.verify(&database) }?;
        let Some(finding) = &found.finding else { return Ok((found.verifier, None)) };
        let excused = match made_from {
            Some(live) if found.is_worse_than(&kanidmd.verify(live)?) => return Err(merging::verifies_worse(finding)),
            Some(_) => format!("{finding} The live database does too, so the restore goes on."),
            None if stage.allow_failed_verify => finding.clone(),
            None if matches!(stage.origin, Origin::Previous(_)) => {
                format!("{finding} It was like that before it was replaced, so the undo goes on.")
            }
            None => {
                let advice = "Choose another backup. Such a database may still serve well: to use it, restore with spec.allow: [FailedVerify].";
                return Err(Failure::new(Reason::FailedVerify, format!("{finding} {advice}")));
            }
        };
        Ok((found.verifier, Some(excused)))
    }

    /// A warning, if Kanidm has yet to apply any.
    fn entry_migrations(self, server: Series) -> Result<Option<String>> {
        let Some(folder) = self.member.config.migrations(server) else { return Ok(None) };
        let files = self.folder.database().read(|database| migrations::pending(&folder, database))?;
        Ok((!files.is_empty()).then(|| {
            format!(
                "Kanidm applies these entry migrations to the restored data: {}. The preview includes what they do. To \
                 restore without one, take it out of {folder:?} first.",
                some_of(files.iter().map(|name| format!("{name:?}")), 10)
            )
        }))
    }
}

fn series_of(info: &BackupInfo) -> Option<Series> {
    Series::find_in(info.version.as_deref()?)
}
