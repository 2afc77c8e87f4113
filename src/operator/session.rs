//! Answers one object's [`Driver`] from the cluster, until it asks to sleep.

use std::{collections::BTreeSet, sync::Arc};

use api::{KanidmBackup, KanidmBackupSchedule, KanidmRestore, Uid, client::Object, history};
use jiff::Timestamp;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{
    Api, Client, ResourceExt,
    api::DeleteParams,
    runtime::reflector::{ObjectRef, Store},
};
use tracing::{debug, info, warn};

use super::{
    Args, Rights,
    access::Access,
    admission::Admission,
    controller::Guarded,
    execute::{Executor, receipt},
    invalid,
    leader::Leadership,
    observe::{Observer, Receipt, Wake, Watched},
    request::{self, Error, as_operator, send},
    trial::{self, Admitted},
};
use crate::{
    jobs::JobScope,
    plan::{self, Act, Action, Driver, Effect, Freshness, Planned, Request},
};

/// What the controllers of one namespace, or of all, share.
pub struct Shared {
    pub client: Client,
    pub args: Args,
    pub leadership: Leadership,
    pub access: Arc<Access>,
    pub restores: Store<Guarded<KanidmRestore>>,
    pub backups: Store<Guarded<KanidmBackup>>,
    pub schedules: Store<Guarded<KanidmBackupSchedule>>,
}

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
        shared.restores.wait_until_ready().await.map_err(|error| Error::Unsendable(error.to_string()))?;
        match object.observe(shared, wake).await {
            Ok(observer) => {
                Ok(Self { observer, driver: Driver::new(Arc::new(object.clone())), admitted: Admitted::default() })
            }
            Err(error) if object.is_finished() => Err(error),
            Err(error) => invalid::report_unreadable_world(&shared.client, object, &error).await.and(Err(error)),
        }
    }

    /// When to run again at the latest. Nothing, once the object needs no more.
    pub async fn run(&mut self, shared: &Shared, store: &Store<Guarded<K>>) -> Result<Option<Timestamp>, Error> {
        let (name, namespace) = (self.driver.object().name_any(), self.driver.object().namespace().unwrap_or_default());
        let (api, mut request) = (Api::<K>::namespaced(shared.client.clone(), &namespace), self.driver.wake());
        while shared.leadership.term().is_some() {
            let object = Arc::clone(self.driver.object());
            request = match request {
                Request::ReadObject(Freshness::Cached) => {
                    let watched = store.get(&ObjectRef::new(&name).within(&namespace));
                    self.driver.object_read(watched.and_then(|it| it.0.as_ref().ok().cloned()).map(Arc::new))
                }
                Request::ReadObject(_) => self.driver.object_read(request::find(api.get(&name)).await?.map(Arc::new)),
                Request::ReadWorld(freshness) => {
                    let freshness = freshness.max(self.observer.least_freshness());
                    let mut world = self.observer.world(object.volume(), freshness).await?;
                    world.running_restores = shared.running_restores(&namespace);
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
                    let saved =
                        logged(&"save the status", send(api.replace_status(&name, &as_operator(), &changed)).await);
                    self.driver.saved(saved.map(Arc::new).map_err(Error::into), now())
                }
                Request::Sleep(until) | Request::BackOff(until) => return Ok(Some(until)),
                Request::Done => break,
            };
            request::publish_events(&shared.client, &shared.args.pod_name, &*object, self.driver.take_events()).await;
        }
        Ok(None)
    }

    pub fn is_settled(&self) -> bool {
        self.driver.object().is_settled()
    }
}

impl Shared {
    fn running_restores(&self, namespace: &str) -> BTreeSet<Uid> {
        let restores = self.restores.state();
        let readable = restores.iter().filter_map(|restore| restore.0.as_ref().ok());
        let running = readable.filter(|it| it.metadata.namespace.as_deref() == Some(namespace) && plan::is_running(it));
        running.map(|restore| restore.id().uid).collect()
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
        Observer::of_restore(&shared.client, self, shared.args.rights, wake).await
    }

    async fn act(&self, Shared { client, args, .. }: &Shared, act: &Act<Self>, admitted: &mut Admitted) -> Acted<Self> {
        // A copy to build Jobs from. It is never saved.
        let mut restore = self.clone();
        restore.spec.jobs = restore.spec.jobs.over(&args.job_defaults);
        let executor =
            Executor { client, restore: &restore, target: act.target.as_ref(), image: &args.image, dry_run: false };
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
        let (rights, target) =
            (Rights { persistent_volumes: false, ..shared.args.rights }, self.spec.target_ref.clone());
        Observer::start(&shared.client, self.namespace().unwrap_or_default(), target, rights, wake).await
    }

    async fn act(&self, Shared { client, args, .. }: &Shared, act: &Act<Self>, _: &mut Admitted) -> Acted<Self> {
        let namespace = self.namespace().unwrap_or_default();
        let (jobs, pods) =
            (Api::<Job>::namespaced(client.clone(), &namespace), Api::<Pod>::namespaced(client.clone(), &namespace));
        let receipt = match (&act.action, &act.target) {
            (Action::CreateJob(order), Some(target)) => {
                let settings = &self.spec.jobs.over(&args.job_defaults);
                let scope = JobScope { owner: self.into(), target, image: &args.image, settings, backup_image: None };
                let job = Admission { client, namespace, scope }.job(order).await?.within_quota()?;
                receipt(Watched::Job, &send(jobs.create(&as_operator(), &job)).await?)
            }
            (Action::DeleteJob { name, uid }, _) => {
                let deleted = request::delete(&jobs, name.as_str(), uid, DeleteParams::background()).await?;
                deleted.map_or(Receipt::JobGone(name.to_string()), |job| receipt(Watched::Job, &job))
            }
            (Action::DeletePod { name, uid, .. }, _) => {
                let deleted = request::delete(&pods, name.as_str(), uid, DeleteParams::background()).await?;
                deleted.map_or(Receipt::Unwatched, |pod| receipt(Watched::Pod, &pod))
            }
            _ => return Err(Error::Unsendable("a backup only starts and deletes its own Jobs".to_owned())),
        };
        Ok((Effect::Other, receipt))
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
