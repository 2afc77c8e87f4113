//! The user, who asks for restores and does what their status says, and the meddler, who does not.

use std::{collections::BTreeSet, sync::Arc};

use ::api::{ApprovalState, KanidmRestore, KanidmRestoreSpec, PodName, TargetKind, Uid};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kanidm_restore_operator::{
    plan::world::{Pod, Purpose},
    target::Group,
};

use crate::{
    cluster::{
        Cluster, HOLDER, claim_of,
        disk::{Attribute, Key},
    },
    scenario::{Answer, FOREIGN_FINALIZER, Obstacle, Remedy},
};

pub fn ask(cluster: &mut Cluster, spec: KanidmRestoreSpec) -> Uid {
    let (uid, name) = (cluster.new_uid(), format!("restore{}", cluster.ledger.deeds.len() + 1));
    cluster.note(format_args!("{name} is created"));
    let mut restore = KanidmRestore::new(&name, spec);
    (restore.metadata.uid, restore.metadata.namespace) = (Some(uid.to_string()), Some("auth".to_owned()));
    cluster.put_restore(restore);
    uid
}

/// Deletes the oldest restore that has not finished.
pub fn cancel(cluster: &mut Cluster, by_force: bool) {
    let is_running = |restore: &KanidmRestore| restore.status.as_ref().is_none_or(|status| !status.phase.is_finished());
    let Some(restore) = cluster.restores.values().find(|restore| is_running(restore)) else { return };
    let mut restore = (**restore).clone();
    restore.metadata.deletion_timestamp.get_or_insert(Time(cluster.clock.api_time(0)));
    restore.metadata.finalizers.take_if(|_| by_force);
    cluster.put_restore(restore);
}

/// Pins the certificates that a running restore shows, and applies the scenario's remedy to a blocker that it names.
pub fn read_statuses(cluster: &mut Cluster) {
    for restore in cluster.restores.snapshot().values().filter(|restore| !restore.spec.dry_run) {
        let Some(status) = restore.status.as_ref().filter(|status| !status.phase.is_finished()) else { continue };
        if cluster.target.kind == TargetKind::StatefulSet {
            let shown = status.members.iter().filter_map(|member| Some((&member.name, member.certificate.as_ref()?)));
            cluster.pins.extend(shown.map(|(member, certificate)| (member.clone(), Key::of(certificate))));
        }
        if let ApprovalState::Asked(since) = status.checkpoint.approval
            && !restore.spec.approved
        {
            let is_late = cluster.clock.timestamp().duration_since(since).as_secs() >= 60;
            if cluster.scenario.answer == Some(Answer::AtOnce)
                || (cluster.scenario.answer == Some(Answer::Late) && is_late)
            {
                let mut edited = (**restore).clone();
                edited.spec.approved = true;
                cluster.put_restore(edited);
            }
        }
        match cluster.scenario.obstacle.filter(|_| !status.blockers.is_empty()) {
            None | Some((_, Remedy::Never)) => {}
            Some((Obstacle::RunningPod, _)) => remove_obstacle(cluster),
            Some((obstacle, _)) => {
                let mut edited = (**restore).clone();
                obstacle.allow_remedy(&mut edited.spec);
                if edited.spec != restore.spec {
                    cluster.put_restore(edited);
                }
            }
        }
    }
}

pub fn roll_out(cluster: &mut Cluster, changes_spec: bool) {
    cluster.outdated = cluster.pods.values().map(|pod| pod.uid.clone()).collect();
    let digest = cluster.serial().to_string();
    for group in cluster.edit_target().groups.iter_mut().filter(|_| changes_spec) {
        Arc::make_mut(group.workload.as_mut().unwrap()).digest.clone_from(&digest);
    }
}

/// As the refusal of a Deployment with several replicas says.
pub fn scale_deployment_to_one(cluster: &mut Cluster) {
    if cluster.scenario.kind == TargetKind::Deployment && cluster.target.groups[0].replicas > 1 {
        cluster.ledger.raised_to.insert((0, 1));
        cluster.scale(0, 1, "user");
    }
}

pub fn remove_obstacle(cluster: &mut Cluster) {
    if cluster.pods.contains_key(&HOLDER.into()) {
        cluster.delete_pod(&HOLDER.into(), None);
        cluster.clock.stir();
    }
    for claim in cluster.claims.snapshot().values() {
        let others: Vec<_> = claim.finalizers.iter().filter(|name| *name != FOREIGN_FINALIZER).cloned().collect();
        if others != claim.finalizers {
            cluster.set_finalizers(&claim.name, others);
            cluster.clock.stir();
        }
    }
}

pub fn write(cluster: &mut Cluster) {
    let serving: Vec<_> = cluster.servers().filter(|server| server.ready).collect();
    let Some(server) = cluster.clock.rng.choice(serving) else { return };
    cluster.note(format_args!("a client writes to {}", server.member));
    cluster.disks.get_mut(&server.disk).unwrap().live.as_mut().unwrap().writes |= 1 << cluster.written_at.len();
    cluster.written_at.push(cluster.clock.now);
}

