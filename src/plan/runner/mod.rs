//! Starts, judges, retries and deletes a Job, for any owner.

mod attempts;
mod endings;
mod jobs;
mod waits;

pub use attempts::Attempts;
pub use endings::{giving_up, refusal};
pub use jobs::{Poll, Runner, SLOW_START_SECONDS, Slot, cause_of};
pub use waits::JobWait;
