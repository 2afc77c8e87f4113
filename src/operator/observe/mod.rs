//! Builds the [`World`] of one restore or backup. Its watches last only while that runs.

mod backup_ref;
mod cache;
mod owners;
mod pods;
mod slim_pod;
mod storage;
mod target;

use std::{mem, time::Duration};

use api::{KanidmRestore, TargetRef, keys, label_value};
use futures::FutureExt;
use tokio::time::timeout;

pub use self::cache::Wake;
use self::{
    backup_ref::Referred,
    cache::{Cache, all},
    owners::Owners,
    pods::{FailedMounts, Reports},
    storage::StorageCache,
    target::TargetCache,
};
use super::request::{Error, Namespace};
use crate::plan::{
    self, Freshness,
    world::{Claim, Job, Pod, World},
};

const CATCH_UP: Duration = Duration::from_secs(2);
/// Every pod of the namespace is listed once a restore, to find those that use a PVC. Little of each is parsed.
const PODS_A_PAGE: u32 = 1000;

pub struct Observer {
    namespace: Namespace,
    target_name: String,
    target: TargetCache,
    pods: Cache<Pod>,
    jobs: Cache<Job>,
    claims: Cache<Claim>,
    storage: Option<StorageCache>,
    owners: Owners,
    failed_mounts: Option<FailedMounts>,
    reports: Reports,
    backup_ref: Option<Referred>,
    /// Writes that the watches have yet to show.
    unseen: Vec<Receipt>,
}

/// The version that a write made, so that the next plan can wait to see it.
pub enum Receipt {
    Unwatched,
    Pod(u64),
    Job(u64),
    JobGone(String),
    Claim(u64),
    Volume(u64),
    /// A StatefulSet or a Deployment.
    Group(u64),
    /// The object that carries the hold.
    Target(u64),
}

impl Observer {
    pub async fn of_restore(
        namespace: Namespace,
        restore: &KanidmRestore,
        reads_volumes: bool,
        wake: &Wake,
    ) -> Result<Self, Error> {
        let asked = &restore.spec.target_ref;
        let found = restore.status.as_ref().and_then(|status| status.found_target()).map(|target| target.kind);
        let reference = TargetRef { kind: found.or(asked.kind), ..asked.clone() };
        let mut observer = Self::start(namespace, reference, reads_volumes, wake).await?;
        if let Some(backup) = restore.spec.source.backup_ref().filter(|_| plan::needs_source(restore)) {
            observer.backup_ref = Some(backup_ref::find(&observer.namespace, backup, &asked.name).await?);
        }
        Ok(observer)
    }

    pub async fn start(
        namespace: Namespace,
        target: TargetRef,
        reads_volumes: bool,
        wake: &Wake,
    ) -> Result<Self, Error> {
        let (target_name, name) = (target.name.clone(), target.name.clone());
        let pods = Cache::start(namespace.all(), all().page_size(PODS_A_PAGE), wake, move |pod| pods::pod(pod, &name));
        let jobs = Cache::start(namespace.all(), all().labels(&ours(&target_name)), wake, pods::job);
        let claims = Cache::start(namespace.all(), all(), wake, storage::claim);
        let storage = reads_volumes.then(|| StorageCache::start(&namespace, wake));
        let target = TargetCache::start(namespace.clone(), target, wake).await?;
        pods.ready().await.and(jobs.ready().await).and(claims.ready().await)?;
        if let Some(storage) = &storage {
            storage.ready().await?;
        }
        Ok(Self {
            failed_mounts: FailedMounts::start(&namespace, wake).await,
            reports: Reports::default(),
            namespace,
            target_name,
            target,
            pods,
            jobs,
            claims,
            storage,
            owners: Owners::default(),
            backup_ref: None,
            unseen: Vec::new(),
        })
    }

