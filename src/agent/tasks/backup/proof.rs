//! Takes a backup from a copy of the live database, and proves it by restoring that very file.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tracing::info;

use crate::{
    agent::member::Member,
    kanidm::{
        backup::{self, Inspection},
        database::{DbFile, copy_live},
        host::{Result, files},
        kanidmd::Kanidmd,
        merge::Repair,
        verification::{self, Verification},
    },
    model::{Failure, Reason, Verifier},
};

/// A backup in the scratch folder.
pub struct Proven {
    pub file: PathBuf,
    pub taken_at: Timestamp,
    pub inspection: Inspection,
    /// Why it cannot be relied on.
    pub flaw: Option<String>,
    /// Nothing, if it did not restore.
    pub verifier: Option<Verifier>,
    pub warnings: Vec<String>,
}

pub fn take(member: &Member) -> Result<Proven> {
    let (kanidmd, live, scratch) = (member.kanidmd()?, &member.volume.live, &member.scratch);
    if live.is_blank()? {
        let message = format!("There is no database at {}. Start the server first.", live.path().display());
        return Err(Failure::new(Reason::PrimaryUnusable, message));
    }
    let (copy, restored) = (DbFile::new(scratch.join("copy.db")), DbFile::new(scratch.join("restored.db")));
    let (file, taken_at, mut warnings) = (scratch.join("backup.json.gz"), Timestamp::now(), Vec::new());
    copy_live(live, &copy)?;

    let mut inspection = write(&kanidmd, &copy, &file)?;
    let mut outcome = restore(&kanidmd, &file, &inspection, &restored)?;
    // Some builds of kanidmd refuse the replication key in their own backups.
    if outcome.is_err() && inspection.identity.is_some() && copy.set_identity(None).is_ok() {
        let bare_file = scratch.join("bare.json.gz");
        let bare = write(&kanidmd, &copy, &bare_file)?;
        if restore(&kanidmd, &bare_file, &bare, &restored)?.is_ok() {
            files::rename(&bare_file, &file)?;
            (inspection, outcome) = (bare, Ok(()));
            warnings.push(
                "This kanidmd cannot restore a backup that holds a replication key, so the file has none.".into(),
            );
        }
    }
    files::remove(copy.path())?;

    let verified = outcome.and_then(|()| verify(&kanidmd, &restored).map_err(|failure| failure.message));
    let (flaw, verifier) = verified.map_or_else(|flaw| (Some(flaw), None), |it| (it.finding, Some(it.verifier)));
    files::remove(restored.path())?;
    Ok(Proven { file, taken_at, inspection, flaw, verifier, warnings })
}

/// As a restore of it would, which first drops what Kanidm has left behind.
fn verify(kanidmd: &Kanidmd, restored: &DbFile) -> Result<Verification> {
    verification::mend(restored, &verification::flaws(restored)?, Repair::Leftovers)?;
    verification::verify(kanidmd, restored, &|| Ok(()))
}

/// kanidmd exits with 0 even if it has written nothing, so the file is read to its end.
fn write(kanidmd: &Kanidmd, copy: &DbFile, file: &Path) -> Result<Inspection> {
    info!("backing up a copy of the database");
    let process = kanidmd.offline(copy, &["backup".as_ref(), file.as_os_str()], &|| Ok(()))?;
    backup::inspect(file).map_err(|_| {
        let diagnosis = process.diagnosis_with(
            "Check that the node has room for two copies of the database. If the database is damaged, restore a backup.",
        );
        Failure::new(Reason::BackupFailed, format!("kanidmd wrote no whole backup. {diagnosis}"))
    })
}

/// The inner error says why it did not restore.
fn restore(kanidmd: &Kanidmd, file: &Path, backup: &Inspection, to: &DbFile) -> Result<Result<(), String>> {
    info!(entries = backup.entries, "restoring it");
    files::remove(to.path()).and_then(|()| to.remove_side_files())?;
    let restored = kanidmd.restore(file, backup.domain_uuid, to, &|| Ok(()))?;
    Ok(restored.map_err(|process| format!("kanidmd could not restore it. {}", process.diagnosis())))
}
