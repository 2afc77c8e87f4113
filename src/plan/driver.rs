//! The loop of observe, plan, read again, act and save, without its I/O. The operator and the simulation both run it.
//!
//! Each [`Request`] names the method that takes its answer, and that method returns the next request.

use std::{mem, sync::Arc};

use jiff::Timestamp;

use super::{
    Action, Event, Freshness, RetryState, Step, Trial, backoff, is_settled, plan,
    time::after,
    world::{Answers, Tried, World},
};
use crate::{
    api::{KanidmRestore, KanidmRestoreStatus, history},
    target::{Target, version_of},
};

/// Events expire after an hour, so a blocker is announced again well before that.
const REMINDER_SECONDS: i64 = 20 * 60;

/// Drives one restore. It holds nothing that a restart would miss.
#[derive(Clone, Debug)]
pub struct Driver {
    /// The newest copy known, which after a write is ahead of the watch.
    restore: Arc<KanidmRestore>,
    retry: RetryState,
    tried: Option<Tried>,
    failed_saves: u32,
    remind_at: Option<Timestamp>,
    events: Vec<Event>,
}

#[derive(Clone, Debug)]
pub enum Request {
    /// From the watch if that is fresh enough, else from the API server. See [`Driver::restore_read`].
    ReadRestore(Freshness),
    /// See [`Driver::world_read`].
    ReadWorld(Freshness),
    /// See [`Driver::acted`].
    Act(Box<Act>),
    /// Write this restore's status. It has the resourceVersion that was planned on, so a plan made from an old copy
    /// is never saved. See [`Driver::saved`].
    Save(Box<KanidmRestore>),
    /// The restore waits. Call [`Driver::wake`] when a watch speaks, and at this time at the latest.
    Sleep(Timestamp),
    /// The same, but it is a refused request that is waited out.
    BackOff(Timestamp),
    /// The restore is settled or gone.
    Done,
}

#[derive(Clone, Debug)]
pub struct Act {
    pub action: Action,
    /// The target as the plan saw it.
    pub target: Option<Target>,
    then: Option<Box<KanidmRestoreStatus>>,
}

/// What came of an action, where no watch will show it.
#[derive(Clone, Debug)]
pub enum Effect {
    /// It changed the restore itself.
    Restore(Arc<KanidmRestore>),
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

impl Driver {
    pub fn new(restore: Arc<KanidmRestore>) -> Self {
        let retry = RetryState::on_taking_up(&restore);
        Self { restore, retry, tried: None, failed_saves: 0, remind_at: None, events: Vec::new() }
    }

    pub fn restore(&self) -> &Arc<KanidmRestore> {
        &self.restore
    }

    /// What has happened since the last call, to be published.
    pub fn take_events(&mut self) -> Vec<Event> {
        mem::take(&mut self.events)
    }

    pub fn wake(&self) -> Request {
        Request::ReadRestore(self.retry.freshness())
    }

    /// `seen` is whatever has the restore's name now.
    pub fn restore_read(&mut self, seen: Option<Arc<KanidmRestore>>) -> Request {
        let Some(seen) = seen.filter(|seen| seen.metadata.uid == self.restore.metadata.uid) else {
            return Request::Done;
        };
        let freshness = self.retry.freshness();
        if freshness > Freshness::Cached || version_of(&seen.metadata) > version_of(&self.restore.metadata) {
            self.restore = seen;
        }
        if is_settled(&self.restore) { Request::Done } else { Request::ReadWorld(freshness) }
    }

    /// `freshness` is what the world has, which may be more than was asked for.
    pub fn world_read(&mut self, mut world: World, freshness: Freshness, now: Timestamp) -> Request {
        world.rejection = self.retry.rejection().cloned();
        world.tried.clone_from(&self.tried);
        let step = plan(&self.restore, &world, now);
        // A watch that lags would begin an outage that is over, or end one that is not.
        let outage = self.restore.status.as_ref().and_then(|status| status.outage);
        let moves_outage = matches!(&step, Step::Save(status) if status.outage != outage);
        let needed = step.freshness().max(if moves_outage { Freshness::Fresh } else { Freshness::Cached });
        if needed > freshness {
            return Request::ReadWorld(needed);
        }
        self.retry.planned();
        match step {
            Step::Done => Request::Done,
            Step::Sleep(until) => Request::Sleep(self.remind(now).min(until)),
            Step::Save(status) => self.save(*status),
            Step::Act { action, then } => match self.retry.postpones(&action, now) {
                Some(retry_at) => Request::BackOff(retry_at),
                None => Request::Act(Box::new(Act { action, target: world.target, then })),
            },
        }
    }

    pub fn acted(&mut self, act: Act, answer: Result<Effect, RequestError>, now: Timestamp) -> Request {
        match answer {
            Ok(effect) => {
                self.retry.acted();
                self.events.extend(Event::of_action(&act.action, history::phase(&self.restore)));
                match (effect, &act.action) {
                    (Effect::Restore(changed), _) => self.restore = changed,
                    (Effect::Answers(answers), Action::Try(trials)) => {
                        self.tried = Some(Tried { question: Trial::digest(trials), at: now, answers });
                    }
                    (Effect::Answers(_) | Effect::Other, _) => {}
                }
                act.then.map_or_else(|| self.wake(), |status| self.save(*status))
            }
            Err(error) => {
                self.retry.failed_to_act(&act.action, error.message, error.outdated, now);
                self.wake()
            }
        }
    }

    pub fn saved(&mut self, answer: Result<Arc<KanidmRestore>, RequestError>, now: Timestamp) -> Request {
        let before = match answer {
            Ok(saved) => mem::replace(&mut self.restore, saved),
            Err(error) => return self.failed_to_save(&error, now),
        };
        self.failed_saves = 0;
        let unset = KanidmRestoreStatus::default();
        let [before, after_save] = [&before, &self.restore].map(|restore| restore.status.as_ref().unwrap_or(&unset));
        let events = Event::of_change(before, after_save);
        if !events.is_empty() {
            self.remind_at.get_or_insert(after(now, REMINDER_SECONDS));
        }
        self.events.extend(events);
        self.wake()
    }

    fn failed_to_save(&mut self, error: &RequestError, now: Timestamp) -> Request {
        self.retry.failed_to_save();
        if error.outdated {
            return self.wake();
        }
        self.failed_saves = self.failed_saves.saturating_add(1);
        Request::BackOff(now.checked_add(backoff(self.failed_saves)).unwrap_or(Timestamp::MAX))
    }

    fn save(&self, status: KanidmRestoreStatus) -> Request {
        let (metadata, spec) = (self.restore.metadata.clone(), self.restore.spec.clone());
        Request::Save(Box::new(KanidmRestore { metadata, spec, status: Some(status) }))
    }

    /// The time of the next reminder.
    fn remind(&mut self, now: Timestamp) -> Timestamp {
        if let Some(later) = self.remind_at.filter(|at| now < *at) {
            return later;
        }
        self.events.extend(self.restore.status.iter().flat_map(Event::of_blockers));
        *self.remind_at.insert(after(now, REMINDER_SECONDS))
    }
}
