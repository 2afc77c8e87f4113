//! A dry run that has failed removes what it staged, and waits for its Jobs to end.

use api::Failure;
use derive_more::{AsMut, AsRef};
use jiff::Timestamp;

use super::{
    context::{Next, PhaseContext},
    shared::discard::{self, StagingLeft},
};

#[derive(Clone, Debug, PartialEq, AsRef, AsMut)]
pub struct CleaningUp {
    pub failure: Failure,
    pub since: Timestamp,
    pub staging_left: StagingLeft,
}

pub fn run(context: &PhaseContext<CleaningUp>) -> Next<CleaningUp> {
    discard::run(context, context.state.since)?;
    context.runner().all_gone()
}
