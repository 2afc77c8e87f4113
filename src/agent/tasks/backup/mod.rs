//! Taking a backup, and storing it.

mod proof;

use std::path::{Path, PathBuf};

use api::protocol::{BackedUp, Backup, Occasion, Report, transfer::Header};
use directory::backup::Hashed;
use kanidmd::{PathContext, Result, files};
use model::{BackupFile, Format, Transfer};
use storage::{
    Destination, Stored,
    age::Recipients,
    record::{Record, TakenBy, WRITER},
    repository::{Attempt, RequestError},
};
use tracing::info;

use self::proof::Taken;
use crate::agent::{Member, destination, member, transfer};

pub fn run(member: &Member, backup: &Backup) -> Result<Report> {
    backup.encryption.as_ref().map(Recipients::read).transpose()?;
    if let model::Destination::Download(plugin) = &backup.destination {
        return send(member, backup, plugin);
    }
    let (destination, folder) =
        destination::open(&backup.destination, member.pod, &member.config, &member.task.server)?;
    match store(member, backup, &destination, folder.as_deref()) {
        Err(RequestError::Transient(failure)) => Ok(Report::Unreachable(failure)),
        other => Ok(other?),
    }
}

fn store(member: &Member, backup: &Backup, to: &Destination, folder: Option<&Path>) -> Attempt<Report> {
    let rotation = match &backup.occasion {
        Occasion::SafetyTrial => return to.try_writing().map(|()| Report::Tidied),
        Occasion::Schedule(rotation) => Some(rotation),
        Occasion::Request | Occasion::Safety => None,
    };
    // First, so that a try costs little while the destination is away.
    let inventory = to.inventory()?;
    let put = |taken: &Taken| -> Attempt<_> {
        let (path, mut record) = seal(member, backup, taken)?;
        record.schedule = rotation.map(|it| it.schedule.clone());
        destination::check_room(folder, record.file.bytes)?;
        info!(file = record.file.name, bytes = record.file.bytes, "storing it");
        Ok((to.store(&mut files::open(&path)?, &mut record, &taken.census, &inventory)?, record))
    };
    // The proof takes far longer than the backup, and the volume could be lost meanwhile.
    let mut taken = Taken::take(member, backup.window)?;
    let first = put(&taken)?;
    let (name, mut record) = if taken.prove()? { put(&taken)? } else { first };
    record.file.verified = taken.report.flaw.is_none();
    Ok(report(taken, record.file.clone(), to.conclude(name, record, inventory, rotation)?))
}

fn send(member: &Member, backup: &Backup, plugin: &Transfer) -> Result<Report> {
    let mut taken = Taken::take(member, backup.window)?;
    taken.prove()?;
    let (path, Record { file, .. }) = seal(member, backup, &taken)?;
    let name = file.name.clone();
    transfer::send(plugin, vec![(Header { name: name.clone(), bytes: file.bytes }, Box::new(files::open(&path)?))])?;
    Ok(report(taken, file, Stored { name, ..Stored::default() }))
}

fn report(Taken { report, .. }: Taken, file: BackupFile, stored: Stored) -> Report {
    let Stored { name, deleted, trouble: retention_error, pinned, namesakes } = stored;
    let file = BackupFile { name, verified: report.flaw.is_none(), ..file };
    Report::BackedUp(Box::new(BackedUp { file, deleted, retention_error, pinned, namesakes, ..report }))
}

/// The file as it will be stored, and its record before any proof.
fn seal(member: &Member, backup: &Backup, taken: &Taken) -> Result<(PathBuf, Record)> {
    let (Taken { taken_at, inspection, census, .. }, task) = (taken, member.task);
    let recipients = backup.encryption.as_ref().map(Recipients::read).transpose()?;
    let (mut path, line) = (taken.file.clone(), member::own_line(task).line(inspection.domain_uuid));
    let name = storage::name_for(*taken_at, &line, recipients.is_some());
    if let Some(recipients) = recipients {
        path.set_extension("age");
        recipients.encrypt(files::open(&taken.file)?, files::create(&path)?).context("write", &path)?;
    }
    let file = BackupFile {
        name,
        bytes: files::size(&path)?,
        sha256: Hashed::new(files::open(&path)?).finish().context("read", &path)?,
        taken_at: *taken_at,
        version: inspection.version.clone(),
        domain: inspection.domain.clone(),
        entries: inspection.entries,
        verified: false,
        line: Some(line),
        live: Some(census.live.clone()),
    };
    let (owner, past) = (task.restore.clone(), member.volume.restores());
    let record = Record {
        format: Format,
        writer: WRITER.to_owned(),
        schedule: None,
        safety: backup.occasion == Occasion::Safety,
        domain_uuid: inspection.domain_uuid,
        taken_by: Some(TakenBy { namespace: task.namespace.clone(), name: owner.name, uid: owner.uid }),
        original: past.is_ok_and(|past| past.is_original(task.claim.as_ref(), census.installed_at)),
        pins: Vec::new(),
        target: Some(task.target_name.clone()),
        journal: taken.journal.clone(),
        file,
    };
    Ok((path, record))
}