    /// `volume` is the one that a Job has found to hold the database.
    pub async fn world(&mut self, volume: Option<&str>, freshness: Freshness) -> Result<World, Error> {
        if let Some(volume) = volume {
            self.target.use_volume(volume);
        }
        let storage = self.storage.as_ref().map(StorageCache::read);
        let mut world = World { target: self.target.cached(), storage, ..World::default() };
        match self.backup_ref.clone() {
            Some(Referred::Kaniop(source)) => world.backup_ref = Some(source.map(|source| *source)),
            Some(Referred::Ours(backup)) => world.own_backup = Some(backup),
            None => {}
        }
        let (mut pods, mut jobs, mut claims) = (self.pods.items(), self.jobs.items(), self.claims.items());
        if freshness > Freshness::Cached {
            world.target = self.target.fresh().await?;
            let target = world.target.as_ref().filter(|_| freshness < Freshness::EveryPod);
            let (members, ours) = (target.map(target::members_selector).unwrap_or_default(), ours(&self.target_name));
            let fresh_pods;
            (fresh_pods, jobs, claims) = tokio::try_join!(
                self.fresh_pods(&members, &ours),
                self.namespace.all().list(Some(&ours), pods::job),
                self.namespace.all().list(None, storage::claim),
            )?;
            pods.retain(|pod| !members.is_empty() && world.is_foreign(pod));
            pods.extend(fresh_pods);
        }
        if let Some(failed_mounts) = &self.failed_mounts {
            failed_mounts.explain(&mut pods);
        }
        self.reports.complete(&self.namespace.all().api, &mut pods).await;
        world.pods = pods.into_iter().map(|pod| (pod.name.clone(), pod)).collect();
        world.jobs = jobs.into_iter().map(|job| (job.name.clone(), job)).collect();
        world.claims = claims.into_iter().map(|claim| (claim.name.clone(), claim)).collect();
        let holders = world.pods.values().filter(|pod| !pod.claims.is_empty() && world.is_foreign(pod)).collect();
        world.owners = self.owners.of(&self.namespace, holders).await;
        Ok(world)
    }

    /// Placeholders are read first: a member that takes one's name between the two lists is then not missed.
    async fn fresh_pods(&self, members: &str, ours: &str) -> Result<Vec<Pod>, Error> {
        let mut found = Vec::new();
        for selector in [ours, members].into_iter().skip(members.is_empty().into()) {
            found.extend(self.namespace.all().list(Some(selector), |pod| pods::pod(pod, &self.target_name)).await?);
        }
        Ok(found)
    }

    /// Gives the watches a moment to show a write. Until they do, they are not trusted.
    pub async fn expect(&mut self, receipt: Receipt) {
        if timeout(CATCH_UP, self.show(&receipt)).await.is_err() {
            self.unseen.push(receipt);
        }
    }

    /// How current a world must be to have every write of this session in it.
    pub fn least_freshness(&mut self) -> Freshness {
        let unseen = mem::take(&mut self.unseen).into_iter();
        self.unseen = unseen.filter(|receipt| self.show(receipt).now_or_never().is_none()).collect();
        if self.unseen.is_empty() { Freshness::Cached } else { Freshness::Fresh }
    }

    async fn show(&self, receipt: &Receipt) {
        match (receipt, &self.storage) {
            (Receipt::Unwatched, _) | (Receipt::Volume(_), None) => {}
            (Receipt::Pod(version), _) => self.pods.reach(*version).await,
            (Receipt::Job(version), _) => self.jobs.reach(*version).await,
            (Receipt::JobGone(name), _) => self.jobs.lose(name).await,
            (Receipt::Claim(version), _) => self.claims.reach(*version).await,
            (Receipt::Volume(version), Some(storage)) => storage.volumes.reach(*version).await,
            (Receipt::Group(version), _) => self.target.reach_group(*version).await,
            (Receipt::Target(version), _) => self.target.reach(*version).await,
        }
    }
}

fn ours(target: &str) -> String {
    format!("{}={}", keys::TARGET, label_value(target))
}
