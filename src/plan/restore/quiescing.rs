//! Quiescing: pause Kaniop, stop the secondaries, and fence them.

use derive_more::{AsMut, AsRef};

use super::{
    context::{Next, PhaseContext},
    shared::{
        aliases, exchange,
        fence::{self, Fence},
        hold, refusals,
    },
};
use crate::{api::AliasState, plan::Action, protocol::Locking};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct Quiescing {
    #[as_ref]
    #[as_mut]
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
        create_aliases(context)?;
    }
    fence::keep(context, locking.into())
}

/// Comes before the secondaries stop, so that no lookup fails.
fn create_aliases(context: &PhaseContext<Quiescing>) -> Next<Quiescing> {
    let order = aliases::order(context, context.state.poll_seconds);
    let Some(order) = order.filter(|_| context.state.fence.aliases == AliasState::NotMade) else { return Ok(()) };
    let made = AliasState::Made(order.primary_uid.clone());
    Err(context.act_then(Action::CreateAliases(Box::new(order)), |_, state| state.fence.aliases = made))
}
