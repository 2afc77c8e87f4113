//! Verifying: the last point from which everything can be put back.

use api::Reason;
use derive_more::{AsMut, AsRef};
use jiff::Timestamp;
use model::text::sentence;

use super::{
    context::{Next, PhaseContext, Stop, TargetContext},
    shared::{
        asking,
        exchange::{self, Exchange},
        fence::{self, Fence},
        hold,
        last_writes::{self, LastWrites},
        members::{self, Published},
    },
};

/// Nobody can log in meanwhile, so a server that keeps crashing is not given the whole timeout.
const MOST_RESTARTS: u32 = 3;

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct Verifying {
    pub fence: Fence,
    pub exchange: Exchange,
    pub published: Published,
    pub last_writes: LastWrites,
    /// Nothing in a rebuild, which comes here without RestoringPrimary.
    pub swapped_at: Option<Timestamp>,
}

pub fn run(context: &PhaseContext<Verifying>) -> Next<Verifying> {
    hold::keep(context)?;
    fence::keep(context, exchange::primary_afterwards(context))?;
    match context.state.swapped_at {
        Some(at) => {
            is_not_crashing(context, at)?;
            exchange::primary_serves(context, Some(at))?;
        }
        None => {
            members::settle(context)?;
            exchange::primary_serves(context, None)?;
        }
    }
    asking::await_answer(context, context.primary_member()?)?;
    // A swap comes after the comparison, unless 43ae573 or 965e109 has armed it.
    if context.mode.swaps() && !context.rewinds_all() { Ok(()) } else { last_writes::compare(context) }
}

fn is_not_crashing(context: &TargetContext, swapped_at: Timestamp) -> Next<Verifying> {
    let primary = context.member_pod(&context.primary).filter(|pod| pod.created.as_second() >= swapped_at.as_second());
    let crashes = primary.map_or(0, |pod| exchange::server_restarts(context, pod));
    let Some(pod) = primary.filter(|pod| crashes >= MOST_RESTARTS && !pod.ready) else { return Ok(()) };
    let trouble = sentence(pod.trouble.as_deref().unwrap_or("no reason given"));
    let message = format!("{} crashed {crashes} times on the restored database: {trouble}", pod.name);
    Err(Stop::fail(Reason::BootFailed, message))
}
