//! `backup` and `fetch`.

use std::path::Path;

use api::{
    BackupPhase, Destination, Encryption, KanidmBackup, KanidmBackupSpec, KanidmBackupStatus, KanidmRestoreSpec,
    ServerSideEncryption, TargetRef,
    client::{self, Connection, name_stem},
    protocol::{TaskKind, transfer::Received},
};
use jiff::Timestamp;
use kube::ResourceExt;
use model::text::size;
use storage::age::Recipients;

use super::{
    Error,
    args::BackupRequest,
    files::{self, Incoming},
    lookup,
    page::{BOLD, PLAIN, Page, print_data},
    places,
    port_forward::Payload,
    progress::BackupProgress,
    report,
    selection::Order,
    session::Session,
    source::Storing,
    time,
};

pub async fn take(
    connection: &Connection,
    target: TargetRef,
    storing: Storing,
    request: &BackupRequest,
) -> Result<(), Error> {
    let encryption = (!request.recipient.is_empty()).then(|| Encryption { age_recipients: request.recipient.clone() });
    // Before a private key that was given by mistake could leave this machine.
    encryption.iter().try_for_each(|encryption| Recipients::read(encryption).map(drop))?;
    let names_place = storing.is_named() || request.file.is_some();
    let mut to = storing.destination()?;
    if let Destination::S3(s3) = &mut to {
        if encryption.is_none() && !request.unencrypted {
            return Err(Error::Usage(
                "a backup holds every password hash and signing key, so a bucket needs --recipient with an age public key, or --unencrypted",
            ));
        }
        let key_id = request.kms_key_id.clone();
        s3.server_side_encryption = request.server_side_encryption.map(|kind| ServerSideEncryption { kind, key_id });
        s3.upload_checksums = request.no_upload_checksums.then_some(false);
    }
    let now = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let name = request.name.clone().unwrap_or_else(|| format!("{}-{now}", name_stem(&target.name)));
    let (unencrypted, timeout) = (request.unencrypted, request.timeout);
    let spec = KanidmBackupSpec { encryption, unencrypted, timeout, ..KanidmBackupSpec::new(target, to) };
    let mut backup = KanidmBackup::new(&name, spec);
    if let Some(format) = request.output {
        backup.metadata.namespace.clone_from(&connection.namespace);
        return Ok(print_data(&backup, format)?);
    }

    let mut session = Session::open(connection).await?;
    if !names_place
        && let schedules = lookup::schedules(&session.restores, &backup.spec.target_ref).await?
        && let Some(schedule) = schedules.first()
    {
        Page::default().line(PLAIN, &format!("Storing it as schedule {} does.", schedule.name_any())).eprint();
        let (template, typed) = (schedule.spec.template.as_admitted(), backup.spec);
        backup.spec = KanidmBackupSpec {
            target_ref: lookup::with_hints(&typed.target_ref, &schedules),
            encryption: typed.encryption.or(template.encryption.filter(|_| !unencrypted)),
            unencrypted: unencrypted || template.unencrypted,
            timeout: timeout.or(template.timeout),
            ..template
        };
    }
    if let Some(path) = &request.file {
        backup.spec.destination =
            Destination::Download(session.carry(TaskKind::Backup, Payload::Down(Incoming::prepare(path)?)).await?);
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
    session.saved().iter().fold(&mut outcome(&status), saved).print()?;
    if status.phase == BackupPhase::Failed { Err(Error::Shown) } else { Ok(()) }
}

pub async fn fetch(connection: &Connection, mut order: Order, to: &Path) -> Result<(), Error> {
    let (mut session, incoming) = (Session::open(connection).await?, Incoming::prepare(to)?);
    session.command = ("fetch", files::flag("file", to));
    order.spec.list_backups = true;
    let spec = places::find(&mut session, order).await?;
    let download = Some(session.carry(TaskKind::Fetch, Payload::Down(incoming)).await?);
    let status = session.dry_run(KanidmRestoreSpec { download, ..spec }).await?.status.unwrap_or_default();
    let (received, mut page) = (session.saved(), Page::default());
    let backup = status.available.first().filter(|_| !received.is_empty());
    let backup = backup.ok_or_else(|| Error::Failed("the operator sent no file.".into()))?;
    for warning in &status.warnings {
        page.warning(warning);
    }
    page.field("Backup", &backup.name).field("Taken", &time::with_age(backup.taken_at, Timestamp::now()));
    for file in &received {
        saved(&mut page, file).field("SHA-256", &file.sha256);
    }
    Ok(page.print()?)
}

fn outcome(status: &KanidmBackupStatus) -> Page {
    let mut page = Page::default();
    report::ending(&mut page, status.reason.filter(|_| status.phase == BackupPhase::Failed), &status.message);
    for warning in &status.warnings {
        page.warning(warning);
    }
    if let Some(file) = &status.backup {
        page.field("Holds", &format!("{} entries of {}, Kanidm {}", file.entries, file.domain, file.version));
        page.field("SHA-256", &file.sha256);
    }
    page
}

fn saved<'a>(page: &'a mut Page, file: &Received) -> &'a mut Page {
    page.field("Saved", &format!("{} ({}), with the same checksum at both ends", file.path.display(), size(file.bytes)))
}
