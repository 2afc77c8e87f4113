//! How a Job ends its owner's work.

use api::{Reason, protocol::Report};

use super::{Slot, cause_of};
use crate::plan::stop::Stop;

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
