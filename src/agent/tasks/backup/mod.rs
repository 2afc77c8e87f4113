//! Taking a backup, and storing it.

mod proof;

use std::path::{Path, PathBuf};

use api::protocol::{BackedUp, Backup, Occasion, Report, paths, transfer::Header};
use directory::backup::Hashed;
use kanidmd::host::{
    Result,
    files::{self, PathContext},
};
use model::{self, BackupFile, Failure, Format, Reason, Transfer, text::size};
use storage::{
    self, Destination, Stored,
    age::Recipients,
    record::{Record, TakenBy, WRITER},
    repository::{Attempt, RequestError},
};
use tracing::info;

use self::proof::Proven;
use crate::agent::{
    member::{self, Member},
    transfer,
    volume::space::Space,
};

pub fn run(member: &Member, backup: &Backup) -> Result<Report> {
    let recipients = backup.encryption.as_ref().map(Recipients::read).transpose()?;
    let with_folder = |(destination, folder)| (destination, Some(folder));
    let (destination, folder) = match &backup.destination {
        model::Destination::Download(plugin) => return send(member, backup, recipients, plugin),
        model::Destination::S3(s3) => (Destination::in_bucket(s3, &member.places())?, None),
        model::Destination::PersistentVolumeClaim(claim) => {
            with_folder(Destination::on_claim(&member.pod.path(paths::DESTINATION_CLAIM), claim)?)
        }
        model::Destination::Local(_) => {
            let online_backups = member.config.online_backups.as_deref();
            with_folder(Destination::on_volume(&member.places(), online_backups, &member.task.server)?)
        }
    };
    match store(member, backup, recipients, &destination, folder.as_deref()) {
        Err(RequestError::Transient(failure)) => Ok(Report::Unreachable(failure)),
        other => Ok(other?),
    }
}

fn store(
    member: &Member,
    backup: &Backup,
    recipients: Option<Recipients>,
    to: &Destination,
    folder: Option<&Path>,
) -> Attempt<Report> {
    let rotation = match &backup.occasion {
        Occasion::SafetyTrial => return to.try_writing().map(|()| Report::Tidied),
        Occasion::Schedule(rotation) => Some(rotation),
        Occasion::Request | Occasion::Safety => None,
    };
    // First, so that a try costs little while the destination is away.
    let inventory = to.inventory()?;
    let proven = proof::take(member, backup.window)?;
    let (path, mut record) = seal(member, &proven, recipients)?;
    (record.schedule, record.safety) = (rotation.map(|it| it.schedule.clone()), backup.occasion == Occasion::Safety);
    let file = record.file.clone();
    folder.map_or(Ok(()), |folder| check_room(folder, file.bytes))?;
    info!(file = file.name, bytes = file.bytes, "storing it");
    let stored = to.store(&mut files::open(&path)?, record, &proven.census, inventory, rotation)?;
    Ok(report(member, proven, file, stored))
}

fn send(member: &Member, backup: &Backup, recipients: Option<Recipients>, plugin: &Transfer) -> Result<Report> {
    let proven = proof::take(member, backup.window)?;
    let (path, Record { file, .. }) = seal(member, &proven, recipients)?;
    let name = file.name.clone();
    transfer::send(plugin, vec![(Header { name: name.clone(), bytes: file.bytes }, Box::new(files::open(&path)?))])?;
    Ok(report(member, proven, file, Stored { name, ..Stored::default() }))
}

fn report(member: &Member, proven: Proven, file: BackupFile, stored: Stored) -> Report {
    let Stored { name, deleted, trouble, pinned, namesakes } = stored;
    Report::BackedUp(Box::new(BackedUp {
        file: BackupFile { name, ..file },
        flaw: proven.flaw,
        verified_by: proven.verifier,
        deleted,
        retention_error: trouble,
        pinned,
        namesakes,
        watermark: proven.watermark,
        poll_seconds: member.config.poll_seconds.and_then(|seconds| seconds.try_into().ok()),
        warnings: proven.warnings,
    }))
}

/// The file as it will be stored, and its record.
fn seal(member: &Member, proven: &Proven, recipients: Option<Recipients>) -> Result<(PathBuf, Record)> {
    let (Proven { taken_at, inspection, census, .. }, task) = (proven, member.task);
    let (mut path, line) = (proven.file.clone(), member::own_line(task).line(inspection.domain_uuid));
    let name = storage::name_for(*taken_at, &line, recipients.is_some());
    if let Some(recipients) = recipients {
        path.set_extension("age");
        recipients.encrypt(files::open(&proven.file)?, files::create(&path)?).context("write", &path)?;
    }
    let file = BackupFile {
        name,
        bytes: files::size(&path)?,
        sha256: Hashed::new(files::open(&path)?).finish().context("read", &path)?,
        taken_at: *taken_at,
        version: inspection.version.clone(),
        domain: inspection.domain.clone(),
        entries: inspection.entries,
        verified: proven.flaw.is_none(),
        line: Some(line),
        live: Some(census.live.clone()),
    };
    let (owner, past) = (task.restore.clone(), member.volume.restores());
    let record = Record {
        format: Format,
        writer: WRITER.to_owned(),
        schedule: None,
        safety: false,
        domain_uuid: inspection.domain_uuid,
        taken_by: Some(TakenBy { namespace: task.namespace.clone(), name: owner.name, uid: owner.uid }),
        original: past.is_ok_and(|past| past.is_original(task.claim.as_ref(), census.installed_at)),
        pins: Vec::new(),
        file,
    };
    Ok((path, record))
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
