//! Takes a backup from a copy of the live database, and proves it by restoring that very file.

use std::path::{Path, PathBuf};

use api::protocol::BackedUp;
use directory::{
    Census, Tables,
    backup::Inspection,
    consistency,
    policy::{Notes, Repair},
    watermark,
};
use jiff::Timestamp;
use kanidmd::{DbFile, Kanidmd, Result, Verification, files, verification};
use model::{Failure, Reason, clock};
use storage::journal::Position;
use tracing::info;

use crate::agent::{Member, journal::position};

/// A backup in the scratch folder.
pub struct Taken<'a> {
    member: &'a Member<'a>,
    kanidmd: Kanidmd<'a>,
    copy: DbFile,
    /// By this node's clock.
    copied_at: Timestamp,
    pub file: PathBuf,
    pub taken_at: Timestamp,
    pub inspection: Inspection,
    pub census: Census,
    pub journal: Option<Position>,
    /// As much as is known before it is stored.
    pub report: BackedUp,
}

impl<'a> Taken<'a> {
    pub fn take(member: &'a Member, window: Option<(Timestamp, Timestamp)>) -> Result<Self> {
        let (kanidmd, live) = (member.kanidmd()?, &member.volume.live);
        if live.is_blank()? {
            let message = format!("There is no database at {}. Start the server first.", live.path().display());
            return Err(Failure::new(Reason::PrimaryUnusable, message));
        }
        let (copy, file, now) =
            (member.scratch.database("copy.db"), member.scratch.join("backup.json.gz"), Timestamp::now());
        let mut report = BackedUp { poll_seconds: member.config.poll_seconds, ..BackedUp::default() };
        let is_wrong = |(from, until): &_| clock::is_after(*from, now) || clock::is_after(now, *until);
        let taken_at = window.filter(is_wrong).map_or(now, |(from, _)| from);
        if taken_at != now {
            let warning =
                format!("The node's clock says {now:.0}, so the backup has the cluster's time. Set that clock.");
            report.warnings.push(warning);
        }
        // First, so that the copy has all that the journal had by then.
        let journal = position::read(live).filter(|it| now.duration_since(it.checked_at) < position::LONGEST_PAUSE);
        live.copy_live(&copy)?;
        let (inspection, census) = write(&kanidmd, &copy, &file)?;
        let journal = journal.filter(|it| it.owner.domain_uuid == inspection.domain_uuid);
        Ok(Self { member, kanidmd, copy, copied_at: now, file, taken_at, inspection, census, journal, report })
    }

    /// Returns whether another file has taken the first one's place.
    pub fn prove(&mut self) -> Result<bool> {
        let Self { member, kanidmd, copy, copied_at, file, inspection, report, .. } = self;
        let replicated = copy.open_alone().ok().filter(|_| member.config.replication_origin.is_some());
        report.watermark = replicated.and_then(|it| watermark::read(&it, it.domain_uuid().ok()??, *copied_at).ok());

        let (restored, mut is_rewritten) = (member.scratch.database("restored.db"), false);
        let mut outcome = restore(kanidmd, file, inspection, &restored)?;
        // Some builds of kanidmd refuse the replication key in their own backups.
        if outcome.is_err() && inspection.identity.is_some() && copy.set_identity(None).is_ok() {
            let bare_file = member.scratch.join("bare.json.gz");
            let (bare, _) = write(kanidmd, copy, &bare_file)?;
            if restore(kanidmd, &bare_file, &bare, &restored)?.is_ok() {
                files::rename(&bare_file, file)?;
                (*inspection, outcome, is_rewritten) = (bare, Ok(()), true);
                let why = "This kanidmd cannot restore a backup that holds a replication key, so the file has none.";
                report.warnings.push(why.into());
            }
        }
        files::remove(copy.path())?;

        match outcome.and_then(|()| verify(kanidmd, &restored).map_err(|failure| failure.message)) {
            Ok(verified) => (report.flaw, report.verified_by) = (verified.finding, Some(verified.verifier)),
            Err(flaw) => report.flaw = Some(flaw),
        }
        files::remove(restored.path()).map(|()| is_rewritten)
    }
}

/// As a restore of it would, which first drops what Kanidm has left behind.
fn verify(kanidmd: &Kanidmd, restored: &DbFile) -> Result<Verification> {
    let snapshot = restored.snapshot()?;
    verification::mend(&snapshot, &consistency::check(&snapshot)?, Repair::Leftovers, &mut Notes::default())?;
    drop(snapshot);
    kanidmd.verify(restored)
}

/// kanidmd exits with 0 even if it has written nothing, so the file is read to its end.
fn write(kanidmd: &Kanidmd, copy: &DbFile, file: &Path) -> Result<(Inspection, Census)> {
    info!("backing up a copy of the database");
    let process = kanidmd.offline(copy, "backup", Some(file))?;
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
    to.remove()?;
    let restored = kanidmd.restore(file, backup.domain_uuid, to)?;
    Ok(restored.map_err(|process| format!("kanidmd could not restore it. {}", process.diagnosis())))
}
