//! Drives one restore: observe, plan, act, until the plan says to wait. It holds nothing that a restart would miss.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use kube::{Api, ResourceExt};
use tracing::{debug, info, warn};

use super::{
    controller::Shared,
    events,
    execute::{Executor, Outcome, as_operator},
    observe::Observer,
    request::{self, Error},
};
use crate::{
    api::history,
    api::{KanidmRestore, KanidmRestoreStatus},
    plan::{self, Action, Doubt, Freshness, Notice, Step, world::World},
};

/// Events expire after an hour, so a blocker is announced again well before that.
const REMINDER: SignedDuration = SignedDuration::from_mins(20);

pub struct Session {
    observer: Observer,
    /// The newest copy known, which after a write is ahead of the watch.
    restore: Arc<KanidmRestore>,
    doubt: Doubt,
    remind_at: Timestamp,
}

impl Session {
    pub fn new(observer: Observer, restore: Arc<KanidmRestore>) -> Self {
        Self { observer, doubt: Doubt::on_taking_up(&restore), restore, remind_at: Timestamp::MIN }
    }

    /// When to run again at the latest. Nothing, once the restore needs no more.
    pub async fn run(&mut self, shared: &Shared) -> Result<Option<Timestamp>, Error> {
        loop {
            if !shared.may_act() || !self.catch_up(shared).await? || self.is_settled() {
                return Ok(None);
            }
            let (world, step) = self.plan(shared).await?;
            match step {
                Step::Done => return Ok(None),
                Step::Sleep(until) => return Ok(Some(self.remind(shared).await.min(until))),
                Step::Save(status) => self.save(shared, *status).await?,
                Step::Act { action, then } => {
                    if let Some(retry_at) = self.doubt.postpones(&action, Timestamp::now()) {
                        return Ok(Some(retry_at));
                    }
                    if self.act(shared, &world, &action).await
                        && let Some(status) = then
                    {
                        self.save(shared, *status).await?;
                    }
                }
            }
        }
    }

    pub fn is_settled(&self) -> bool {
        plan::is_settled(&self.restore)
    }

    fn api(&self, shared: &Shared) -> Api<KanidmRestore> {
        Api::namespaced(shared.client.clone(), &self.restore.namespace().unwrap_or_default())
    }

    /// Whether the restore still exists.
    async fn catch_up(&mut self, shared: &Shared) -> Result<bool, Error> {
        let in_doubt = self.doubt.freshness() > Freshness::Cached;
        let seen = match in_doubt {
            true => request::find(self.api(shared).get(&self.restore.name_any())).await?,
            false => shared.watched_copy(&self.restore),
        };
        let Some(seen) = seen.filter(|seen| seen.uid() == self.restore.uid()) else { return Ok(false) };
        if in_doubt || request::version(&seen) > request::version(&*self.restore) {
            self.restore = Arc::new(seen);
        }
        Ok(true)
    }

    /// Plans again on a fresher world for as long as the step asks for one.
    async fn plan(&mut self, shared: &Shared) -> Result<(World, Step), Error> {
        let mut freshness = self.doubt.freshness().max(self.observer.least_freshness());
        loop {
            let mut world = self.observer.world(freshness).await?;
            world.running_restores = shared.running_beside(&self.restore);
            world.rejection = self.doubt.rejection().cloned();
            let step = plan::plan(&self.restore, &world, now());
            if step.freshness() <= freshness {
                self.doubt.planned();
                return Ok((world, step));
            }
            freshness = step.freshness();
        }
    }

    /// Whether it was carried out.
    async fn act(&mut self, shared: &Shared, world: &World, action: &Action) -> bool {
        let executor = Executor {
            client: &shared.client,
            restore: &self.restore,
            target: world.target.as_ref(),
            image: &shared.image,
        };
        match executor.run(action).await {
            Ok(outcome) => {
                info!("{action}");
                self.doubt.acted();
                let phase = history::phase(&self.restore);
                self.publish(shared, Notice::of_action(action, phase).into_iter().collect()).await;
                match outcome {
                    Outcome::Restore(restore) => self.restore = restore.into(),
                    Outcome::Other(receipt) => self.observer.expect(receipt).await,
                }
                true
            }
            Err(error) => {
                match self.doubt.failed_to_act(action, error.to_string(), error.is_outdated(), Timestamp::now()) {
                    true => warn!(%error, "cannot {action}"),
                    false => debug!(%error, "cannot {action} yet"),
                }
                false
            }
        }
    }

    /// The write carries the restore's resourceVersion, so a plan made from an old copy is never saved.
    async fn save(&mut self, shared: &Shared, status: KanidmRestoreStatus) -> Result<(), Error> {
        let notices = Notice::of_change(&self.restore.status.clone().unwrap_or_default(), &status);
        let edited = KanidmRestore { status: Some(status), ..(*self.restore).clone() };
        match request::send(self.api(shared).replace_status(&edited.name_any(), &as_operator(), &edited)).await {
            Ok(saved) => self.restore = Arc::new(saved),
            Err(error) => {
                self.doubt.failed_to_save();
                return if error.is_outdated() { Ok(()) } else { Err(error) };
            }
        }
        if self.remind_at == Timestamp::MIN && !notices.is_empty() {
            self.postpone_reminder();
        }
        self.publish(shared, notices).await;
        Ok(())
    }

    /// The time of the next reminder.
    async fn remind(&mut self, shared: &Shared) -> Timestamp {
        if Timestamp::now() >= self.remind_at {
            self.postpone_reminder();
            self.publish(shared, self.restore.status.iter().flat_map(Notice::of_blockers).collect()).await;
        }
        self.remind_at
    }

    fn postpone_reminder(&mut self) {
        self.remind_at = Timestamp::now().checked_add(REMINDER).unwrap_or(Timestamp::MAX);
    }

    async fn publish(&self, shared: &Shared, notices: Vec<Notice>) {
        events::publish(&shared.client, &shared.instance, &self.restore, notices).await;
    }
}

/// Whole milliseconds, since the status shows these times to people.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
