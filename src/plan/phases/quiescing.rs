//! Quiescing: pause Kaniop, stop the secondaries, and fence them.

use crate::{
    api::Phase,
    plan::{
        Next, Pass, aliases, exchange,
        fence::{self, Primary},
        hold,
    },
    protocol::Locking,
};

pub fn run(pass: &Pass) -> Next<Phase> {
    pass.ensure(|status| {
        status.checkpoint.quiesced = true;
        if status.checkpoint.exclusive {
            status.checkpoint.locking = Locking::Stopped;
        }
        if status.checkpoint.locking == Locking::Stopped || !pass.is_serving(&pass.primary) {
            exchange::begin_outage(pass, &mut status.outage);
        }
    })?;
    hold::keep(pass)?;
    aliases::create(pass)?;
    let primary = exchange::primary_meanwhile(pass);
    fence::keep(pass, primary)?;
    Ok(if primary == Primary::Stopped && pass.notes().supplier.is_none() { Phase::Staging } else { next(pass) })
}

/// The phase that follows once the backup is staged and the members are fenced.
pub fn next(pass: &Pass) -> Phase {
    if pass.spec().swaps() { Phase::RestoringPrimary } else { Phase::Verifying }
}
