//! Starts, judges, retries and deletes a Job, for any owner.

mod attempts;
mod jobs;
mod waits;

pub use attempts::{Attempts, MOST_ATTEMPTS};
pub use jobs::{Poll, Runner, Slot, cause_of};
pub use waits::JobWait;
