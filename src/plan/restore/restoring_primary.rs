//! RestoringPrimary: arm the swap behind the fence, and restart the primary.

use api::{
    Data, SwapState,
    protocol::{Report, Swap, Work},
};

use super::{
    Check, TargetContext,
    preflight::starts,
    shared::{exchange, fence, following, hold, last_writes, members, refusals, standby, supply, tasks},
};
use crate::plan::together;

pub fn run(context: &TargetContext) -> Check {
    if matches!(context.progress.swap, SwapState::Swapped(_)) {
        return Ok(());
    }
    hold::keep(context)?;
    fence::keep(context, exchange::primary_meanwhile(context))?;
    refusals::template_unchanged(context)?;
    members::settle(context)?;
    if context.progress.swap == SwapState::NotArmed {
        // It cannot mount the Secrets of last writes. And 43ae573 let it stand by where the primary has yet to be read.

        let is_read = context.others().is_empty() || context.progress.surveys.contains_key(&context.primary);
        standby::keep_if(context, is_read && last_writes::handed_over(context).is_empty())?;
        supply::await_end(context)?;
        together([last_writes::compare(context), starts::primary_can_return(context, context.primary_member()?)])?;
    }

    let admin_changed = context.progress.staged.as_ref().is_some_and(|staged| staged.admin_changed);
    context.ensure(|progress| {
        (progress.swap, progress.data, progress.terms.stale) = (SwapState::Armed, Data::Unknown, !context.replicates());
        progress.terms.admin_changed |= admin_changed && context.target.capabilities().resets_admin_passwords;
    })?;
    let swap = tasks::swap(context, context.progress.locking(), context.supplier()?.identity);
    let swap = Swap { last_writes: last_writes::handed_over(context), ..swap };
    standby::release(context, &swap)?;
    Err(match exchange::run(context, Work::Swap(swap)).map_err(|stop| following::start_early(context, stop))? {
        Report::Swapped { at, outcome } => context.save(|progress| {
            (progress.swap, progress.data) = (SwapState::Swapped(at), Data::Restored);
            let Some(outcome) = outcome else { return };
            (progress.changes, progress.credentials) =
                (outcome.changes.or(progress.changes.take()), Some(outcome.credentials));
            progress.undoable = outcome.undoable;
            progress.replication.iter_mut().for_each(|replication| replication.changed = outcome.changed.clone());
            progress.warn_all(outcome.warnings);
        }),
        other => tasks::refusal(other),
    })
}
