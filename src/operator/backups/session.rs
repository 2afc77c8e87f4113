//! Plans one backup and carries the steps out, until it has to wait.

use jiff::Timestamp;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{Api, Client, ResourceExt, api::DeleteParams, core::DeserializeGuard};
use tokio::sync::Mutex;
use tracing::info;

use crate::{
    api::{KanidmBackup, KanidmRestore},
    jobs::JobScope,
    operator::{
        admission::Admission,
        args::{Args, Rights},
        events,
        execute::receipt,
        invalid,
        observe::{Observer, Receipt, Wake, Watched},
        request::{self, Error, as_operator, send},
        session::{logged, now},
    },
    plan::{
        self, Action, Freshness, RetryState,
        backup::{self, Step},
        world::World,
    },
    target::version_of,
};

/// Held from the look at a target's Jobs until one's own exists, so that two backups cannot both find none.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct Session {
    observer: Observer,
    retry: RetryState,
    /// The newest copy known, which after a write is ahead of the watch.
    backup: KanidmBackup,
}

impl Session {
    pub async fn open(client: &Client, args: &Args, backup: &KanidmBackup, wake: &Wake) -> Result<Self, Error> {
        // Every volume of the cluster is too much to list for each backup.
        let rights = Rights { persistent_volumes: false, ..args.rights };
        let namespace = backup.namespace().unwrap_or_default();
        match Observer::start(client, namespace, backup.spec.target_ref.clone(), rights, wake).await {
            Ok(observer) => Ok(Self { observer, retry: RetryState::default(), backup: backup.clone() }),
            Err(error) if backup.phase().is_finished() => Err(error),
            Err(error) => invalid::report_unreadable_world(client, backup, &error).await.and(Err(error)),
        }
    }

    /// When to run again at the latest. Nothing, once the backup needs no more.
    pub async fn run(
        &mut self,
        client: &Client,
        args: &Args,
        watched: &KanidmBackup,
    ) -> Result<Option<Timestamp>, Error> {
        let (api, name) = (
            Api::<KanidmBackup>::namespaced(client.clone(), &watched.namespace().unwrap_or_default()),
            watched.name_any(),
        );
        if version_of(&watched.metadata) > version_of(&self.backup.metadata) {
            self.backup = watched.clone();
        }
        loop {
            let freshness = self.observer.least_freshness().max(self.retry.freshness());
            let (mut world, mut step) = self.plan(client, freshness).await?;
            let _turn = if matches!(step, Step::Act(Action::CreateJob(_))) { Some(TURN.lock().await) } else { None };
            if step.needs_fresh_world() {
                let current = request::find(api.get(&name)).await?.filter(|current| current.uid() == watched.uid());
                let Some(current) = current else { return Ok(None) };
                self.backup = current;
                (world, step) = self.plan(client, Freshness::Fresh).await?;
            }
            self.retry.planned();
            match step {
                Step::Done => return Ok(None),
                Step::Sleep(until) => return Ok(Some(until)),
                Step::Save(status) => {
                    let news = backup::events(&self.backup.status.clone().unwrap_or_default(), &status);
                    let changed = KanidmBackup { status: Some(*status), ..self.backup.clone() };
                    self.backup = send(api.replace_status(&name, &as_operator(), &changed)).await?;
                    events::publish(client, &args.pod_name, &self.backup, news).await;
                }
                Step::Act(action) => match logged(&action, self.act(client, args, &world, &action).await) {
                    Ok(receipt) => {
                        info!("{action}");
                        self.retry.acted();
                        self.observer.expect(receipt).await;
                    }
                    Err(error) => {
                        self.retry.failed_to_act(&action, error.to_string(), error.is_outdated(), now());
                    }
                },
            }
        }
    }

    async fn plan(&mut self, client: &Client, freshness: Freshness) -> Result<(World, Step), Error> {
        let volume = self.backup.status.as_ref().and_then(|status| status.checkpoint.as_ref()?.volume.as_deref());
        let mut world =
            World { rejection: self.retry.rejection().cloned(), ..self.observer.world(volume, freshness).await? };
        if let Some(hold) = world.target.as_ref().and_then(|target| target.holding.hold()) {
            let namespace = self.backup.namespace().unwrap_or_default();
            let restores = Api::<DeserializeGuard<KanidmRestore>>::namespaced(client.clone(), &namespace);
            let holder = request::find(restores.get(&hold.restore.name)).await?;
            let is_running = holder.is_some_and(|holder| holder.0.as_ref().map_or(true, plan::is_running));
            world.running_restores.extend(is_running.then(|| hold.restore.uid.clone()));
        }
        let step = backup::plan(&self.backup, &world, now());
        Ok((world, step))
    }

    async fn act(&self, client: &Client, args: &Args, world: &World, action: &Action) -> Result<Receipt, Error> {
        let namespace = self.backup.namespace().unwrap_or_default();
        let jobs = Api::<Job>::namespaced(client.clone(), &namespace);
        match (action, &world.target) {
            (Action::CreateJob(order), Some(target)) => {
                let settings = &self.backup.spec.jobs.over(&args.job_defaults);
                let scope =
                    JobScope { owner: (&self.backup).into(), target, image: &args.image, settings, backup_image: None };
                let job = Admission { client, namespace, scope }.job(order).await?.within_quota()?;
                Ok(receipt(Watched::Job, &send(jobs.create(&as_operator(), &job)).await?))
            }
            (Action::DeleteJob { name, uid }, _) => {
                let deleted = request::delete(&jobs, name.as_str(), uid, DeleteParams::background()).await?;
                Ok(deleted.map_or(Receipt::JobGone(name.to_string()), |job| receipt(Watched::Job, &job)))
            }
            (Action::DeletePod { name, uid, .. }, _) => {
                let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
                let deleted = request::delete(&pods, name.as_str(), uid, DeleteParams::background()).await?;
                Ok(deleted.map_or(Receipt::Unwatched, |pod| receipt(Watched::Pod, &pod)))
            }
            _ => Err(Error::Unsendable("a backup only starts and deletes its own Jobs".to_owned())),
        }
    }
}
