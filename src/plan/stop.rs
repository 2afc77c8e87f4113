//! A phase is a list of checks, and the first that does not hold yet stops it. `U` is what its owner saves.

use api::{Failure, Reason};
use jiff::Timestamp;
use model::Message;

use super::{Action, Cause, Wait};

#[derive(Debug)]
pub enum Stop<U> {
    Act {
        action: Action,
        then: Option<Box<U>>,
    },
    Save(Box<U>),
    Wait(Wait),
    /// Put back what can be put back, then fail.
    Fail {
        failure: Failure,
        saving: Option<Box<U>>,
    },
    /// Fail at once, and leave everything as it stands.
    Abort {
        failure: Failure,
        after: Option<Box<Action>>,
    },
}

impl<U> Stop<U> {
    pub fn act(action: Action) -> Self {
        Self::Act { action, then: None }
    }

    pub fn save(saved: &U, edit: impl FnOnce(&mut U)) -> Self
    where
        U: Clone,
    {
        let mut saved = Box::new(saved.clone());
        edit(&mut saved);
        Self::Save(saved)
    }

    pub fn fail(reason: Reason, message: impl AsRef<str>) -> Self {
        Failure::new(reason, Message::new(message).to_string()).into()
    }

    pub fn abort(failure: Failure) -> Self {
        Self::Abort { failure, after: None }
    }

    /// If this is a wait, look again at `time` at the latest.
    pub fn or_wake_at(mut self, time: Timestamp) -> Self {
        if let Self::Wait(wait) = &mut self {
            wait.wake = Some(wait.wake.map_or(time, |wake| wake.min(time)));
        }
        self
    }
}

impl<U, C: Cause> From<C> for Stop<U> {
    fn from(cause: C) -> Self {
        Self::Wait(cause.until(None))
    }
}

impl<U> From<Wait> for Stop<U> {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}

impl<U> From<Failure> for Stop<U> {
    fn from(failure: Failure) -> Self {
        Self::Fail { failure, saving: None }
    }
}

/// Runs checks side by side: one that only waits holds up none of the others. The most urgent wait is reported.
pub fn together<U>(checks: impl IntoIterator<Item = Result<(), Stop<U>>>) -> Result<(), Stop<U>> {
    let mut waits = Vec::new();
    for check in checks {
        match check {
            Ok(()) => {}
            Err(Stop::Wait(wait)) => waits.push(wait),
            Err(stop) => return Err(stop),
        }
    }
    let wake = waits.iter().filter_map(|wait| wait.wake).min();
    let urgent = waits.into_iter().rev().max_by_key(Wait::urgency);
    urgent.map_or(Ok(()), |wait| Err(Stop::Wait(Wait { wake, ..wait })))
}
