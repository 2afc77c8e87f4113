//! The Jobs that ended without a result. Their owner saves this, so that the count outlives a restart.

use jiff::Timestamp;
use model::{PodName, text::line};
use serde::{Deserialize, Serialize};

use crate::protocol::TaskKind;

const CAUSE_BYTES: usize = 700;

/// The last failed attempt at each task on each member.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub task: TaskKind,
    pub member: PodName,
    pub count: u32,
    pub at: Timestamp,
    pub cause: String,
}
