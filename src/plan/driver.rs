//! The loop of observe, plan, read again, act and save, without its I/O. The operator and the simulation both run it.
//!
//! Each [`Request`] names the method that takes its answer, and that method returns the next request.

use std::{mem, sync::Arc, time::Duration};

use jiff::Timestamp;
use kube::{Resource, core::object::HasStatus};
use model::{Message, text::without_private};

use super::{
    Action, Freshness, Trial, after,
    world::{Answers, Rejection, Tried, World},
};
use crate::target::{Target, version_of};

/// Events expire after an hour, so a blocker is announced again well before that.
const REMINDER_SECONDS: i64 = 20 * 60;
/// A request that was out of date is tried again at once this often, and then counts as a refusal.
const QUICK_RETRIES: u32 = 4;

/// A restore or a backup.
pub trait Planned: Resource<DynamicType = ()> + HasStatus<Status: Clone + Default + std::fmt::Debug> + Clone {
    fn has_begun(&self) -> bool;
    /// Whether there is nothing left to do, whatever the world looks like.
    fn is_settled(&self) -> bool;
    fn plan(&self, world: &World, now: Timestamp) -> Step<Self::Status>;
    /// How current the world must be for this step to be taken.
    fn freshness(&self, step: &Step<Self::Status>) -> Freshness;
    /// What is new in `after`.
    fn events(before: &Self::Status, after: &Self::Status) -> Vec<Event>;

    fn event_of(&self, _: &Action) -> Option<Event> {
        None
    }

    /// What is published again for as long as it lasts.
    fn reminders(&self) -> Vec<Event> {
        Vec::new()
    }
}

/// What a plan asks for. `S` is the status.
#[derive(Clone, Debug, PartialEq)]
pub enum Step<S> {
    /// Make one write. If it succeeds, save the status that says so.
    Act {
        action: Action,
        then: Option<Box<S>>,
    },
    Save(Box<S>),
    /// Nothing to do until the world changes, or this time comes.
    Sleep(Timestamp),
    Done,
}

impl<S> Step<S> {
    pub(super) fn act(action: Action) -> Self {
        Self::Act { action, then: None }
    }
}

/// Drives one object. It holds nothing that a restart would miss.
#[derive(Clone, Debug)]
pub struct Driver<K> {
    /// The newest copy known, which after a write is ahead of the watch.
    object: Arc<K>,
    /// A request has failed, and may or may not have been carried out.
    is_unsure: bool,
    rejection: Option<Rejection>,
    failed_acts: u32,
    failed_saves: u32,
    tried: Option<Tried>,
    remind_at: Option<Timestamp>,
    events: Vec<Event>,
}

#[derive(Clone, Debug)]
pub enum Request<K: Planned> {
    /// From the watch if that is fresh enough, else from the API server. See [`Driver::object_read`].
    ReadObject(Freshness),
    /// See [`Driver::world_read`].
    ReadWorld(Freshness),
    /// See [`Driver::acted`].
    Act(Box<Act<K>>),
    /// Write this object's status. It has the resourceVersion that was planned on, so a plan made from an old copy
    /// is never saved. See [`Driver::saved`].
    Save(Box<K>),
    /// Call [`Driver::wake`] when a watch speaks, and at this time at the latest.
    Sleep(Timestamp),
    /// The same, but it is a refused request that is waited out.
    BackOff(Timestamp),
    /// The object is settled or gone.
    Done,
}

#[derive(Clone, Debug)]
pub struct Act<K: Planned> {
    pub action: Action,
    /// The target as the plan saw it.
    pub target: Option<Target>,
    then: Option<Box<K::Status>>,
}

/// What came of an action, where no watch will show it.
#[derive(Clone, Debug)]
pub enum Effect<K> {
    /// It changed the object itself.
    Object(Arc<K>),
    Answers(Answers),
    Other,
}

/// A write that failed, and may or may not have been carried out.
#[derive(Clone, Debug)]
pub struct RequestError {
    pub message: String,
    /// It rested on a view that was out of date.
    pub outdated: bool,
}

impl<K: Planned> Driver<K> {
    pub fn new(object: Arc<K>) -> Self {
        let (rejection, failed_acts, failed_saves, tried, remind_at, events) = Default::default();
        // An earlier leader may have written since the watch last spoke.
        Self { is_unsure: object.has_begun(), object, rejection, failed_acts, failed_saves, tried, remind_at, events }
    }

    pub fn object(&self) -> &Arc<K> {
        &self.object
    }

    /// What has happened since the last call, to be published.
    pub fn take_events(&mut self) -> Vec<Event> {
        mem::take(&mut self.events)
    }

    pub fn wake(&self) -> Request<K> {
        Request::ReadObject(self.least_freshness())
    }

