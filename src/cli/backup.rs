//! `backup` and `fetch`.

use std::path::Path;

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Error,
    args::BackupRequest,
    courier::{Courier, Load},
    files::Incoming,
    page::{BAD, BOLD, GOOD, PLAIN, Page, print_data},
    progress::BackupProgress,
    session::Session,
    time,
};
use crate::{
    api::{
        BackupPhase, Destination, Encryption, KanidmBackup, KanidmBackupSpec, KanidmBackupStatus, KanidmRestoreSpec,
        Source, TargetRef,
    },
    client::{self, Connection, name_stem},
    model::text::size,
    protocol::TaskKind,
    storage::age::Recipients,
};

pub async fn take(
    connection: &Connection,
    target: TargetRef,
    to: Destination,
    request: &BackupRequest,
) -> Result<(), Error> {
    let encryption = (!request.recipient.is_empty()).then(|| Encryption { age_recipients: request.recipient.clone() });
    // Before a private key that was given by mistake could leave this machine.
    encryption.iter().try_for_each(|encryption| Recipients::read(encryption).map(drop))?;
    let now = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let name = request.name.clone().unwrap_or_else(|| format!("{}-{now}", name_stem(&target.name)));
    let spec = KanidmBackupSpec { encryption, timeout: request.timeout, ..KanidmBackupSpec::new(target, to) };
    let mut backup = KanidmBackup::new(&name, spec);
    if let Some(format) = request.output {
        backup.metadata.namespace.clone_from(&connection.namespace);
        return Ok(print_data(&backup, format)?);
    }

    let mut session = Session::open(connection).await?;
    if let Some(path) = &request.file {
        backup.spec.destination =
            Destination::Download(session.carry(TaskKind::Backup, Load::Down(Incoming::prepare(path)?)).await?);
    }
    let backups = session.restores.of_kind::<KanidmBackup>();
    let backup = backups.create(&backup).await.map_err(|error| match error {
        client::Error::NotInstalled => Error::Failed(
            "this cluster has no KanidmBackup resource: upgrade the operator's chart, with backups.enabled=true".into(),
        ),
        other => other.into(),
    })?;
    Page::default().line(BOLD, &format!("kanidmbackup/{name} created")).print()?;
    if request.no_wait {
        return Ok(());
    }

    let followed = session.follow(&backup, BackupProgress::default()).await;
    let is_abandoned = request.file.is_some() && !matches!(followed, Ok(Some(_)));
    if is_abandoned && let Err(error) = backups.delete(&backup).await {
        Page::default().warning(&format!("{error}\nThe backup ends by itself, since nobody takes its file.")).eprint();
    }
    let status = followed?.and_then(|finished| finished.status).ok_or_else(|| match is_abandoned {
        true => Error::Interrupted("the backup was cancelled.".into()),
        false => Error::Interrupted(format!(
            "the backup goes on without you. To see it:\n  kubectl get kdb {name} {}",
            session.flags
        )),
    })?;
    saved(&mut outcome(&status), session.courier.as_ref()).print()?;
    match status.reason.filter(|_| status.phase == BackupPhase::Failed) {
        Some(reason) => Err(Error::Failed(format!("{} failed with {reason}", backup.name_any()))),
        None => Ok(()),
    }
}

pub async fn fetch(connection: &Connection, target: TargetRef, source: Source, to: &Path) -> Result<(), Error> {
    let mut session = Session::open(connection).await?;
    let download = Some(session.carry(TaskKind::Fetch, Load::Down(Incoming::prepare(to)?)).await?);
    let spec = KanidmRestoreSpec { list_backups: true, download, ..KanidmRestoreSpec::new(target, source) };
    let (status, mut page) = (session.dry_run(spec).await?.status.unwrap_or_default(), Page::default());
    let has_arrived = session.courier.as_ref().is_some_and(|courier| !courier.saved.borrow().is_empty());
    let backup = status.available.first().filter(|_| has_arrived);
    let backup = backup
        .ok_or_else(|| Error::Failed("the operator sent no file. Use the same version as the operator.".into()))?;
    for warning in &status.warnings {
        page.warning(warning);
    }
    page.field("Backup", &backup.name).field("Taken", &time::with_age(backup.taken_at, Timestamp::now()));
    Ok(saved(&mut page, session.courier.as_ref()).print()?)
}

fn outcome(status: &KanidmBackupStatus) -> Page {
    let mut page = Page::default();
    page.lead(
        if status.phase == BackupPhase::Completed { GOOD } else { BAD },
        &format!("{}:", status.phase),
        &status.message,
    );
    for warning in &status.warnings {
        page.warning(warning);
    }
    if let Some(file) = &status.backup {
        page.field("Holds", &format!("{} entries of {}, Kanidm {}", file.entries, file.domain, file.version));
        page.field("SHA-256", &file.sha256);
    }
    page
}

fn saved<'a>(page: &'a mut Page, courier: Option<&Courier>) -> &'a mut Page {
    for file in courier.iter().flat_map(|courier| courier.saved.take()) {
        page.field("Saved", &format!("{} ({})", file.path.display(), size(file.bytes)));
        page.line(PLAIN, &format!("          SHA-256 {}, the same at both ends", file.sha256));
    }
    page
}
