//! Answers one restore's [`Driver`] from the cluster, until it asks to sleep.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{Api, ResourceExt};
use tracing::{debug, info, warn};

use super::{
    events,
    execute::{Executor, Outcome},
    observe::Observer,
    request::{self, Error, as_operator},
    shared::Shared,
    trial,
};
use crate::{
    api::KanidmRestore,
    plan::{self, Act, Action, Driver, Effect, Freshness, Request},
};

pub struct Session {
    observer: Observer,
    driver: Driver,
}

impl Session {
    pub fn new(observer: Observer, restore: Arc<KanidmRestore>) -> Self {
        Self { observer, driver: Driver::new(restore) }
    }

    /// When to run again at the latest. Nothing, once the restore needs no more.
    pub async fn run(&mut self, shared: &Shared) -> Result<Option<Timestamp>, Error> {
        let mut request = self.driver.wake();
        while shared.may_act() {
            request = match request {
                Request::ReadRestore(freshness) => self.read_restore(shared, freshness).await?,
                Request::ReadWorld(freshness) => self.read_world(shared, freshness).await?,
                Request::Act(act) => self.act(shared, *act).await,
                Request::Save(restore) => self.save(shared, &restore).await,
                Request::Sleep(until) | Request::BackOff(until) => return Ok(Some(until)),
                Request::Done => break,
            };
            let events = self.driver.take_events();
            events::publish(&shared.client, &shared.instance, &**self.driver.restore(), events).await;
        }
        Ok(None)
    }

    pub fn is_settled(&self) -> bool {
        plan::is_settled(self.driver.restore())
    }

    fn api(&self, shared: &Shared) -> Api<KanidmRestore> {
        Api::namespaced(shared.client.clone(), &self.driver.restore().namespace().unwrap_or_default())
    }

    async fn read_restore(&mut self, shared: &Shared, freshness: Freshness) -> Result<Request, Error> {
        let seen = match freshness {
            Freshness::Cached => shared.watched_copy(self.driver.restore()),
            _ => request::find(self.api(shared).get(&self.driver.restore().name_any())).await?,
        };
        Ok(self.driver.restore_read(seen.map(Arc::new)))
    }

    async fn read_world(&mut self, shared: &Shared, freshness: Freshness) -> Result<Request, Error> {
        let freshness = freshness.max(self.observer.least_freshness());
        let volume = self.driver.restore().status.as_ref().and_then(|status| status.checkpoint.volume.as_deref());
        let mut world = self.observer.world(volume, freshness).await?;
        world.running_restores = shared.running_beside(self.driver.restore());
        Ok(self.driver.world_read(world, freshness, now()))
    }

    async fn act(&mut self, shared: &Shared, act: Act) -> Request {
        let (action, restore) = (&act.action, &shared.with_job_defaults(self.driver.restore()));
        let executor = Executor {
            client: &shared.client,
            restore,
            target: act.target.as_ref(),
            image: &shared.image,
            dry_run: false,
        };
        let answer = match action {
            Action::Try(trials) => trial::run(executor, trials).await.map(Effect::Answers),
            _ => match executor.run(action).await {
                Ok(Outcome::Restore(restore)) => Ok(Effect::Restore(restore.into())),
                Ok(Outcome::Other(receipt)) => {
                    self.observer.expect(receipt).await;
                    Ok(Effect::Other)
                }
                Err(error) => Err(error),
            },
        };
        let answer = logged(action, answer).inspect(|_| info!("{action}")).map_err(Error::into);
        self.driver.acted(act, answer, now())
    }

    async fn save(&mut self, shared: &Shared, restore: &KanidmRestore) -> Request {
        let saved = request::send(self.api(shared).replace_status(&restore.name_any(), &as_operator(), restore)).await;
        self.driver.saved(logged(&"save the status", saved).map(Arc::new).map_err(Error::into), now())
    }
}

/// A request that was out of date is routine. One that stays so is reported in the status.
pub fn logged<T>(what: &impl std::fmt::Display, answer: Result<T, Error>) -> Result<T, Error> {
    answer.inspect_err(|error| match error.is_outdated() {
        true => debug!(%error, "cannot {what} yet"),
        false => warn!(%error, "cannot {what}"),
    })
}

/// Whole milliseconds, since the status shows these times to people.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
