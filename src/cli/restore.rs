//! `run`, `undo` and `rebuild`: preview, ask, start, follow.

use jiff::Timestamp;
use kube::ResourceExt;

use super::{
    Error,
    args::Request,
    courier::Load,
    files::Outgoing,
    page::{BOLD, PLAIN, Page, print_data},
    report,
    session::Session,
};
use crate::{
    api::{KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Operation, Phase, Reason, Source, history},
    client::{Connection, name_stem},
    protocol::TaskKind,
};

/// `upload` takes the place of the spec's source.
pub async fn run(
    connection: &Connection,
    mut spec: KanidmRestoreSpec,
    upload: Option<Outgoing>,
    request: &Request,
) -> Result<(), Error> {
    if let Some(format) = request.output {
        let mut manifest = manifest(spec, request);
        manifest.metadata.namespace.clone_from(&connection.namespace);
        return Ok(print_data(&manifest, format)?);
    }

    let mut session = Session::open(connection).await?;
    let target = spec.target_ref.name.clone();
    if !request.no_preview {
        Page::default()
            .line(PLAIN, &format!("Previewing. {target} keeps serving, and its data is not touched."))
            .eprint();
        offer(&mut session, &mut spec, upload.as_ref()).await?;
        let dry_run = session.dry_run(spec.clone()).await.map_err(|error| with_way_past(error, &spec))?;
        report::preview(&dry_run, Timestamp::now()).print()?;
        if request.dry_run {
            return Ok(());
        }
        require_previewed(&mut spec, dry_run.status.unwrap_or_default())?;
    }
    if !request.yes {
        session.confirm(&question(&spec)).await?;
    }

    offer(&mut session, &mut spec, upload.as_ref()).await?;
    let restore = session.start(&manifest(spec, request)).await?;
    let name = restore.name_any();
    Page::default().line(BOLD, &format!("kanidmrestore/{name} created")).print()?;
    if request.no_wait {
        Page::default().lead(PLAIN, "", &session.next_steps(&name)).eprint();
        return Ok(());
    }

    let finished = session.follow_to_end(&restore).await?;
    let mut outcome = report::outcome(&finished.status.clone().unwrap_or_default(), Timestamp::now());
    if history::phase(&finished) == Phase::Completed && finished.spec.mode().swaps() {
        outcome.field("Undo", &format!("kubectl kanidm-restore undo {target} --restore {name} {}", session.flags));
    }
    outcome.print()?;
    verdict(&finished)
}

/// The preview and the restore each get a token of their own.
async fn offer(session: &mut Session, spec: &mut KanidmRestoreSpec, upload: Option<&Outgoing>) -> Result<(), Error> {
    if let Some(files) = upload {
        spec.source = Source::Upload(session.carry(TaskKind::Stage, Load::Up(files.clone())).await?);
    }
    Ok(())
}

/// A dry run stops no member and makes or grows no PVC, so it fails in places where a real restore need not.
fn with_way_past(mut error: Error, spec: &KanidmRestoreSpec) -> Error {
    if let Error::Refused(failure) = &mut error {
        let only_the_preview = match failure.reason {
            Reason::VolumeNotShareable => true,
            Reason::PrimaryUnusable => spec.swaps(),
            Reason::InsufficientSpace => spec.grow_volume,
            _ => false,
        };
        if only_the_preview {
            failure.message += "\nTo go ahead without a preview, pass --yes --no-preview.";
        }
        if failure.reason == Reason::WrongVersion && failure.message.contains("spec.backupImage") {
            failure.message += "\nThe flag for spec.backupImage is --backup-image.";
        }
        if failure.message.contains("spec.ageIdentitySecretRef") {
            failure.message += "\nThe flag for spec.ageIdentitySecretRef is --identity-secret.";
        }
        let way = report::way_past(failure.reason, &failure.message, spec);
        failure.message.extend(way.map(|way| format!("\n{way}")));
    }
    error
}

/// An error, if the restore failed.
pub fn verdict(restore: &KanidmRestore) -> Result<(), Error> {
    let Some(status) = restore.status.as_ref().filter(|status| status.phase == Phase::Failed) else { return Ok(()) };
    let reason = status.reason.map_or("no reason", Into::into);
    let way = status.reason.and_then(|reason| report::way_past(reason, &status.message, &restore.spec));
    let way = way.map(|way| format!("\n{way}")).unwrap_or_default();
    Err(Error::Failed(format!("{} failed with {reason}{way}", restore.name_any())))
}

fn manifest(spec: KanidmRestoreSpec, request: &Request) -> KanidmRestore {
    let action = Operation::of(&spec.source);
    let now = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let name = request.name.clone().unwrap_or_else(|| format!("{}-{action}-{now}", name_stem(&spec.target_ref.name)));
    KanidmRestore::new(&name, spec)
}

fn question(spec: &KanidmRestoreSpec) -> String {
    let target = &spec.target_ref.name;
    match Operation::of(&spec.source) {
        Operation::Restore => format!("Restore {target} to this backup?"),
        Operation::Undo => format!("Put {target} back to this database?"),
        Operation::Rebuild => format!("Rebuild the secondaries of {target}?"),
    }
}

/// Narrows `spec` to what was previewed. A newer backup, perhaps with the mistake in it, may appear at any time.
fn require_previewed(spec: &mut KanidmRestoreSpec, previewed: KanidmRestoreStatus) -> Result<(), Error> {
    if let Some(target) = previewed.found_target() {
        (spec.target_ref.kind, spec.target_ref.uid) = (Some(target.kind), Some(target.uid));
    }
    if !spec.swaps() {
        return Ok(());
    }
    let unnamed = || Error::Failed("the preview names no backup. Use the same version as the operator.".into());
    let backup = previewed.backup.ok_or_else(unnamed)?;
    match &mut spec.source {
        Source::Local(local) => (local.file_name, local.before) = (Some(backup.name), None),
        Source::PersistentVolumeClaim(claim) => (claim.path, claim.before) = (Some(backup.name), None),
        Source::S3(s3) => (s3.path, s3.before) = (Some(backup.name), None),
        Source::Previous(previous) => {
            previous.restore_name = Some(backup.name);
            return Ok(());
        }
        Source::BackupRef(_) | Source::BackupOfGroup(..) | Source::Upload(_) | Source::Primary(_) => {}
    }
    spec.sha256 = backup.sha256;
    Ok(())
}
