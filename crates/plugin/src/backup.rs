//! `backup` and `fetch`.

use std::path::Path;

use api::client::{self, Connection, name_stem};
use api::protocol::{TaskKind, transfer::Received};
use api::{BackupPhase, Destination, Encryption, KanidmBackup, KanidmBackupSpec, ServerSideEncryption, TargetRef};
use jiff::Timestamp;
use kube::ResourceExt;
use model::text::size;
use storage::age::Recipients;

use crate::files::{self, Incoming};
use crate::page::{BOLD, print_data, say, warn};
use crate::{Error, Order, Page, Result, Session, lookup, places, report, time};
use crate::{args::BackupRequest, port_forward::Payload, progress::BackupProgress};

pub async fn take(connection: &Connection, request: BackupRequest) -> Result<()> {
    let BackupRequest { storing, recipient: age_recipients, kms_key_id: key_id, unencrypted, timeout, .. } = request;
    let encryption = (!age_recipients.is_empty()).then_some(Encryption { age_recipients });
    // Before a private key that was given by mistake could leave this machine.
    encryption.iter().try_for_each(|encryption| Recipients::read(encryption).map(drop))?;
    let names_place = storing.is_named() || request.file.is_some();
    let mut to = storing.destination()?;
    if let Destination::S3(s3) = &mut to {
        if encryption.is_none() && !unencrypted {
            return Err(Error::Usage(
                "a backup holds every password hash and signing key, so a bucket needs --recipient with an age public key, or --unencrypted",
            ));
        }
        s3.server_side_encryption = request.server_side_encryption.map(|kind| ServerSideEncryption { kind, key_id });
        s3.upload_checksums = request.no_upload_checksums.then_some(false);
    }
    let (target, now) = (TargetRef::from(request.target), Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let name = request.name.unwrap_or_else(|| format!("{}-{now}", name_stem(&target.name)));
    let spec = KanidmBackupSpec { encryption, unencrypted, timeout, ..KanidmBackupSpec::new(target, to) };
    let mut backup = KanidmBackup::new(&name, spec);
    if let Some(format) = request.output {
        backup.metadata.namespace.clone_from(&connection.namespace);
        return print_data(&backup, format);
    }

    let mut session = Session::open(connection).await?;
    if !names_place
        && let schedules = lookup::schedules(&session.restores, &backup.spec.target_ref).await?
        && let Some(schedule) = schedules.first()
    {
        say(&format!("Storing it as schedule {} does.", schedule.name_any()));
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
        warn(&format!("{error}\nThe backup ends by itself, since nobody takes its file."));
    }
    let Some(status) = followed?.and_then(|finished| finished.status) else {
        let goes_on = format!("the backup goes on without you. To see it:\n  kubectl get kdb {name} {}", session.flags);
        return Err(Error::Interrupted(if is_abandoned { "the backup was cancelled.".into() } else { goes_on }));
    };
    let (mut page, has_failed) = (Page::default(), status.phase == BackupPhase::Failed);
    report::ending(&mut page, status.reason.filter(|_| has_failed), &status.message).warnings(&status.warnings);
    if let Some(file) = &status.backup {
        page.field("Holds", &format!("{} entries of {}, Kanidm {}", file.entries, file.domain, file.version));
        page.field("SHA-256", &file.sha256);
    }
    session.saved().iter().fold(&mut page, saved).print()?;
    Error::shown_if(has_failed)
}

pub async fn fetch(connection: &Connection, mut order: Order, to: &Path) -> Result<()> {
    let (mut session, incoming) = (Session::open(connection).await?, Incoming::prepare(to)?);
    session.command = ("fetch", files::flag("file", to));
    order.spec.list_backups = true;
    let mut spec = places::find(&mut session, order).await?;
    spec.download = Some(session.carry(TaskKind::Fetch, Payload::Down(incoming)).await?);
    let status = session.dry_run(spec).await?.status.unwrap_or_default();
    let (received, mut page) = (session.saved(), Page::default());
    let backup = status.available.first().filter(|_| !received.is_empty());
    let backup = backup.ok_or_else(|| Error::Failed("the operator sent no file.".into()))?;
    page.warnings(&status.warnings);
    page.field("Backup", &backup.name).field("Taken", &time::with_age(backup.taken_at, Timestamp::now()));
    for file in &received {
        saved(&mut page, file).field("SHA-256", &file.sha256);
    }
    page.print()
}

fn saved<'a>(page: &'a mut Page, file: &Received) -> &'a mut Page {
    page.field("Saved", &format!("{} ({}), with the same checksum at both ends", file.path.display(), size(file.bytes)))
}
