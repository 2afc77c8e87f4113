//! Taking a backup, and storing it.

mod proof;

use std::path::{Path, PathBuf};

use tracing::info;

use self::proof::Proven;
use crate::{
    agent::{member::Member, transfer, volume::space::Space},
    kanidm::{
        backup::Hashed,
        host::{
            Result,
            files::{self, PathContext},
        },
    },
    model::{BackupFile, Destination, Failure, Format, Reason, Transfer, text::size},
    protocol::{BackedUp, Backup, Occasion, Report, paths, transfer::Header},
    storage::{
        age::{self, Recipients},
        record::{Record, WRITER},
        shelf::{self, BucketShelf, FolderShelf, Shelf},
    },
};

/// A destination, ready for a file.
enum Outlet<'a> {
    Folder(FolderShelf),
    Bucket(Box<BucketShelf>),
    Plugin(&'a Transfer),
}

pub fn run(member: &Member, backup: &Backup) -> Result<Report> {
    let recipients = backup.encryption.as_ref().map(Recipients::read).transpose()?;
    let outlet = Outlet::open(member, &backup.destination)?;
    if backup.occasion == Occasion::SafetyTrial {
        return outlet.shelf().map_or(Ok(()), Shelf::try_writing).map(|()| Report::Tidied);
    }
    let proven = proof::take(member)?;
    let (path, record) = seal(&proven, recipients, &backup.occasion)?;
    let (Proven { flaw, verifier, mut warnings, .. }, mut file, mut deleted) = (proven, record.file.clone(), 0);

    info!(file = file.name, bytes = file.bytes, "storing it");
    outlet.store(&path, &record)?;
    if let Some(shelf) = outlet.shelf() {
        file.name = shelf.address(&file.name);
        if let Occasion::Schedule(rotation) = &backup.occasion {
            let pruned = shelf::prune(shelf, &record, rotation);
            deleted = pruned.deleted;
            warnings.extend(pruned.warnings);
        }
    }
    Ok(Report::BackedUp(Box::new(BackedUp { file, flaw, verified_by: verifier, deleted, warnings })))
}

/// The file as it will be stored, and its record.
fn seal(proven: &Proven, recipients: Option<Recipients>, occasion: &Occasion) -> Result<(PathBuf, Record)> {
    let (mut path, mut name) = (proven.file.clone(), format!("backup-{:.9}.json.gz", proven.taken_at));
    if let Some(recipients) = recipients {
        path.set_extension("age");
        recipients.encrypt(files::open(&proven.file)?, files::create(&path)?).context("write", &path)?;
        name += age::ENDING;
    }
    let file = BackupFile {
        name,
        bytes: files::size(&path)?,
        sha256: Hashed::new(files::open(&path)?).finish().context("read", &path)?,
        taken_at: proven.taken_at,
        version: proven.inspection.version.clone(),
        domain: proven.inspection.domain.clone(),
        entries: proven.inspection.entries,
        verified: proven.flaw.is_none(),
    };
    let schedule = if let Occasion::Schedule(rotation) = occasion { Some(rotation.schedule.clone()) } else { None };
    let (safety, domain_uuid) = (*occasion == Occasion::Safety, proven.inspection.domain_uuid);
    Ok((path, Record { format: Format, writer: WRITER.to_owned(), schedule, safety, domain_uuid, file }))
}

impl<'a> Outlet<'a> {
    fn open(member: &Member, destination: &'a Destination) -> Result<Self> {
        Ok(match destination {
            Destination::Local(_) => {
                let online_backups = member.config.online_backups.as_deref();
                Self::Folder(FolderShelf::on_volume(&member.places(), online_backups, &member.task.server)?)
            }
            Destination::PersistentVolumeClaim(claim) => {
                Self::Folder(FolderShelf::on_claim(&member.pod.path(paths::DESTINATION_CLAIM), claim)?)
            }
            Destination::S3(s3) => Self::Bucket(BucketShelf::connect(s3, &member.places())?.into()),
            Destination::Download(transfer) => Self::Plugin(transfer),
        })
    }

    fn shelf(&self) -> Option<&dyn Shelf> {
        match self {
            Self::Folder(folder) => Some(folder),
            Self::Bucket(bucket) => Some(&**bucket),
            Self::Plugin(_) => None,
        }
    }

    fn store(&self, path: &Path, record: &Record) -> Result<()> {
        let BackupFile { name, bytes, .. } = record.file.clone();
        match self {
            Self::Folder(shelf) => check_room(shelf.folder(), bytes).and_then(|()| shelf::store(shelf, path, record)),
            Self::Bucket(shelf) => shelf::store(&**shelf, path, record),
            Self::Plugin(to) => transfer::send(to, vec![(Header { name, bytes }, Box::new(files::open(path)?))]),
        }
    }
}

/// Any folder may share its disk with the live database, so each keeps the server's reserve.
fn check_room(folder: &Path, bytes: u64) -> Result<()> {
    let room = Space::of(folder)?.budget()?;
    if bytes <= room {
        return Ok(());
    }
    let message = format!(
        "The backup takes {}, and the destination has {} to spare. Delete old backups there, or grow that volume.",
        size(bytes),
        size(room)
    );
    Err(Failure::new(Reason::InsufficientSpace, message))
}
