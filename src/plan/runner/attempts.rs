//! When a Job that ended without a result runs again, and when its owner gives up.

use api::{FailedAttempt, Reason, protocol::Report};
use jiff::Timestamp;

use super::{Slot, cause_of};
use crate::plan::{after, stop::Stop};

/// The first retry comes at once, and the pause then grows to 30 s.
pub fn retry_at(attempt: &FailedAttempt) -> Timestamp {
    after(attempt.at, (1 << attempt.count.min(5)) - 2)
}

/// For a report that does not answer a task whose failure is final.
pub fn refusal<U>(report: Report) -> Stop<U> {
    match report {
        Report::Failed(failure) | Report::Unreachable(failure) => failure.into(),
        other => Stop::fail(Reason::JobFailed, format!("A Job failed: {}", cause_of(other))),
    }
}

/// For a Job that has been lost `count` times, if that is too often.
pub fn giving_up<U>(Slot { task, member, .. }: Slot, count: u32, cause: &str) -> Option<Stop<U>> {
    const MOST_ATTEMPTS: u32 = 5;
    let message = format!("The {task} Job of {member} ended {count} times without a result. Last time: {cause}");
    (count >= MOST_ATTEMPTS).then(|| Stop::fail(Reason::JobFailed, message))
}
