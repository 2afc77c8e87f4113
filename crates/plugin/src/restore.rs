//! `run`, `revert`, `undo` and `rebuild`: preview, ask, start, follow.

use api::client::{Connection, name_stem};
use api::{Approval, Failure, KanidmRestore, KanidmRestoreSpec, KanidmRestoreStatus, Operation, Phase, Reason, Source};
use api::{command_line, history};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use crate::page::{BOLD, PLAIN, print_data, say};
use crate::{Error, Order, Page, Result, Session, args::Request, places, progress::Progress, report};

pub async fn run(connection: &Connection, mut order: Order, request: &Request) -> Result<()> {
    request.fill(&mut order.spec);
    if let Some(format) = request.output {
        let mut manifest = manifest(order.spec, request);
        manifest.metadata.namespace.clone_from(&connection.namespace);
        return print_data(&manifest, format);
    }

    let mut session = Session::open(connection).await?;
    session.command.1 = if request.dry_run { "--dry-run " } else { "" }.to_owned();
    let spec = places::find(&mut session, order).await?;
    let (target, may_wait) = (spec.target_ref.name.clone(), spec.mode().swaps() && !request.no_preview);
    if !request.no_preview {
        say(&format!("Previewing. {target} keeps serving, and its data is not touched."));
    }
    let started = match may_wait {
        true => start_and_approve(&mut session, spec.clone(), request).await.map(Some),
        false => preview_and_start(&mut session, spec.clone(), request).await,
    };
    let Some(restore) = started.map_err(|error| with_way_past(error, &spec))? else { return Ok(()) };
    let name = restore.name_any();
    Page::default().line(BOLD, &format!("kanidmrestore/{name} created")).print()?;
    if request.no_wait {
        Page::default().lead(PLAIN, "", &session.next_steps(&name)).eprint();
        return Ok(());
    }

    let finished = session.follow_to_end(&restore, Progress::from_here(&restore)).await?;
    let status = finished.status.clone().unwrap_or_default();
    if status.reason == Some(Reason::AmbiguousBackup) {
        return session.if_failed(&finished).await;
    }
    let mut outcome = report::outcome(&status, Timestamp::now());
    if status.phase == Phase::Completed && finished.spec.mode().swaps() {
        let credentials = if finished.spec.selection().keep_credentials { "" } else { " --keep-credentials=false" };
        let undo = format!("kubectl kanidm-restore undo {target} --restore {name}{credentials} {}", session.flags);
        outcome.field("Undo", &undo);
    }
    outcome.print()?;
    Error::shown_if(status.phase == Phase::Failed)
}

/// The restore that is previewed is the one that goes on. Without a yes it is deleted.
async fn start_and_approve(
    session: &mut Session,
    mut spec: KanidmRestoreSpec,
    request: &Request,
) -> Result<KanidmRestore> {
    spec.approval = Approval::Manual;
    let restore = session.start(manifest(spec, request)).await?;
    if let Err(error) = await_yes(session, &restore, request).await {
        session.withdraw(&restore).await;
        return Err(error);
    }
    session.restores.edit(&restore, json!({"approved": true})).await.map_err(|error| {
        let name = restore.name_any();
        Error::Failed(format!(
            "{error}\nThe restore may still await approval. To see it, run:\nkubectl kanidm-restore status {name} {}",
            session.flags
        ))
    })
}

async fn await_yes(session: &mut Session, restore: &KanidmRestore, request: &Request) -> Result<()> {
    let staged = session.follow(restore, Progress::of_preview()).await?.ok_or_else(Error::untouched)?;
    session.if_failed(&staged).await?;
    if history::phase(&staged) == Phase::Validating {
        let message =
            "There can be no preview: no Job can use a volume beside its server, so the restore must stop that first.";
        return Err(Failure::new(Reason::VolumeNotShareable, message).into());
    }
    show_preview(session, &staged)?;
    if !request.yes {
        session.confirm(&question(&staged.spec)).await?;
    }
    session.check_signals().await
}

