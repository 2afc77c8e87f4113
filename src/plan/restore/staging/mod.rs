//! Staging: restore, verify and boot the backup beside the live database, and survey every member meanwhile.

mod certificates;
mod claims;
mod dials;
mod findings;
mod identities;
mod pull;
mod safety_backup;
mod space;
mod state;
mod surveys;
mod verdict;

pub use state::{Staging, Verdict};

use super::{
    context::{Next, PhaseContext, Stop, TargetContext},
    preflight::{admission, starts},
    shared::{
        discard::StagingLeft,
        fence::{self, Primary},
        hold, refusals, tasks,
    },
};
use crate::{
    api::{Failure, Member, Mode, Reason, StagedFacts},
    plan::{stop::together, storing},
    protocol::{Fetch, Origin, Report, TaskKind, Work},
};

pub fn run(context: &PhaseContext<Staging>) -> Next<Staging> {
    hold::keep(context)?;
    give_way(context)?;
    refusals::template_unchanged(context)?;
    if context.is_exclusive() {
        fence::keep(context, if context.spares_primary() { Primary::Runs } else { Primary::Stopped })?;
    }
    let primary = context.primary_member()?;
    match context.mode {
        Mode::List => list(context, primary).and_then(|()| context.runner().all_gone()),
        Mode::DryRun(_) => check(context, primary).and_then(|()| context.runner().all_gone()),
        Mode::Real(_) => check(context, primary),
    }
}

/// A dry run reads the live database, and so would delay a real restore's swap.
fn give_way(context: &TargetContext) -> Next<Staging> {
    let Some(hold) = context.other_running_hold().filter(|hold| hold.terms.stale) else { return Ok(()) };
    let message =
        format!("Restore {} is replacing this target's data. Try again once it has finished.", hold.restore.name);
    Err(Stop::fail(Reason::TargetBusy, message))
}

fn check(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    if let Some(verdict) = &context.state.verdict {
        return finish_preflight(context, primary, verdict);
    }
    let first = match context.state.has_answer(primary) {
        true => Ok(()),
        false if context.mode.reads_source() => stage(context, primary),
        false if context.spares_primary() => pull::primary(context, primary),
        false => surveys::primary(context, primary),
    };
    together(
        [first, members_can_start(context)]
            .into_iter()
            .chain(context.others().iter().map(|member| surveys::other(context, member))),
    )?;
    Err(verdict::reach(context, primary)?)
}

fn members_can_start(context: &PhaseContext<Staging>) -> Next<Staging> {
    match context.other_running_hold() {
        // A dry run's pods would hold up a restore that runs.
        Some(hold) => context.ensure(|progress, _| {
            progress.warn(format!(
                "Restore {} is running, so the members were not checked. A real restore would fail with TargetBusy.",
                hold.restore.name
            ));
        }),
        // Validating has asked for members that stop first.
        None if context.is_exclusive() => Ok(()),
        None => starts::check(context),
    }
}

/// The verdict says which PVCs stay, which leftovers are filled, and how much memory that takes.
fn finish_preflight(context: &PhaseContext<Staging>, primary: &Member, verdict: &Verdict) -> Next<Staging> {
    if context.state.preflight_done {
        return Ok(());
    }
    members_can_start(context)?;
    safety_backup::take(context, primary)?;
    admission::check(context, Some(verdict.supplier.data_bytes))?;
    Err(context.save(|_, state| state.preflight_done = true))
}

fn stage(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    context.ensure(|_, state| state.staging_left = StagingLeft::Maybe)?;
    space::grow(context, primary)?;
    let origin = refusals::origin(context)?;
    is_within_reach(context, TaskKind::Stage, primary, &origin)?;
    let keeps_it = context.mode.swaps();
    let work = Work::Stage(Box::new(tasks::stage(context, origin)));
    // A stage Job that refuses has removed its own folder.
    let refused = |failure: Failure| Stop::Fail {
        failure,
        saving: Some(context.edited(|_, state| state.staging_left = StagingLeft::No)),
    };
    Err(match tasks::run(context, primary, work)? {
        Report::Staged(staged) => context.save(|progress, state| {
            (progress.backup, progress.changes) = (Some(staged.backup), staged.changes);
            staged.warnings.iter().for_each(|warning| progress.warn(warning));
            state.staging_left = if keeps_it { StagingLeft::Maybe } else { StagingLeft::No };
            state.surveys.insert(primary.name.clone(), Some(surveys::slim(context, staged.primary)));
            state.staged = Some(StagedFacts {
                domain_uuid: staged.domain_uuid,
                backup_identity: staged.backup_identity,
                data_bytes: staged.data_bytes,
                admin_changed: staged.admin_changed,
            });
        }),
        Report::OutOfSpace { needed, available } => {
            space::answer_shortage(context, primary, needed, available).unwrap_or_else(refused)
        }
        Report::Failed(refusal) => refused(refusal),
        other => tasks::refusal(other),
    })
}

fn list(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    if context.state.has_answer(primary) {
        return Ok(());
    }
    let origin = refusals::origin(context)?;
    let task = if context.spec().download.is_some() { TaskKind::Fetch } else { TaskKind::List };
    is_within_reach(context, task, primary, &origin)?;
    let work = match context.spec().download.clone() {
        Some(transfer) => Work::Fetch(Box::new(Fetch { origin, transfer })),
        None => Work::List(Box::new(origin)),
    };
    Err(match tasks::run(context, primary, work)? {
        Report::Sent { backup, warnings } => context.save(|progress, state| {
            warnings.iter().for_each(|warning| progress.warn(warning));
            progress.available = vec![backup];
            state.surveys.insert(primary.name.clone(), None);
        }),
        Report::Listed { backups, total } => context.save(|progress, state| {
            let listed = backups.len();
            if usize::try_from(total).is_ok_and(|total| total > listed) {
                progress.warn(format!(
                    "Only the newest {listed} of {total} backups are listed. Set `before` to see older ones."
                ));
            }
            progress.available = backups;
            state.surveys.insert(primary.name.clone(), None);
        }),
        other => tasks::refusal(other),
    })
}

fn is_within_reach(context: &TargetContext, task: TaskKind, primary: &Member, origin: &Origin) -> Result<(), Failure> {
    let Origin::Claim(source) = origin else { return Ok(()) };
    let way_out = "Copy the backup to a PVC that is on that node, or to S3.";
    storing::within_reach(context.runner(), tasks::slot(context, task, primary), &source.claim_name, way_out)
}
