//! Verifying: the last point from which everything can be put back.

use api::{Reason, SwapState};
use jiff::Timestamp;
use model::text::sentence;

use super::{
    Check, Stop, TargetContext,
    shared::{asking, exchange, fence, hold, last_writes, members},
};

/// Nobody can log in meanwhile, so a server that keeps crashing is not given the whole timeout.
const MOST_RESTARTS: u32 = 3;

pub fn run(context: &TargetContext) -> Check {
    hold::keep(context)?;
    fence::keep(context, exchange::primary_afterwards(context))?;
    // A rebuild comes here without RestoringPrimary.
    let swapped_at = if let SwapState::Swapped(at) = context.progress.swap { Some(at) } else { None };
    match swapped_at {
        Some(at) => is_not_crashing(context, at)?,
        None => members::settle(context)?,
    }
    exchange::primary_serves(context, swapped_at)?;
    asking::await_answer(context, context.primary_member()?)?;
    // A swap comes after the comparison, unless 43ae573 or 965e109 has armed it.
    if context.mode.swaps() && !context.rewinds_all() { Ok(()) } else { last_writes::compare(context) }
}

fn is_not_crashing(context: &TargetContext, swapped_at: Timestamp) -> Check {
    let primary = context.member_pod(&context.primary).filter(|pod| pod.created.as_second() >= swapped_at.as_second());
    let crashes = primary.map_or(0, |pod| exchange::server_restarts(context, pod));
    let Some(pod) = primary.filter(|pod| crashes >= MOST_RESTARTS && !pod.ready) else { return Ok(()) };
    let trouble = sentence(pod.trouble.as_deref().unwrap_or("no reason given"));
    let message = format!("{} crashed {crashes} times on the restored database: {trouble}", pod.name);
    Err(Stop::fail(Reason::BootFailed, message))
}