/// For a dry run, a rebuild, and a restore with no preview. Nothing, after a dry run.
async fn preview_and_start(
    session: &mut Session,
    mut spec: KanidmRestoreSpec,
    request: &Request,
) -> Result<Option<KanidmRestore>> {
    if !request.no_preview {
        let dry_run = session.dry_run(spec.clone()).await?;
        show_preview(session, &dry_run)?;
        if request.dry_run {
            return Ok(None);
        }
        pin(&mut spec, &dry_run.status.unwrap_or_default())?;
    }
    if !request.yes {
        session.confirm(&question(&spec)).await?;
    }
    session.start(manifest(spec, request)).await.map(Some)
}

/// With the command that shows every change of that very backup.
fn show_preview(session: &Session, previewed: &KanidmRestore) -> Result<()> {
    let mut spec = previewed.spec.clone();
    let backup = previewed.status.as_ref().and_then(|status| status.backup.as_ref());
    spec.source = backup.iter().fold(spec.source, |source, backup| source.naming(&backup.name));
    spec.at = backup.and_then(|backup| Some(backup.journal?.at));
    report::preview(previewed, &command_line::of("diff", &spec, &session.file_flags()), Timestamp::now()).print()
}

/// A dry run stops no member and makes or grows no PVC, so it fails in places where a real restore need not.
fn with_way_past(mut error: Error, spec: &KanidmRestoreSpec) -> Error {
    if let Error::Refused(failure) = &mut error {
        let only_the_preview = match failure.reason {
            Reason::VolumeNotShareable | Reason::ComparisonFailed => true,
            Reason::PrimaryUnusable => spec.swaps() && !spec.selection().names_entries(),
            Reason::InsufficientSpace => spec.grow_volume,
            _ => false,
        };
        if only_the_preview {
            failure.message += "\nTo go ahead without a preview, pass --yes --no-preview.";
        }
    }
    error
}

fn manifest(spec: KanidmRestoreSpec, request: &Request) -> KanidmRestore {
    let action = if spec.revert.is_some() { "revert".to_owned() } else { Operation::of(&spec.source).to_string() };
    let now = Timestamp::now().strftime("%Y%m%d-%H%M%S");
    let name = request.name.clone().unwrap_or_else(|| format!("{}-{action}-{now}", name_stem(&spec.target_ref.name)));
    KanidmRestore::new(&name, spec)
}

fn question(spec: &KanidmRestoreSpec) -> String {
    let target = &spec.target_ref.name;
    match Operation::of(&spec.source) {
        _ if spec.revert.is_some() => format!("Take these changes of {target} back?"),
        _ if spec.only.is_some() => format!("Restore these entries of {target}?"),
        Operation::Restore if spec.at.is_some() => format!("Restore {target} to this moment?"),
        Operation::Restore => format!("Restore {target} to this backup?"),
        Operation::Undo => format!("Undo that restore of {target}?"),
        Operation::Rebuild => format!("Rebuild the secondaries of {target}?"),
    }
}

/// Narrows a spec to what its preview found. A newer backup, perhaps with the mistake in it, may appear at any time.
pub fn pin(spec: &mut KanidmRestoreSpec, previewed: &KanidmRestoreStatus) -> Result<()> {
    if let Some(target) = previewed.target.clone() {
        (spec.target_ref.kind, spec.target_ref.uid) = (Some(target.kind), Some(target.uid));
    }
    if !spec.swaps() || spec.revert.is_some() || spec.log.is_some() {
        return Ok(());
    }
    let unnamed = || Error::Failed("the preview names no backup.".into());
    let backup = previewed.backup.clone().ok_or_else(unnamed)?;
    spec.source = spec.source.clone().naming(&backup.name);
    spec.at = backup.journal.map(|journal| journal.at);
    spec.sha256 = backup.sha256.filter(|_| !matches!(spec.source, Source::Previous(_)));
    Ok(())
}