    fn least_freshness(&self) -> Freshness {
        if self.is_unsure { Freshness::Fresh } else { Freshness::Cached }
    }

    /// `seen` is whatever has the object's name now.
    pub fn object_read(&mut self, seen: Option<Arc<K>>) -> Request<K> {
        let Some(seen) = seen.filter(|seen| seen.meta().uid == self.object.meta().uid) else { return Request::Done };
        if self.is_unsure || version_of(seen.meta()) > version_of(self.object.meta()) {
            self.object = seen;
        }
        if self.object.is_settled() { Request::Done } else { Request::ReadWorld(self.least_freshness()) }
    }

    /// `freshness` is what the world has, which may be more than was asked for.
    pub fn world_read(&mut self, mut world: World, freshness: Freshness, now: Timestamp) -> Request<K> {
        (world.rejection, world.tried) = (self.rejection.clone(), self.tried.clone());
        let step = self.object.plan(&world, now);
        let needed = self.object.freshness(&step);
        if needed > freshness {
            return Request::ReadWorld(needed);
        }
        self.is_unsure = false;
        match step {
            Step::Done => Request::Done,
            Step::Sleep(until) => Request::Sleep(self.remind(now).min(until)),
            Step::Save(status) => self.save(*status),
            Step::Act { action, then } => match self.rejection.as_ref().filter(|it| it.postpones(&action, now)) {
                Some(rejection) => Request::BackOff(rejection.retry_at),
                None => Request::Act(Box::new(Act { action, target: world.target, then })),
            },
        }
    }

    pub fn acted(&mut self, act: Act<K>, answer: Result<Effect<K>, RequestError>, now: Timestamp) -> Request<K> {
        let effect = match answer {
            Ok(effect) => effect,
            Err(RequestError { message: error, outdated }) => {
                (self.is_unsure, self.failed_acts) = (true, self.failed_acts.saturating_add(1));
                if !outdated || self.failed_acts > QUICK_RETRIES {
                    let (action, retry_at) = (act.action.to_string(), retry_at(self.failed_acts, now));
                    self.rejection = Some(Rejection { action, error, retry_at });
                }
                return self.wake();
            }
        };
        (self.failed_acts, self.rejection) = (0, None);
        self.events.extend(self.object.event_of(&act.action));
        match (effect, &act.action) {
            (Effect::Object(changed), _) => self.object = changed,
            (Effect::Answers(answers), Action::Try(trials)) => {
                self.tried = Some(Tried { question: Trial::digest(trials), at: now, answers });
            }
            (Effect::Answers(_) | Effect::Other, _) => {}
        }
        act.then.map_or_else(|| self.wake(), |status| self.save(*status))
    }

    pub fn saved(&mut self, answer: Result<Arc<K>, RequestError>, now: Timestamp) -> Request<K> {
        self.is_unsure |= answer.is_err();
        let before = match answer {
            Ok(saved) => mem::replace(&mut self.object, saved),
            Err(error) if error.outdated => return self.wake(),
            Err(_) => {
                self.failed_saves = self.failed_saves.saturating_add(1);
                return Request::BackOff(retry_at(self.failed_saves, now));
            }
        };
        self.failed_saves = 0;
        let unset = K::Status::default();
        let events = K::events(before.status().unwrap_or(&unset), self.object.status().unwrap_or(&unset));
        if !events.is_empty() {
            self.remind_at.get_or_insert(after(now, REMINDER_SECONDS));
        }
        self.events.extend(events);
        self.wake()
    }

    fn save(&self, status: K::Status) -> Request<K> {
        let mut object = Box::new(K::clone(&self.object));
        *object.status_mut() = Some(status);
        Request::Save(object)
    }

    /// The time of the next reminder.
    fn remind(&mut self, now: Timestamp) -> Timestamp {
        if let Some(later) = self.remind_at.filter(|at| now < *at) {
            return later;
        }
        self.events.extend(self.object.reminders());
        *self.remind_at.insert(after(now, REMINDER_SECONDS))
    }
}

/// 1 s, doubling to 30 s.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_secs((1 << failures.saturating_sub(1).min(5)).min(30))
}

fn retry_at(failures: u32, now: Timestamp) -> Timestamp {
    now.checked_add(backoff(failures)).unwrap_or(Timestamp::MAX)
}

/// The API server refuses a longer note.
pub const NOTE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub severity: Severity,
    pub reason: &'static str,
    pub action: &'static str,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Severity {
    Normal,
    Warning,
}

impl Event {
    pub(super) fn new(severity: Severity, reason: impl Into<&'static str>, action: &'static str, note: &str) -> Self {
        let note = Message::stored(&without_private(note)).one_line(NOTE_BYTES);
        Self { severity, reason: reason.into(), action, note }
    }
}
