//! Answers one object's [`Driver`] from the cluster, until it asks to sleep.

use std::sync::Arc;

use api::{KanidmBackup, KanidmRestore, client::Object, history};
use jiff::Timestamp;
use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};
use tracing::{debug, info, warn};

use super::{
    Shared,
    controller::{Guarded, readable},
    execute::{self, Executor},
    notices,
    observe::{Observer, Receipt, Wake},
    request::{Error, Namespace},
    trial::{self, Admitted},
};
use crate::{
    jobs::Scope,
    plan::{self, Act, Action, Driver, Effect, Freshness, Planned, Request},
};

type Acted<K> = Result<(Effect<K>, Receipt), Error>;

/// Where restores and backups differ, outside their planners.
pub trait Controlled: Planned<Status: Send + Sync> + Object {
    /// How many are planned at a time. Zero sets no limit.
    const AT_ONCE: u16;

    fn is_finished(&self) -> bool;
    /// The pod volume that a Job has found to hold the database.
    fn volume(&self) -> Option<&str>;
    fn observe(&self, shared: &Shared, wake: &Wake) -> impl Future<Output = Result<Observer, Error>> + Send;
    fn act(
        &self,
        shared: &Shared,
        act: &Act<Self>,
        admitted: &mut Admitted,
    ) -> impl Future<Output = Acted<Self>> + Send;
}

pub struct Session<K> {
    observer: Observer,
    driver: Driver<K>,
    admitted: Admitted,
}

impl<K: Controlled> Session<K> {
    pub async fn open(shared: &Shared, object: &K, wake: &Wake) -> Result<Self, Error> {
        // Until then, a restore that is running would look as if it had left its hold.
        shared.restores.wait_until_ready().await.map_err(Error::unsendable)?;
        match object.observe(shared, wake).await {
            Ok(observer) => {
                Ok(Self { observer, driver: Driver::new(Arc::new(object.clone())), admitted: Admitted::default() })
            }
            Err(error) if object.is_finished() => Err(error),
            Err(error) => notices::cannot_observe(&shared.client, object, &error).await.and(Err(error)),
        }
    }

    /// When to run again at the latest. Nothing, once the object needs no more.
    pub async fn run(&mut self, shared: &Shared, store: &Store<Guarded<K>>) -> Result<Option<Timestamp>, Error> {
        let namespace = Namespace::of(&shared.client, self.driver.object().as_ref());
        let (objects, name, mut request) = (namespace.all::<K>(), self.driver.object().name_any(), self.driver.wake());
        while shared.leadership.term().is_some() {
            let object = Arc::clone(self.driver.object());
            request = match request {
                Request::ReadObject(Freshness::Cached) => {
                    let watched = store.get(&ObjectRef::new(&name).within(&namespace.name));
                    self.driver.object_read(watched.and_then(|it| it.0.as_ref().ok().cloned()).map(Arc::new))
                }
                Request::ReadObject(_) => self.driver.object_read(objects.find(&name).await?.map(Arc::new)),
                Request::ReadWorld(freshness) => {
                    let freshness = freshness.max(self.observer.least_freshness());
                    let mut world = self.observer.world(object.volume(), freshness).await?;
                    let restores = shared.restores.state();
                    let here = readable(&restores).filter(|it| it.metadata.namespace.as_ref() == Some(&namespace.name));
                    world.running_restores = here.filter(|it| plan::is_running(it)).map(|it| it.id().uid).collect();
                    world.may_release_finished_pods = shared.args.release_finished_pods;
                    self.driver.world_read(world, freshness, now())
                }
                Request::Act(act) => {
                    let answer = match logged(&act.action, object.act(shared, &act, &mut self.admitted).await) {
                        Ok((effect, receipt)) => {
                            info!("{}", act.action);
                            self.observer.expect(receipt).await;
                            Ok(effect)
                        }
                        Err(error) => Err(error.into()),
                    };
                    self.driver.acted(*act, answer, now())
                }
                Request::Save(changed) => {
                    let saved = logged(&"save the status", objects.replace_status(&changed).await);
                    self.driver.saved(saved.map(Arc::new).map_err(Error::into), now())
                }
                Request::Sleep(until) | Request::BackOff(until) => return Ok(Some(until)),
                Request::Done => break,
            };
            notices::publish(shared, &*object, self.driver.take_events()).await;
        }
        Ok(None)
    }

    pub fn is_settled(&self) -> bool {
        self.driver.object().is_settled()
    }
}

impl Controlled for KanidmRestore {
    const AT_ONCE: u16 = 0;

    fn is_finished(&self) -> bool {
        history::phase(self).is_finished()
    }

    fn volume(&self) -> Option<&str> {
        self.status.as_ref()?.checkpoint.volume.as_deref()
    }

    async fn observe(&self, shared: &Shared, wake: &Wake) -> Result<Observer, Error> {
        Observer::of_restore(Namespace::of(&shared.client, self), self, shared.args.persistent_volumes, wake).await
    }

    async fn act(&self, Shared { client, args, .. }: &Shared, act: &Act<Self>, admitted: &mut Admitted) -> Acted<Self> {
        // A copy to build Jobs from. It is never saved.
        let mut restore = self.clone();
        restore.spec.jobs = restore.spec.jobs.over(&args.job_defaults);
        let (target, image) = (act.target.as_ref(), &args.image());
        let executor = Executor { client, restore: &restore, target, image, dry_run: false };
        match &act.action {
            Action::Try(trials) => {
                Ok((Effect::Answers(trial::run(executor, trials, admitted).await?), Receipt::Unwatched))
            }
            action => executor.run(action).await,
        }
    }
}

impl Controlled for KanidmBackup {
    /// So two backups of a target cannot both find that the other has no Job yet.
    const AT_ONCE: u16 = 1;

    fn is_finished(&self) -> bool {
        self.phase().is_finished()
    }

    fn volume(&self) -> Option<&str> {
        self.status.as_ref()?.checkpoint.as_ref()?.volume.as_deref()
    }

    async fn observe(&self, shared: &Shared, wake: &Wake) -> Result<Observer, Error> {
        // Every volume of the cluster is too much to list for each backup.
        let reads_volumes = false;
        Observer::start(Namespace::of(&shared.client, self), self.spec.target_ref.clone(), reads_volumes, wake).await
    }

    async fn act(&self, Shared { client, args, .. }: &Shared, act: &Act<Self>, _: &mut Admitted) -> Acted<Self> {
        let (settings, image) = (&self.spec.jobs.over(&args.job_defaults), &args.image());
        let target = act.target.as_ref().ok_or_else(|| Error::unsendable("the target is gone"));
        let scope = target.map(|target| Scope { owner: self.into(), target, image, settings, backup_image: None });
        Ok((Effect::Other, execute::run_for_any_owner(&Namespace::of(client, self), scope, &act.action).await?))
    }
}

/// A request that was out of date is routine. One that stays so is reported in the status.
fn logged<T>(what: &impl std::fmt::Display, answer: Result<T, Error>) -> Result<T, Error> {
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
