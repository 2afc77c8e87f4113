//! Resuming: leave nothing of the restore behind, and hand the target back.

use api::Failure;
use derive_more::{AsMut, AsRef};

use super::{
    context::{Next, PhaseContext},
    shared::hold::{self, Release},
};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct Resuming {
    pub release: Release,
    /// Why the restore has given up waiting for the secondaries.
    pub failure: Option<Failure>,
}

pub fn run(context: &PhaseContext<Resuming>) -> Next<Resuming> {
    if context.state.release == Release::NotBegun {
        hold::keep(context)?;
        context.runner().all_gone()?;
    }
    hold::release(context, context.state.failure.is_none().then(|| hold::completions(context)))
}
