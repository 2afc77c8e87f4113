//! Starts, judges, retries and deletes a Job, for any owner.

mod attempts;
mod jobs;
mod waits;

pub use self::{
    attempts::{giving_up, refusal},
    jobs::{Poll, Runner, SLOW_START_SECONDS, Slot, cause_of},
    waits::JobWait,
};
