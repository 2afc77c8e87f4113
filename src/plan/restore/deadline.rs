//! Deadlines count from saved times, so they outlive the operator.

use api::{Failure, Period, Reason, Timeout};
use jiff::Timestamp;
use model::Message;

use super::Context;
use crate::plan::{Wait, after};

pub struct Deadline {
    pub at: Timestamp,
    timeout: Timeout,
    length: Period,
}

impl Deadline {
    pub fn new(context: &Context, timeout: Timeout, from: Timestamp) -> Self {
        let length = context.spec().timeouts.get(timeout);
        Self { at: after(from, length.as_secs()), timeout, length: Period(length) }
    }

    /// When to stop waiting for what the phase can do without, so that the rest still has time.
    pub fn patience(&self) -> Timestamp {
        after(self.at, -self.length.0.as_secs() / 5)
    }

    pub fn missed(&self, context: &Context, wait: &Wait) -> Failure {
        let reason = match self.timeout {
            Timeout::Staging => Reason::StagingTimedOut,
            Timeout::Approval => Reason::ApprovalTimedOut,
            Timeout::Quiescing => Reason::QuiescingTimedOut,
            Timeout::RestoringPrimary => Reason::RestoringPrimaryTimedOut,
            Timeout::Verifying => Reason::VerifyingTimedOut,
            Timeout::ReplicaCleanup => Reason::ReplicaCleanupTimedOut,
            Timeout::ReplicaSync => Reason::ReplicaSyncTimedOut,
            Timeout::Resuming => Reason::ResumingTimedOut,
            Timeout::RollingBack => Reason::RollingBackTimedOut,
        };
        let gave_up = Message::new(format!("Gave up after {} (spec.timeouts.{}).", self.length, self.timeout));
        Failure::new(reason, gave_up.then(wait.cause.final_message(context.namespace())).to_string())
    }
}
