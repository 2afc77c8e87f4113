//! One session's watches. Each lags on its own, never goes back, and shows the session's own writes.

use std::collections::BTreeMap;

use kanidm_restore_operator::plan::{
    Action, Freshness, is_running,
    world::{Pod, Purpose, World},
};

use crate::{
    clock::{Clock, Millis},
    cluster::Cluster,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Target,
    Pods,
    Jobs,
    Claims,
    Storage,
    /// Watched once, for all sessions.
    Restores,
}

const OWN: [Kind; 5] = [Kind::Target, Kind::Pods, Kind::Jobs, Kind::Claims, Kind::Storage];

/// The version that each has reached.
#[derive(Clone)]
pub struct Watches([usize; OWN.len()]);

impl Watches {
    pub fn start(cluster: &Cluster) -> Self {
        let Cluster { target, pods, jobs, claims, storage, .. } = cluster;
        Self([target.version(), pods.version(), jobs.version(), claims.version(), storage.version()])
    }

    /// Moves one watch some way towards the present. Whether it moved.
    pub fn deliver(seen: &mut usize, latest: usize, stalled_until: Option<Millis>, clock: &mut Clock) -> bool {
        if *seen == latest || stalled_until.is_some_and(|until| !clock.reached(until)) || !clock.acts() {
            return false;
        }
        *seen = if clock.acts() { latest } else { clock.rng.usize(*seen + 1..=latest) };
        true
    }

    pub fn catch_up(&mut self, cluster: &mut Cluster, stalls: &BTreeMap<Kind, Millis>) -> bool {
        let latest = Self::start(cluster);
        let mut spoke = false;
        for kind in OWN {
            let (seen, latest) = (&mut self.0[kind as usize], latest.0[kind as usize]);
            spoke |= Self::deliver(seen, latest, stalls.get(&kind).copied(), &mut cluster.clock);
        }
        spoke
    }

    /// The operator waits for the watch of what it has just written.
    pub fn show(&mut self, cluster: &Cluster, action: &Action) {
        use Action::*;
        let kind = match action {
            WriteHold { .. } | DropHold { .. } | Scale { .. } | ReleaseRollouts { .. } => Kind::Target,
            CreatePlaceholder(_) | DeletePod { .. } => Kind::Pods,
            CreateJob(_) | DeleteJob { .. } => Kind::Jobs,
            CreateClaim { .. } | DeleteClaim { .. } | SetFinalizers { .. } | GrowClaim { .. } => Kind::Claims,
            RetainVolume { .. } | SetExpandSecret { .. } => Kind::Storage,
            _ => return,
        };
        self.0[kind as usize] = Self::start(cluster).0[kind as usize];
    }

    /// A fresh read does not move the watches, so the world after it may be older.
    pub fn world(&self, cluster: &Cluster, store: usize, freshness: Freshness) -> World {
        let [target, pods, jobs, claims, _] =
            if freshness == Freshness::Cached { self.0 } else { Self::start(cluster).0 };
        let mut pods = cluster.pods.at(pods).clone();
        if freshness == Freshness::Fresh {
            let is_foreign = |pod: &Pod| pod.purpose == Purpose::Other && pod.owner.is_none();
            pods.retain(|_, pod| !is_foreign(pod));
            let watched = cluster.pods.at(self.0[Kind::Pods as usize]).iter().filter(|(_, pod)| is_foreign(pod));
            pods.extend(watched.map(|(name, pod)| (name.clone(), pod.clone())));
        }
        let running = cluster.restores.at(store).iter().filter(|(_, restore)| is_running(restore));
        World {
            target: Some(cluster.target.at(target).clone()),
            pods,
            jobs: cluster.jobs.at(jobs).clone(),
            claims: cluster.claims.at(claims).clone(),
            storage: cluster
                .scenario
                .storage_rights
                .then(|| cluster.storage.at(self.0[Kind::Storage as usize]).clone()),
            running_restores: running.map(|(uid, _)| uid.clone()).collect(),
            may_release_finished_pods: true,
            ..World::default()
        }
    }
}
