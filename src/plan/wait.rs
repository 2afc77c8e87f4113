//! A wait, and its wording.

use api::Reason;
use jiff::Timestamp;
use model::{Message, text::sentence};

use super::{Action, world::World};

/// What is waited for, and what would end the wait.
#[derive(Debug)]
pub struct Cause {
    reason: Reason,
    prose: Message,
    /// The arguments of a kubectl command, which ends the message.
    command: Option<String>,
    last_words: Option<Message>,
    /// Whether it counts against `timeouts.replicaCleanup`.
    pub is_cleanup: bool,
}

impl Cause {
    pub fn new(reason: Reason, prose: impl AsRef<str>) -> Self {
        Self { reason, prose: Message::new(prose), command: None, last_words: None, is_cleanup: false }
    }

    /// One that comes before a member has an empty volume.
    pub fn of_cleanup(reason: Reason, prose: Message) -> Self {
        Self { reason, prose, command: None, last_words: None, is_cleanup: true }
    }

    pub fn and(self, prose: impl AsRef<str>) -> Self {
        Self { prose: self.prose.and(prose), ..self }
    }

    pub fn kubectl(self, arguments: impl Into<String>) -> Self {
        Self { command: Some(arguments.into()), ..self }
    }

    /// What to say instead once the deadline has passed, when the owner's Jobs are gone and no command may name them.
    pub fn finally(self, last_words: Message) -> Self {
        Self { last_words: Some(last_words), ..self }
    }

    /// A wait that is looked at again at that time at the latest.
    pub fn until(self, wake: impl Into<Option<Timestamp>>) -> Wait {
        Wait { cause: self, wake: wake.into() }
    }

    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn message(&self, namespace: &str) -> Message {
        self.command.iter().fold(self.prose.clone(), |prose, command| prose.kubectl(namespace, command))
    }

    pub fn final_message(&self, namespace: &str) -> Message {
        self.last_words.clone().unwrap_or_else(|| self.message(namespace))
    }
}

#[derive(Debug)]
pub struct Wait {
    pub cause: Cause,
    /// When the same world would lead to another step.
    pub wake: Option<Timestamp>,
}

impl Wait {
    /// Of several waits, the highest is reported. Clean-up comes first, since its deadline does.
    pub fn urgency(&self) -> (bool, bool) {
        (self.cause.is_cleanup, self.cause.reason.needs_attention())
    }

    pub fn next_look(&self, now: Timestamp, deadline: Timestamp) -> Timestamp {
        self.wake.filter(|wake| *wake > now).map_or(deadline, |wake| wake.min(deadline))
    }
}

impl World {
    /// The wait that takes the place of an action which the API server has just refused.
    pub(super) fn postponing(&self, action: &Action, now: Timestamp) -> Option<Wait> {
        let rejection = self.rejection.as_ref().filter(|it| it.postpones(action, now))?;
        let words = sentence(&rejection.error);
        let refused = format!("Cannot {action}, and will keep trying. The API server says: {words}");
        let given_up = Message::new(format!("Could not {action}. The API server said: {words}"));
        Some(Cause::new(Reason::RequestRefused, refused).finally(given_up).until(rejection.retry_at))
    }
}
