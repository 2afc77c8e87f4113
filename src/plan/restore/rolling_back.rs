//! RollingBack: put back what this restore changed, and no more.

use api::{
    Data, Failure, SwapState, Timeout,
    protocol::{Locking, Report, TaskKind, Work},
};
use derive_more::{AsMut, AsRef};

use super::{
    context::{Next, PhaseContext, Stop},
    deadline::Deadline,
    shared::{
        discard::{self, StagingLeft},
        exchange::{self, Exchange},
        fence::{self, Fence},
        hold::{self, Release},
        members, tasks,
    },
};
use crate::plan::{runner::cause_of, stop::together};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct RollingBack {
    pub failure: Failure,
    pub swap: SwapState,
    pub fence: Fence,
    pub exchange: Exchange,
    pub staging_left: StagingLeft,
    pub release: Release,
}

impl RollingBack {
    pub fn awaits(&self, task: TaskKind) -> bool {
        (task == TaskKind::Revert && self.may_have_swapped()) || self.staging_left.awaits(task)
    }

    fn may_have_swapped(&self) -> bool {
        matches!(self.swap, SwapState::Armed | SwapState::Swapped(_))
    }
}

pub fn run(context: &PhaseContext<RollingBack>) -> Next<RollingBack> {
    if context.state.release == Release::NotBegun {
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
fn undo_swap(context: &PhaseContext<RollingBack>) -> Next<RollingBack> {
    if !context.state.may_have_swapped() {
        return Ok(());
    }
    if !members::primary_claim_stands(context) {
        return Err(context.save(|progress, state| (progress.data, state.swap) = (Data::Unknown, SwapState::Disarmed)));
    }
    let locking = context.state.exchange.locking;
    fence::keep(context, exchange::primary_meanwhile(context))?;
    Err(match exchange::run(context, Work::Revert(locking))? {
        Report::Reverted { at } => context.save(|progress, state| {
            progress.data = if at.is_some() { Data::RolledBack } else { Data::Untouched };
            progress.terms.admin_changed &= context.found_stale();
            state.swap = at.map_or(SwapState::Disarmed, SwapState::Reverted);
            state.staging_left = StagingLeft::No;
        }),
        other => {
            let slot = tasks::slot(context, TaskKind::Revert, context.primary_member()?);
            exchange::retry(context, slot, &cause_of(other))
        }
    })
}

fn put_members_back(context: &PhaseContext<RollingBack>) -> Next<RollingBack> {
    match (context.found_stale(), context.quiesced) {
        (true, false) => {}
        (true, true) => fence::keep(context, exchange::primary_afterwards(context))?,
        (false, _) => {
            hold::mark_stale(context, false)?;
            restart_while_scaled(context)?;
            fence::lift(context)?;
        }
    }
    if (!context.quiesced && context.state.swap == SwapState::NotArmed) || context.target.busy.is_some() {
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
fn restart_while_scaled(context: &PhaseContext<RollingBack>) -> Next<RollingBack> {
    let is_scaled = !context.target.capabilities().fixes_names && context.primary_group.scaled_down;
    match (context.state.swap, context.state.exchange.locking) {
        (SwapState::Reverted(at), Locking::Online) if is_scaled => {
            fence::keep(context, exchange::primary_afterwards(context))?;
            exchange::server_is_newer(context, Some(at))
        }
        _ => Ok(()),
    }
}

fn await_members(context: &PhaseContext<RollingBack>) -> Next<RollingBack> {
    let were_ready = context.record.map_or(&[][..], |record| &record.were_ready);
    // Members start in order, so none can be expected back behind a primary that was down already.
    if !were_ready.contains(&context.primary) {
        return Ok(());
    }
    let reverted_at = if let SwapState::Reverted(at) = context.state.swap { Some(at) } else { None };
    // A Deployment's restart has been seen to while it was scaled.
    exchange::primary_serves(context, reverted_at.filter(|_| context.target.capabilities().fixes_names))?;
    let absent = were_ready.iter().filter(|member| !context.found_stale() && !context.is_serving(member));
    together(absent.map(|member| Err(exchange::starting(context, member))))
}
