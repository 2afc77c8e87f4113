//! Quiescing: pause Kaniop, stop the secondaries, and fence them.

use api::protocol::Locking;

use super::{
    Check, TargetContext,
    shared::{
        exchange,
        fence::{self, Primary},
        hold, polls, refusals,
    },
};

pub fn run(context: &TargetContext) -> Check {
    refusals::template_unchanged(context)?;
    let locking = context.progress.locking();
    if locking == Locking::Stopped && context.has_replicas() {
        context.ensure(|progress| exchange::begin_outage(progress, context.now))?;
    }
    hold::keep(context)?;
    if context.mode.swaps() && locking == Locking::Online {
        polls::await_gap(context)?;
    }
    fence::keep(context, if locking == Locking::Online { Primary::Runs } else { Primary::Stopped })
}