/// To the very attribute that a partial restore changes, on a member that has every such write so far. Kanidm itself
/// would lose one of two that cross.
pub fn contest(cluster: &mut Cluster) {
    let known = cluster.ledger.contested;
    // Kanidm itself discards what a new member takes before its first refresh.
    let joined = cluster.servers().filter(|it| it.ready && it.database.lineage.is_some());
    let informed: Vec<_> = joined.filter(|it| it.database.attribute.values & known == known).collect();
    let Some(server) = cluster.clock.rng.choice(informed) else { return };
    cluster.note(format_args!("a client writes the attribute on {}", server.member));
    cluster.ledger.contested = known << 1 | 2;
    let (old, disk) = (server.database.attribute, cluster.disks.get_mut(&server.disk).unwrap());
    let at = cluster.clock.now.max(old.at + 2);
    disk.live.as_mut().unwrap().attribute =
        Attribute { at, values: old.values | cluster.ledger.contested, author: None };
    disk.contested_at = Some(at);
}

fn any_pod(cluster: &mut Cluster, is_fit: impl Fn(&Cluster, &Pod) -> bool) -> Option<Pod> {
    let fit: Vec<_> = cluster.pods.values().filter(|pod| is_fit(cluster, pod)).cloned().collect();
    cluster.clock.rng.choice(fit)
}

/// Through the API, or by the kubelet.
pub fn evict_agent(cluster: &mut Cluster) {
    let Some(pod) = any_pod(cluster, |_, pod| pod.assignment().is_some() && !pod.has_ended()) else { return };
    cluster.ledger.spoiled_restarts += 1;
    if cluster.clock.rng.bool() { cluster.delete_pod(&pod.name, None) } else { cluster.kill(&pod) }
}

pub fn delete_member(cluster: &mut Cluster) {
    if let Some(pod) = any_pod(cluster, Cluster::is_member_pod) {
        knock_down(cluster, &cluster.member_of(&pod));
    }
}

fn knock_down(cluster: &mut Cluster, member: &PodName) {
    for name in cluster.pods_of(member).map(|pod| pod.name.clone()).collect::<Vec<_>>() {
        cluster.note(format_args!("the meddler deletes pod {name}"));
        cluster.delete_pod(&name, None);
    }
    cluster.ledger.knocked_down.insert(member.clone());
}

pub fn replace_target(cluster: &mut Cluster) {
    cluster.ledger.fence_lost |= cluster.target.holding.hold().is_some_and(|hold| hold.terms.stale);
    cluster.ledger.knocked_down.extend(cluster.pods.keys().chain([&cluster.primary]).cloned());
    cluster.replace_target();
}

/// Deleting a placeholder while the replicas are raised defeats the fence, so the meddler never has both at once.
#[derive(Clone, Default)]
pub struct Meddler {
    /// Placeholders that it has deleted, and that are still missed.
    gaps: BTreeSet<PodName>,
    /// Members whose claim it makes again as soon as the old one is gone.
    replacing: Vec<(PodName, Uid)>,
}

impl Meddler {
    pub fn tick(&mut self, cluster: &mut Cluster) {
        self.gaps.retain(|name| !cluster.pods.contains_key(name) && cluster.target.holding.hold().is_some());
        self.replacing.retain(|(member, old)| match cluster.claims.get(&claim_of(member)) {
            Some(claim) => claim.uid == *old,
            None => {
                cluster.create_claim(member);
                cluster.clock.stir();
                false
            }
        });
    }

    pub fn scale_up(&self, cluster: &mut Cluster, extra: u32) {
        for (group, usual) in cluster.scenario.replicas.iter().enumerate().filter(|_| self.gaps.is_empty()) {
            if cluster.target.groups[group].replicas < usual + extra {
                cluster.ledger.raised_to.insert((group, usual + extra));
                cluster.scale(group, usual + extra, "meddler");
            }
        }
    }

    pub fn delete_placeholder(&mut self, cluster: &mut Cluster) {
        let is_unwanted = |cluster: &Cluster, pod: &Pod| {
            let wants =
                |group: &Group| group.ordinal_of(pod.name.as_str()).is_some_and(|ordinal| ordinal < group.replicas);
            pod.purpose == Purpose::Placeholder && !cluster.target.groups.iter().any(wants)
        };
        if let Some(pod) = any_pod(cluster, is_unwanted) {
            cluster.delete_pod(&pod.name, None);
            self.gaps.insert(pod.name);
        }
    }

    pub fn replace_claim(&mut self, cluster: &mut Cluster, of_primary: bool) {
        let candidates = if of_primary { &cluster.members[..1] } else { &cluster.members[1..] };
        let Some(member) = cluster.clock.rng.choice(candidates).cloned() else { return };
        let Some(claim) = cluster.claims.get(&claim_of(&member)).cloned() else { return };
        cluster.note(format_args!("the meddler deletes claim {}", claim.name));
        cluster.delete_claim(&claim.name);
        knock_down(cluster, &member);
        cluster.ledger.emptied.insert(member.clone());
        cluster.ledger.lost_a_volume = true;
        self.replacing.push((member, claim.uid));
        // A claim that nothing holds can be replaced between the operator's read and its write.
        cluster.run_claims();
        self.tick(cluster);
    }
}
