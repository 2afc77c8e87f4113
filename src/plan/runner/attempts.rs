//! The Jobs that ended without a result. Their owner saves this, so that the count outlives a restart.

use api::{
    FailedAttempt, PodName, Reason,
    protocol::{Report, TaskKind},
};
use jiff::Timestamp;
use model::text::line;

use super::{Slot, cause_of};
use crate::plan::{after, stop::Stop};

const CAUSE_BYTES: usize = 700;

/// The last failed attempt at each task on each member.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempts(pub Vec<FailedAttempt>);

impl Attempts {
    pub fn last(&self, task: TaskKind, member: &PodName) -> Option<&FailedAttempt> {
        self.0.iter().find(|attempt| attempt.task == task && attempt.member == *member)
    }

    pub fn count(&self, task: TaskKind, member: &PodName) -> u32 {
        self.last(task, member).map_or(0, |attempt| attempt.count)
    }

    pub fn any_of(&self, task: TaskKind) -> bool {
        self.0.iter().any(|attempt| attempt.task == task)
    }

    /// Makes the task run again, as a new Job.
    pub fn add(&mut self, task: TaskKind, member: &PodName, cause: &str, at: Timestamp) {
        let count = self.count(task, member) + 1;
        self.0.retain(|attempt| (attempt.task, &attempt.member) != (task, member));
        self.0.push(FailedAttempt { task, member: member.clone(), count, at, cause: line(cause, CAUSE_BYTES) });
    }
}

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
