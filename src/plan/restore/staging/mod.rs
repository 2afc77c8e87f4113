//! Staging: restore, verify and boot the backup beside the live database, and survey every member meanwhile.

mod certificates;
mod claims;
mod findings;
mod identities;
mod replication;
mod source;
mod space;
mod surveys;
mod verdict;

use api::{
    ApprovalState, Failure, Member, Mode, Reason,
    protocol::{Locking, Report, TaskKind, Work},
};

pub use self::surveys::tries_supply;
use super::{
    Check, Context, Progress, Stop, TargetContext,
    preflight::{admission, starts},
    shared::{
        approval,
        fence::{self, Primary},
        hold, refusals, standby, tasks,
    },
};
use crate::plan::{after, primary, storing, together};

pub fn run(context: &TargetContext) -> Check {
    hold::keep(context)?;
    if !context.has_hold() {
        primary::give_way(context.target, context.world)?;
    }
    refusals::template_unchanged(context)?;
    if context.is_exclusive() && context.mode.holds_target() {
        fence::keep(context, if context.spares_primary() { Primary::Runs } else { Primary::Stopped })?;
    }
    let primary = context.primary_member()?;
    match context.mode {
        Mode::Diff if !context.progress.is_surveyed(primary) => source::stage(context, primary),
        Mode::Diff => context.runner().all_gone(),
        Mode::DryRun(_) => check(context, primary).and_then(|()| context.runner().all_gone()),
        Mode::Real(_) => check(context, primary),
    }
}

fn check(context: &TargetContext, primary: &Member) -> Check {
    let has_verdict = context.progress.supplier.is_some();
    standby::keep_if(context, !has_verdict || context.progress.locking() == Locking::Online)?;
    if has_verdict {
        finish_preflight(context, primary)?;
        await_approval(context)?;
        return take_safety_backup(context, primary);
    }
    let first = match context.progress.is_surveyed(primary) {
        true => Ok(()),
        false if context.progress.staged.is_some() => source::review(context, primary),
        false if context.mode.reads_source() => source::stage(context, primary),
        false if context.spares_primary() => surveys::pull_primary(context, primary),
        false => surveys::primary(context, primary),
    };
    let beside = [first, standby::start(context, primary), members_can_start(context), surveys::start_trial(context)];
    together(beside.into_iter().chain(context.others().iter().map(|member| surveys::other(context, member))))?;
    Err(verdict::reach(context, primary)?)
}

fn members_can_start(context: &TargetContext) -> Check {
    match context.other_running_hold() {
        // A dry run's pods would hold up a restore that runs.
        Some(hold) => context.ensure(|progress| {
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
fn finish_preflight(context: &TargetContext, primary: &Member) -> Check {
    if context.progress.preflight_done {
        return Ok(());
    }
    members_can_start(context)?;
    if !approval::is_pending(context) {
        take_safety_backup(context, primary)?;
    }
    admission::check(context)?;
    Err(context.save(|progress| progress.preflight_done = true))
}

/// After a longer wait the preflight's answers are asked for again.
const LONG_SECONDS: i64 = 60;

fn await_approval(context: &TargetContext) -> Check {
    if !approval::is_pending(context) {
        return Ok(());
    }
    let ApprovalState::Asked(since) = context.progress.approval else { return approval::await_it(context) };
    let stale_at = after(since, LONG_SECONDS);
    if context.now < stale_at {
        return approval::await_it(context).map_err(|stop| stop.or_wake_at(stale_at));
    }
    standby::keep_if(context, false)?;
    if !context.spec().approved {
        return approval::await_it(context);
    }
    Err(context.save(|progress| {
        progress.approval = ApprovalState::Given(context.now);
        (progress.supplier, progress.preflight_done, progress.recheck_at) = (None, false, None);
        progress.surveys.clear();
    }))
}

fn take_safety_backup(context: &TargetContext, primary: &Member) -> Check {
    let is_open = !context.progress.safety_backup_done && context.progress.problems.0.is_empty();
    let Some(backup) = tasks::safety_backup(context)?.filter(|_| is_open) else { return Ok(()) };
    let slot = tasks::slot(context, TaskKind::Backup, primary);
    storing::destination_within_reach(context.runner(), slot, &backup.destination)?;
    // That may be the very reason for the restore.
    let is_unreadable = context.mode.reads_source() && context.progress.changes.is_none();
    let (file, warning) = match tasks::run(context, primary, Work::Backup(backup.into()))? {
        Report::Tidied => (None, None),
        Report::BackedUp(stored) => {
            let warning = stored.flaw.map(|flaw| format!("The safety backup is stored, but not verified. {flaw}"));
            (Some(stored.file), warning)
        }
        Report::Failed(Failure { reason: Reason::BackupFailed | Reason::PrimaryUnusable, .. }) if is_unreadable => {
            let warning =
                "There is no safety backup, because the live database cannot be read. Its files stay on the volume.";
            (None, Some(warning.to_owned()))
        }
        Report::Failed(Failure { reason, message, .. }) | Report::Unreachable(Failure { reason, message, .. }) => {
            return Err(Failure::new(reason, format!("spec.safetyBackup cannot be taken. {message}")).into());
        }
        other => return Err(tasks::refusal(other)),
    };
    Err(context.save(|progress| {
        progress.warn_all(warning);
        (progress.safety_backup, progress.safety_backup_done) = (file, true);
    }))
}
