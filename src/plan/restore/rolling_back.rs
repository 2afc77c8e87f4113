//! RollingBack: put back what this restore changed, and no more.

use api::{
    Data, SwapState, Timeout,
    protocol::{Locking, Report, TaskKind, Work},
};

use super::{
    Check, Context, Stop, TargetContext,
    deadline::Deadline,
    shared::{discard, exchange, fence, hold, members, tasks},
};
use crate::plan::together;

pub fn may_have_swapped(context: &Context) -> bool {
    matches!(context.progress.swap, SwapState::Armed | SwapState::Swapped(_))
}

pub fn run(context: &TargetContext) -> Check {
    if !context.progress.releasing {
        hold::keep(context)?;
        members::withdraw_certificates(context)?;
        undo_swap(context)?;
        together([put_members_back(context), discard::run(context, context.began)])?;
        context.runner().all_gone()?;
    }
    // A hold that was found with stale secondaries stays, for the next restore to take over.
    if context.found_stale() { Ok(()) } else { hold::release(context, None) }
}

/// Only the disk knows whether an armed swap happened. Until it has answered, the fence stays.
fn undo_swap(context: &TargetContext) -> Check {
    if !may_have_swapped(context) {
        return Ok(());
    }
    if !members::primary_claim_stands(context) {
        return Err(context.save(|progress| (progress.data, progress.swap) = (Data::Unknown, SwapState::Disarmed)));
    }

    fence::keep(context, exchange::primary_meanwhile(context))?;
    Err(match exchange::run(context, Work::Revert(context.progress.locking()))? {
        Report::Reverted { at } => context.save(|progress| {
            progress.data = if at.is_some() { Data::RolledBack } else { Data::Untouched };
            progress.terms.admin_changed &= context.found_stale();
            progress.swap = at.map_or(SwapState::Disarmed, SwapState::Reverted);
            progress.litter = false;
        }),
        other => tasks::retry_after(context, TaskKind::Revert, context.primary_member()?, other),
    })
}

fn put_members_back(context: &TargetContext) -> Check {
    match (context.found_stale(), context.quiesced) {
        (true, false) => {}
        (true, true) => fence::keep(context, exchange::primary_afterwards(context))?,
        (false, _) => {
            hold::mark_stale(context, false)?;
            restart_while_scaled(context)?;
            fence::lift(context)?;
        }
    }
    if (!context.quiesced && context.progress.swap == SwapState::NotArmed) || context.target.busy.is_some() {
        return Ok(());
    }
    // Members that do not come back in time do not fail the rollback.
    let due = Deadline::new(context, Timeout::RollingBack, context.began).patience();
    match await_members(context) {
        Err(Stop::Wait(_)) if context.now >= due => Ok(()),
        other => other.map_err(|stop| stop.or_wake_at(due)),
    }
}

/// Once the target has its replicas back, a restart could only delete its pod.
fn restart_while_scaled(context: &TargetContext) -> Check {
    let is_scaled = !context.fixes_names() && context.primary_group.scaled_down;
    match (context.progress.swap, context.progress.locking()) {
        (SwapState::Reverted(at), Locking::Online) if is_scaled => {
            fence::keep(context, exchange::primary_afterwards(context))?;
            exchange::server_is_newer(context, Some(at))
        }
        _ => Ok(()),
    }
}

fn await_members(context: &TargetContext) -> Check {
    let were_ready = &context.progress.were_ready;
    // Members start in order, so none can be expected back behind a primary that was down already.
    if !were_ready.contains(&context.primary) {
        return Ok(());
    }
    let reverted_at = if let SwapState::Reverted(at) = context.progress.swap { Some(at) } else { None };
    // A Deployment's restart has been seen to while it was scaled.
    exchange::primary_serves(context, reverted_at.filter(|_| context.fixes_names()))?;
    let absent = were_ready.iter().filter(|member| !context.found_stale() && !context.is_serving(member));
    together(absent.map(|member| Err(exchange::starting(context, member))))
}
