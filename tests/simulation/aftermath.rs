//! What must be true once nothing moves any more.

use ::api::{Data, Phase, Reason};
use kanidm_restore_operator::plan::{Freshness, Planned, Step, world::Purpose};

use crate::{
    cluster::{Cluster, disk::Disk},
    ledger::Deeds,
    promises::{Kept, promise},
    watches::Watches,
};

/// Every restore has ended and taken its Jobs with it. One that keeps its hold says so.
pub fn check_ended(cluster: &Cluster) -> Kept {
    let world = Watches::start(cluster).world(cluster, cluster.restores.version(), Freshness::EveryPod);
    for restore in cluster.restores.values() {
        let step = restore.plan(&world, cluster.clock.timestamp());
        promise!(Settles, step == Step::Done, "one more plan of {} is {step:?}", restore.id().name);
    }
    promise!(Settles, cluster.jobs.is_empty(), "Jobs are left: {:?}", cluster.jobs.keys());
    let agent = cluster.pods.values().find(|pod| pod.assignment().is_some());
    promise!(Settles, agent.is_none(), "a Job's pod is left: {agent:?}");
    let holder =
        cluster.target.holding.hold().and_then(|hold| cluster.restores.get(&hold.restore.uid)?.status.as_ref());
    if let Some(status) = holder {
        let says_so = status.phase == Phase::Failed && status.message.contains("source.primary");
        promise!(Settles, says_so, "the hold stays, and its restore says: {}", status.message);
    }
    Ok(())
}

/// The target is as its owner had it, and every member holds the same.
pub fn check_released(cluster: &Cluster) -> Kept {
    let (target, ledger, scenario) = (&*cluster.target, &cluster.ledger, &cluster.scenario);
    promise!(Settles, target.holding.hold().is_none() && !target.paused, "the target is still held or paused");
    let placeholder = cluster.pods.values().find(|pod| pod.purpose == Purpose::Placeholder).map(|pod| &pod.name);
    promise!(Settles, placeholder.is_none(), "placeholder {placeholder:?} is left");
    promise!(Settles, cluster.secrets.is_empty(), "Secrets are left: {:?}", cluster.secrets);
    for (index, group) in target.groups.iter().enumerate() {
        let (name, replicas) = (&group.name, group.replicas);
        let was_asked_for = replicas == scenario.replicas[index] || ledger.raised_to.contains(&(index, replicas));
        promise!(Settles, was_asked_for && !group.scaled_down, "{name} is left at {replicas}, or marked");
        promise!(Settles, !group.rollouts.held, "the rollouts of {name} are still held back");
        promise!(Settles, group.deletes_when_scaled == scenario.deletes_when_scaled, "{name} has another whenScaled");
    }
    let Some(primary) = cluster.disk_of(&cluster.primary).filter(|_| !ledger.fence_lost) else { return Ok(()) };
    for restore in primary.staging.keys() {
        promise!(Settles, may_litter(&ledger.deeds[restore]), "the staging folder of {restore} is left, unannounced");
    }
    check_data(cluster, primary)
}

fn may_litter(deeds: &Deeds) -> bool {
    deeds.status().is_none_or(|status| {
        !status.phase.is_finished()
            || status.reason == Some(Reason::TargetReplaced)
            || status.warnings.iter().any(|warning| warning.contains("staged database may be left"))
    })
}

fn check_data(cluster: &Cluster, primary: &Disk) -> Kept {
    let ledger = &cluster.ledger;
    let Some(wanted) = primary.readable().filter(|database| database.lineage.is_some() && primary.boots()) else {
        return Ok(());
    };
    let standing = ledger.deeds.values().any(|deeds| deeds.data == Data::Restored && deeds.staged == wanted.lineage);
    let is_original = wanted.lineage.is_some_and(|lineage| lineage.0 == 0);
    promise!(Settles, standing || is_original, "the primary holds {:?}, which no restore left there", wanted.lineage);
    for claim in cluster.claims.values().filter(|claim| claim.deleted.is_none()) {
        let lineage = cluster.disks.get(&claim.uid).and_then(Disk::lineage);
        promise!(
            Fence,
            lineage.is_none() || lineage == wanted.lineage,
            "a scale-up would start {lineage:?}, on {}",
            claim.name
        );
    }
    // Members start in order, so one that cannot may keep the others down.
    let is_sound = |member| cluster.disk_of(member).is_some_and(Disk::boots) && !ledger.emptied.contains(member);
    if cluster.scenario.replicas == [0] || !cluster.members.iter().all(is_sound) {
        return Ok(());
    }
    for member in &cluster.members {
        let writes = cluster.disk_of(member).and_then(Disk::readable).map(|database| database.writes);
        promise!(Settles, cluster.is_serving(member), "{member} is not ready");
        promise!(Settles, writes == Some(wanted.writes), "{member} holds the writes {writes:?}, not {}", wanted.writes);
        let attribute = cluster.disk_of(member).and_then(Disk::readable).map(|database| database.attribute);
        promise!(
            Settles,
            attribute == Some(wanted.attribute),
            "{member} holds {attribute:?}, not {:?}",
            wanted.attribute
        );
    }
    let lost = ledger.contested & !wanted.attribute.values;
    let is_excused = ledger.was_rebuilt || ledger.lost_a_volume;
    promise!(NoLostWrite, lost == 0 || is_excused, "the writes {lost:b} to the restored attribute are lost");
    Ok(())
}
