//! A wait. Its causes are enums, each beside the code that waits and with its own wording.

use std::fmt::Debug;

use api::Reason;
use jiff::Timestamp;
use model::{Message, text::sentence};

use super::{
    Action,
    world::{Rejection, World},
};

pub trait Cause: Debug + 'static {
    fn reason(&self) -> Reason;

    /// What is waited for, and what would end the wait.
    fn message(&self, namespace: &str) -> Message;

    /// The same once the deadline has passed, when the owner's Jobs are gone and no command may name them.
    fn final_message(&self, namespace: &str) -> Message {
        self.message(namespace)
    }

    /// Whether it counts against `timeouts.replicaCleanup`.
    fn is_cleanup(&self) -> bool {
        false
    }

    /// A wait that is looked at again at that time at the latest.
    fn until(self, wake: impl Into<Option<Timestamp>>) -> Wait
    where
        Self: Sized,
    {
        Wait { cause: Box::new(self), wake: wake.into() }
    }
}

#[derive(Debug)]
pub struct Wait {
    pub cause: Box<dyn Cause>,
    /// When the same world would lead to another step.
    pub wake: Option<Timestamp>,
}

impl Wait {
    /// Of several waits, the highest is reported. Clean-up comes first, since its deadline does.
    pub fn urgency(&self) -> (bool, bool) {
        (self.cause.is_cleanup(), self.cause.reason().needs_attention())
    }

    pub fn next_look(&self, now: Timestamp, deadline: Timestamp) -> Timestamp {
        self.wake.filter(|wake| *wake > now).map_or(deadline, |wake| wake.min(deadline))
    }
}

impl World {
    /// The wait that takes the place of an action which the API server has just refused.
    pub(super) fn postponing(&self, action: &Action, now: Timestamp) -> Option<Wait> {
        let rejection = self.rejection.as_ref().filter(|it| it.postpones(action, now))?;
        Some(rejection.clone().until(rejection.retry_at))
    }
}

impl Cause for Rejection {
    fn reason(&self) -> Reason {
        Reason::RequestRefused
    }

    fn message(&self, _: &str) -> Message {
        let Self { action, error, .. } = self;
        Message::new(format!("Cannot {action}, and will keep trying. The API server says: {}", sentence(error)))
    }

    fn final_message(&self, _: &str) -> Message {
        Message::new(format!("Could not {}. The API server said: {}", self.action, sentence(&self.error)))
    }
}
