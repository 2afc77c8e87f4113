//! Staging: restore, verify and boot the backup beside the live database, and survey every member meanwhile.

mod approving;
mod certificates;
mod claims;
mod dials;
mod findings;
mod identities;
mod pull;
mod safety_backup;
mod source;
mod space;
mod state;
mod surveys;
mod verdict;

pub use state::{Staging, Verdict};

use api::{Member, Mode};

use super::{
    context::{Next, PhaseContext},
    preflight::{admission, starts},
    shared::{
        approval,
        fence::{self, Primary},
        hold, refusals,
    },
};
use crate::plan::stop::together;

pub fn run(context: &PhaseContext<Staging>) -> Next<Staging> {
    hold::keep(context)?;
    if !context.has_hold() {
        crate::plan::primary::give_way(context.target, context.world)?;
    }
    refusals::template_unchanged(context)?;
    if context.is_exclusive() && context.mode.holds_target() {
        fence::keep(context, if context.spares_primary() { Primary::Runs } else { Primary::Stopped })?;
    }
    let primary = context.primary_member()?;
    match context.mode {
        Mode::Diff if !context.state.has_answer(primary) => source::stage(context, primary),
        Mode::Diff => context.runner().all_gone(),
        Mode::DryRun(_) => check(context, primary).and_then(|()| context.runner().all_gone()),
        Mode::Real(_) => check(context, primary),
    }
}

fn check(context: &PhaseContext<Staging>, primary: &Member) -> Next<Staging> {
    if let Some(verdict) = &context.state.verdict {
        finish_preflight(context, primary, verdict)?;
        approving::run(context, primary, verdict)?;
        return safety_backup::take(context, primary);
    }
    let first = match context.state.has_answer(primary) {
        true => Ok(()),
        false if context.state.staged.is_some() => source::review(context, primary),
        false if context.mode.reads_source() => source::stage(context, primary),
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
    if !approval::is_pending(context) {
        safety_backup::take(context, primary)?;
    }
    admission::check(context, Some(verdict.supplier.data_bytes))?;
    Err(context.save(|_, state| state.preflight_done = true))
}
