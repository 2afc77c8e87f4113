//! Takes a backup from a copy of the live database, and proves it by restoring that very file.

use std::path::{Path, PathBuf};

use directory::{
    Census, Tables,
    backup::Inspection,
    consistency,
    policy::{Notes, Repair},
    watermark::{self, Watermark},
};
use jiff::Timestamp;
use kanidmd::{
    command::Kanidmd,
    database::{DbFile, copy_live},
    host::{Result, files},
    verification::{self, Verification},
};
use model::{Failure, Reason, Verifier, clock};
use storage::journal::Position;
use tracing::info;

use crate::agent::{journal::position, member::Member};

/// A backup in the scratch folder.
pub struct Taken<'a> {
    kanidmd: Kanidmd<'a>,
    copy: DbFile,
    /// By this node's clock.
    copied_at: Timestamp,
    pub file: PathBuf,
    pub taken_at: Timestamp,
    pub inspection: Inspection,
    pub census: Census,
    pub journal: Option<Position>,
    pub warnings: Vec<String>,
}

pub struct Proof {
    /// Nothing, unless the member replicates.
    pub watermark: Option<Watermark>,
    /// Why it cannot be relied on.
    pub flaw: Option<String>,
    /// Nothing, if it did not restore.
    pub verifier: Option<Verifier>,
    /// Another file has taken the first one's place.
    pub is_rewritten: bool,
}

pub fn take<'a>(member: &'a Member, window: Option<(Timestamp, Timestamp)>) -> Result<Taken<'a>> {
    let (kanidmd, live, scratch) = (member.kanidmd()?, &member.volume.live, &member.scratch);
    if live.is_blank()? {
        let message = format!("There is no database at {}. Start the server first.", live.path().display());
        return Err(Failure::new(Reason::PrimaryUnusable, message));
    }
    let copy = DbFile::new(scratch.join("copy.db"));
    let (file, now, mut warnings) = (scratch.join("backup.json.gz"), Timestamp::now(), Vec::new());
    let is_wrong = |(from, until): &_| clock::is_after(*from, now) || clock::is_after(now, *until);
    let taken_at = window.filter(is_wrong).map_or(now, |(from, _)| from);
    if taken_at != now {
        warnings.push(format!("The node's clock says {now:.0}, so the backup has the cluster's time. Set that clock."));
    }
    // First, so that the copy has all that the journal had by then.
    let journal = position::read(live).filter(|it| now.duration_since(it.checked_at) < position::LONGEST_PAUSE);
    copy_live(live, &copy)?;
    let (inspection, census) = write(&kanidmd, &copy, &file)?;
    let journal = journal.filter(|it| it.owner.domain_uuid == inspection.domain_uuid);
    Ok(Taken { kanidmd, copy, copied_at: now, file, taken_at, inspection, census, journal, warnings })
}

pub fn prove(
    member: &Member,
    Taken { kanidmd, copy, copied_at, file, inspection, warnings, .. }: &mut Taken,
) -> Result<Proof> {
    let replicated = copy.open_alone().ok().filter(|_| member.config.replication_origin.is_some());
    let watermark = replicated.and_then(|copy| watermark::read(&copy, copy.domain_uuid().ok()??, *copied_at).ok());

    let (restored, mut is_rewritten) = (DbFile::new(member.scratch.join("restored.db")), false);
    let mut outcome = restore(kanidmd, file, inspection, &restored)?;
    // Some builds of kanidmd refuse the replication key in their own backups.
    if outcome.is_err() && inspection.identity.is_some() && copy.set_identity(None).is_ok() {
        let bare_file = member.scratch.join("bare.json.gz");
        let (bare, _) = write(kanidmd, copy, &bare_file)?;
        if restore(kanidmd, &bare_file, &bare, &restored)?.is_ok() {
            files::rename(&bare_file, file)?;
            (*inspection, outcome, is_rewritten) = (bare, Ok(()), true);
            warnings.push(
                "This kanidmd cannot restore a backup that holds a replication key, so the file has none.".into(),
            );
        }
    }
    files::remove(copy.path())?;

    let verified = outcome.and_then(|()| verify(kanidmd, &restored).map_err(|failure| failure.message));
    let (flaw, verifier) = verified.map_or_else(|flaw| (Some(flaw), None), |it| (it.finding, Some(it.verifier)));
    files::remove(restored.path())?;
    Ok(Proof { watermark, flaw, verifier, is_rewritten })
}

/// As a restore of it would, which first drops what Kanidm has left behind.
fn verify(kanidmd: &Kanidmd, restored: &DbFile) -> Result<Verification> {
    let snapshot = restored.snapshot()?;
    verification::mend(&snapshot, &consistency::check(&snapshot)?, Repair::Leftovers, &mut Notes::default())?;
    drop(snapshot);
    verification::verify(kanidmd, restored, &|| Ok(()))
}

/// kanidmd exits with 0 even if it has written nothing, so the file is read to its end.
fn write(kanidmd: &Kanidmd, copy: &DbFile, file: &Path) -> Result<(Inspection, Census)> {
    info!("backing up a copy of the database");
    let process = kanidmd.offline(copy, &["backup".as_ref(), file.as_os_str()], &|| Ok(()))?;
    std::fs::File::open(file).map_err(Into::into).and_then(Census::of_backup).map_err(|_| {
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
