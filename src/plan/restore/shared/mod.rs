//! What several phases do. A phase that has a part's state as a field can use that part.

pub mod aliases;
pub mod asking;
pub mod blockers;
pub mod discard;
pub mod exchange;
pub mod fence;
pub mod hold;
pub mod last_writes;
pub mod members;
pub mod memory;
pub mod provisioning;
pub mod refusals;
pub mod roster;

pub mod stopping;
pub mod tasks;
