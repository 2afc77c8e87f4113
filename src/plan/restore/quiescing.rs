//! Quiescing: pause Kaniop, stop the secondaries, and fence them.

use api::protocol::Locking;
use derive_more::{AsMut, AsRef};

use super::{
    context::{Next, PhaseContext},
    shared::{
        exchange,
        fence::{self, Fence},
        hold, polls, refusals,
    },
};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct Quiescing {
    pub fence: Fence,
    pub locking: Locking,
    /// The primary's `task_poll_interval`, if it sets one and has been surveyed.
    pub poll_seconds: Option<u32>,
}

pub fn run(context: &PhaseContext<Quiescing>) -> Next<Quiescing> {
    refusals::template_unchanged(context)?;
    let locking = context.state.locking;
    if locking == Locking::Stopped && context.has_replicas() {
        context.ensure(|progress, _| exchange::begin_outage(progress, context.now))?;
    }
    hold::keep(context)?;
    if context.mode.swaps() && locking == Locking::Online {
        polls::await_gap(context, context.state.poll_seconds)?;
    }
    fence::keep(context, locking.into())
}
