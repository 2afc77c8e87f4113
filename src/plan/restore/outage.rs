//! `status.outage` counts every moment from Quiescing on in which no member is ready, whoever caused it.

use api::protocol::Locking;

use super::{
    context::{Next, PhaseContext, TargetContext},
    shared::exchange,
    state::State,
};

pub fn track(base: &TargetContext, state: &State) -> Next<State> {
    let context = PhaseContext { base, state };
    let is_alone = state.fence().is_some() && context.quiesced && context.has_replicas();
    let is_up = context.progress.members.iter().any(|member| context.is_serving(&member.name));
    match is_up {
        false if is_alone => context.ensure(|progress, _| exchange::begin_outage(progress, base.now)),
        true if !stops_primary(state) => context.ensure(|progress, _| exchange::end_outage(progress, base.now)),
        _ => Ok(()),
    }
}

/// The outage is saved before the primary is told to stop, so a member that is still ready does not end it.
fn stops_primary(state: &State) -> bool {
    match state {
        State::Quiescing(state) => state.locking == Locking::Stopped,
        State::RestoringPrimary(state) => state.exchange.restarted.is_some(),
        State::RollingBack(state) => state.exchange.restarted.is_some(),
        State::Verifying(_) => true,
        _ => false,
    }
}
