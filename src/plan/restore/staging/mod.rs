//! Staging: restore, verify and boot the backup beside the live database, and survey every member meanwhile.

mod certificates;
mod findings;
mod identities;
mod space;
mod state;
mod surveys;
mod verdict;

pub use state::{Staging, Verdict};

use super::{
    context::{Next, PhaseContext, Stop, TargetContext},
    shared::{
        discard::StagingLeft,
        fence::{self, Primary},
        hold, refusals, scheduling, tasks,
    },
};
use crate::{
    api::{Allowance, Failure, Member, Mode, Reason, StagedFacts},
    plan::stop::together,
    protocol::{Report, Stage, TaskKind, Work},
};

pub fn run(context: &PhaseContext<Staging>) -> Next<Staging> {
    hold::keep(context)?;
    give_way(context)?;
    refusals::template_unchanged(context)?;
    if context.is_exclusive() {
        fence::keep(context, Primary::Stopped)?;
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
    if context.state.verdict.is_some() {
        return Ok(());
    }
    let first = match context.state.has_answer(primary) {
        true => Ok(()),
        false if context.mode.reads_source() => stage(context, primary),
        false => surveys::primary(context, primary),
    };
    let restarts = match context.mode.reads_source() {
        true => scheduling::primary_can_return(context, tasks::slot(context, TaskKind::Schedule, primary)),
        false => Ok(()),
    };
    together(
        [first, restarts].into_iter().chain(context.others().iter().map(|member| surveys::other(context, member))),
    )?;
    Err(verdict::reach(context, primary)?)
}

fn stage(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    context.ensure(|_, state| state.staging_left = StagingLeft::Maybe)?;
    space::grow(context, primary)?;
    let (spec, keeps_it) = (context.spec(), context.mode.swaps());
    let work = Work::Stage(Box::new(Stage {
        origin: refusals::origin(context)?,
        sha256: spec.sha256.clone(),
        max_age: spec.max_age,
        allow_failed_verify: spec.allows(Allowance::FailedVerify),
        dry_run: !keeps_it,
    }));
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
            state.surveys.insert(primary.name.clone(), Some(staged.primary));
            state.staged = Some(StagedFacts {
                domain_uuid: staged.domain_uuid,
                backup_identity: staged.backup_identity,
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
    Err(match tasks::run(context, primary, Work::List(Box::new(refusals::origin(context)?)))? {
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
