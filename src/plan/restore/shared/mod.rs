//! What several phases do.

pub mod approval;
pub mod asking;
pub mod blockers;
pub mod discard;
pub mod exchange;
pub mod fence;
pub mod following;
pub mod hold;
pub mod last_writes;
pub mod members;
pub mod memory;
pub mod polls;
pub mod provisioning;
pub mod refusals;
pub mod standby;
pub mod stopping;
pub mod supply;
pub mod tasks;

use super::{Check, Context, Progress, Stop, TargetContext};
