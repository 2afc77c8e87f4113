//! The promises, checked against the ledger and the disks: after every step, write, save and sleep.

use ::api::{
    Approval, ApprovalState, Data, KanidmRestore, KanidmRestoreStatus, Phase, Role, TargetKind, Timeout, VolumePolicy,
    protocol::Work,
};
use jiff::Timestamp;
use kanidm_restore_operator::plan::{
    Action, Event,
    world::{CLAIM_PROTECTION, Claim, Pod, Purpose},
};

use crate::{
    cluster::{
        Caller, Cluster, Refusal, claim_of,
        disk::{Disk, Lineage, RESTORED},
    },
    scenario::{Primary, Sharing},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    /// 1. Nothing stops until the backup has been restored, verified and booted.
    StagedFirst,
    /// 2. The outage is one restart of the primary.
    OneRestart,
    /// 3. The primary's database is wholly old or wholly new, and the old data is kept.
    WholeDatabase,
    /// 4. A stale secondary never meets the restored primary.
    Fence,
    /// 5. No member answers clients from an empty database.
    NeverEmpty,
    /// 6. Completed means that every member has pulled the restored data, and is ready.
    Completed,
    /// 7. Every wait has a deadline that survives a restart, and says what it waits for.
    Deadlines,
    /// 8. Only what was recorded is deleted, and never the primary's PVC.
    Deletions,
    /// 9. A restore completes if its dry run has passed. What it cannot finish, it refuses before any pod stops.
    DryRun,
    /// 10. A rebuild or a partial restore loses no write that a member has acknowledged, and a restore keeps those that it rewinds.
    NoLostWrite,
    /// 11. A backup that is Ready has its file. It starts no Job while a restore has the target, and it ends.
    Backups,
    /// One restore at a time changes the target, and a dry run never does.
    Hold,
    /// `status.data` is true, or says Unknown.
    TrueStatus,
    /// Each command stands alone on its line, or ends an event's only one, and a dry run never speaks of rolling back.
    Wording,
    /// Once faults stop it ends, as it should, and leaves nothing behind.
    Settles,
}

#[derive(Clone, Debug)]
pub struct Broken {
    pub promise: Promise,
    pub how: String,
}

pub type Kept = Result<(), Broken>;

macro_rules! promise {
    ($promise:ident, $holds:expr, $($how:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::promises::Broken { promise: $crate::promises::Promise::$promise, how: format!($($how)+) });
        }
    };
}
pub(crate) use promise;

fn record(cluster: &mut Cluster, kept: Kept) {
    if let Err(Broken { promise, how }) = kept {
        cluster.ledger.breaks(promise, how);
    }
}

/// What must hold at every instant.
pub fn check_state(cluster: &Cluster) -> Kept {
    let ledger = &cluster.ledger;
    ledger.broken.clone().map_or(Ok(()), Err)?;
    let primary = cluster.disk_of(&cluster.primary).and_then(Disk::lineage);
    for server in cluster.servers().filter(|_| !ledger.fence_lost) {
        let (member, lineage) = (&server.member, server.database.lineage);
        let agrees = lineage.zip(primary).is_none_or(|(ours, theirs)| ours == theirs);
        promise!(Fence, agrees, "{member} runs on {lineage:?}, and the primary has {primary:?}");
        // A member that a scale-up adds starts empty with or without a restore.
        let is_excused = ledger.emptied.contains(member) || !cluster.members.contains(member);
        promise!(NeverEmpty, !server.ready || lineage.is_some() || is_excused, "{member} is ready, and empty");
    }
    for (uid, restore) in cluster.restores.iter() {
        let (said, done) =
            (restore.status.as_ref().map_or(Data::Untouched, |status| status.data), ledger.deeds[uid].data);
        promise!(
            TrueStatus,
            said == done || said == Data::Unknown,
            "{} says {said}; the disk, {done}",
            restore.id().name
        );
    }
    Ok(())
}

/// Judges a write by the cluster that it met, if it is carried out.
pub fn watching<T>(
    cluster: &mut Cluster,
    caller: &Caller,
    action: &Action,
    write: impl FnOnce(&mut Cluster) -> Result<T, Refusal>,
) -> Result<T, Refusal> {
    let kept = check_write(cluster, caller.restore, action);
    let restarts = restarts_primary(cluster, action);
    let answer = write(cluster)?;
    record(cluster, kept);
    let deeds = cluster.ledger.of(&caller.restore.id().uid);
    deeds.restarts += u32::from(restarts);
    deeds.handed_back |= matches!(action, Action::DropHold { completed: Some(_), .. });
    Ok(answer)
}

fn restarts_primary(cluster: &Cluster, action: &Action) -> bool {
    let mut running =
        cluster.pods_of(&cluster.primary).filter(|pod| pod.termination.is_none() && pod.running_since().is_some());
    match action {
        Action::DeletePod { name, .. } => running.any(|pod| pod.name == *name),
        Action::Scale { replicas: 0, down: true, .. } => {
            cluster.is_deployment() && cluster.target.groups[0].replicas > 0 && running.next().is_some()
        }
        _ => false,
    }
}

fn check_write(cluster: &Cluster, restore: &KanidmRestore, action: &Action) -> Kept {
    let Some(status) = &restore.status else { return Ok(()) };
    let is_own = matches!(
        action,
        Action::AddFinalizer
            | Action::RemoveFinalizer
            | Action::Try(_)
            | Action::CreateJob(_)
            | Action::DeleteJob { .. }
    );
    promise!(Hold, is_own || !restore.spec.dry_run, "a dry run would {action}");
    let stops_secondary = matches!(action, Action::DeletePod { name, .. } if cluster.members[1..].contains(name));
    let rebuilds = stops_secondary
        || matches!(action, Action::Scale { .. } | Action::DeleteClaim { .. } | Action::CreatePlaceholder(_));
    promise!(
        OneRestart,
        !rebuilds || status.checkpoint.replication.is_none(),
        "a change that replicates would {action}"
    );
    match action {
        Action::WriteHold { .. } | Action::DropHold { .. } | Action::Scale { .. } | Action::ReleaseRollouts { .. } => {
            check_hold(cluster, restore, status)?
        }
        Action::DeletePod { name, .. } => {
            cluster.pods.get(name).map_or(Ok(()), |pod| check_pod(cluster, restore, status, pod))?
        }
        Action::DeleteClaim { name, .. } => {
            cluster.claims.get(name).map_or(Ok(()), |claim| check_claim(cluster, restore, status, claim))?;
        }
        Action::CreateJob(order) if matches!(order.work, Work::Seed(_) | Work::Clear(_)) && !restore.spec.swaps() => {
            let claim = order.claim.as_ref().and_then(|claim| cluster.claims.get(claim));
            claim.map_or(Ok(()), |claim| check_writes(cluster, restore, status, claim))?;
        }
        Action::SetFinalizers { claim, keep, .. } => {
            let Some(claim) = cluster.claims.get(claim) else { return Ok(()) };
            let in_use = cluster.pods.values().any(|pod| pod.node.is_some() && pod.claims.contains(&claim.name));
            let may_go = |name: &String| {
                restore.spec.cleanup.remove_finalizers.contains(name) && !(in_use && name == CLAIM_PROTECTION)
            };
            let allowed = claim.finalizers.iter().all(|name| keep.contains(name) || may_go(name));
            promise!(Deletions, allowed && is_recorded(status, claim) && claim.deleted.is_some(), "it would {action}");
        }
        _ => {}
    }
    if restarts_primary(cluster, action) {
        check_restart(cluster, restore, status)?;
    }
    match action {
        // That is how the target was found.
        Action::Scale { replicas: 0, .. } if cluster.scenario.replicas == [0] => Ok(()),
        Action::Scale { group, replicas, down: true, .. } => {
            let keeps_primary_down = *replicas == 0 && *group == cluster.target.groups[0].name;
            check_stop(cluster, restore, status, keeps_primary_down && !cluster.is_deployment())
        }
        Action::DropHold { completed: Some(_), .. } => check_completion(cluster, restore, status),
        _ => Ok(()),
    }
}

fn check_hold(cluster: &Cluster, restore: &KanidmRestore, status: &KanidmRestoreStatus) -> Kept {
    let recorded = status.checkpoint.target.as_ref().map(|target| &target.uid);
    promise!(Hold, recorded == Some(&cluster.target.uid), "it changed a target that it never recorded");
    let other = cluster.target.holding.hold().filter(|hold| hold.restore.uid != restore.id().uid);
    let rival = other.and_then(|hold| cluster.restores.get(&hold.restore.uid)?.status.as_ref());
    promise!(
        Hold,
        rival.is_none_or(|rival| rival.phase.is_finished()),
        "it changed a target that a running restore holds"
    );
    Ok(())
}

fn stops_first(status: &KanidmRestoreStatus) -> bool {
    status.checkpoint.exclusive && !status.checkpoint.can_pull
}

fn check_stop(
    cluster: &Cluster,
    restore: &KanidmRestore,
    status: &KanidmRestoreStatus,
    keeps_primary_down: bool,
) -> Kept {
    let deeds = &cluster.ledger.deeds[&restore.id().uid];
    let is_approved = restore.spec.approval == Approval::Automatic || restore.spec.approved;
    promise!(StagedFirst, is_approved, "it stops members without approval");
    if stops_first(status) {
        let says_so = status.warnings.iter().any(|warning| warning.contains("stop the primary first"));
        let is_forced = matches!(cluster.scenario.sharing, Sharing::ReadWriteOncePod | Sharing::Selinux);
        promise!(StagedFirst, is_forced, "it stops members before Staging, though their volumes can be shared");
        promise!(StagedFirst, says_so, "it stops members before Staging, and does not say so");
        return Ok(());
    }
    promise!(StagedFirst, deeds.staged.is_some() || !restore.spec.swaps(), "it stops members with nothing staged");
    promise!(
        OneRestart,
        !keeps_primary_down || deeds.missed_lock,
        "it keeps the primary down, though its lock was seen"
    );
    Ok(())
}

fn check_pod(cluster: &Cluster, restore: &KanidmRestore, status: &KanidmRestoreStatus, pod: &Pod) -> Kept {
    let name = &pod.name;
    match (&pod.purpose, &pod.owner) {
        (Purpose::Placeholder | Purpose::Job(..), _) => {}
        (Purpose::Other, None) => {
            let mut claims = pod.claims.iter().filter_map(|claim| cluster.claims.get(claim));
            let pins = claims.any(|claim| claim.deleted.is_some() && is_recorded(status, claim));
            let allowed = restore.spec.cleanup.release_finished_pods && pod.is_finished() && pins;
            promise!(Deletions, allowed, "it deleted pod {name}, which is someone else's");
        }
        (Purpose::Other, Some(owner)) => {
            let is_recorded = status.checkpoint.terms.groups.iter().any(|group| group.uid == owner.uid);
            let is_hastened = pod.deployment.is_some() && pod.termination.is_some();
            promise!(
                Deletions,
                is_recorded || is_hastened,
                "it deleted pod {name}, of a StatefulSet that it never recorded"
            );
            if !is_hastened {
                check_stop(cluster, restore, status, false)?;
            }
        }
    }
    Ok(())
}

fn check_restart(cluster: &Cluster, restore: &KanidmRestore, status: &KanidmRestoreStatus) -> Kept {
    let (ledger, is_exclusive) = (&cluster.ledger, stops_first(status));
    let deeds = &ledger.deeds[&restore.id().uid];
    let needed = u32::from(restore.spec.swaps() || is_exclusive)
        + u32::from(status.phase == Phase::RollingBack)
        + status.checkpoint.replication.as_ref().map_or(0, |it| it.round);
    // A primary that must stay down is stopped again whenever a scale-up brings it back.
    let was_raised = (deeds.missed_lock || is_exclusive || cluster.is_deployment()) && !ledger.raised_to.is_empty();
    let allowed = was_raised || deeds.restarts < needed + ledger.spoiled_restarts;
    promise!(OneRestart, allowed, "it stopped the primary {} times", deeds.restarts + 1);
    Ok(())
}

fn is_recorded(status: &KanidmRestoreStatus, claim: &Claim) -> bool {
    status.members.iter().any(|member| member.role != Role::Primary && member.claim_uid.as_ref() == Some(&claim.uid))
}

fn check_claim(cluster: &Cluster, restore: &KanidmRestore, status: &KanidmRestoreStatus, claim: &Claim) -> Kept {
    let name = &claim.name;
    promise!(Deletions, *name != claim_of(&cluster.primary), "it deleted the primary's PVC");
    promise!(Deletions, is_recorded(status, claim), "it deleted PVC {name} ({}), which it never recorded", claim.uid);
    let is_kept = match restore.spec.cleanup.volumes {
        VolumePolicy::Delete => true,
        VolumePolicy::Retain => cluster.storage.volume_of(claim).is_none_or(|volume| volume.retained),
        VolumePolicy::Reuse => false,
    };
    promise!(Deletions, is_kept, "it deleted PVC {name}, against cleanup.volumes");
    let is_original = cluster.members.iter().any(|member| claim_of(member) == *name);
    let (ledger, lineage) = (&cluster.ledger, cluster.disks.get(&claim.uid).and_then(Disk::lineage));
    let was_lost_at_first = cluster.scenario.primary != Primary::Healthy && lineage == Some(Lineage(0));
    let was_lost_since = ledger.deeds[&restore.id().uid].found_primary_lost && lineage.is_some();
    let is_only_copy = is_original && (was_lost_at_first || was_lost_since) && !ledger.fence_lost;
    promise!(WholeDatabase, !is_only_copy, "it deleted PVC {name}, though the primary's copy of its data was lost");
    check_writes(cluster, restore, status, claim)
}

/// The database on `claim` is about to go. A takeover of stale members finishes what its user asked for before.
fn check_writes(cluster: &Cluster, restore: &KanidmRestore, status: &KanidmRestoreStatus, claim: &Claim) -> Kept {
    let says_so = status.warnings.iter().any(|warning| warning.contains("could not be compared"));
    if says_so || status.checkpoint.found_stale || cluster.ledger.fence_lost {
        return Ok(());
    }
    let ours = cluster.disks.get(&claim.uid).and_then(Disk::readable);
    let theirs = cluster
        .disk_of(&cluster.primary)
        .and_then(|disk| if restore.spec.swaps() { disk.undo_of(&restore.id().uid) } else { disk.readable() });
    let Some((ours, theirs)) = ours.zip(theirs) else {
        return Ok(());
    };
    let merged = cluster.disk_of(&cluster.primary).and_then(Disk::readable).filter(|_| restore.spec.only.is_some());
    let lost = if ours.lineage == theirs.lineage { ours.writes & !merged.unwrap_or(theirs).writes } else { 0 };
    promise!(NoLostWrite, lost == 0, "it destroys the writes {lost:b}, which only {} has", claim.name);
    Ok(())
}

fn check_completion(cluster: &Cluster, restore: &KanidmRestore, status: &KanidmRestoreStatus) -> Kept {
    let (ledger, deeds) = (&cluster.ledger, &cluster.ledger.deeds[&restore.id().uid]);
    let primary = cluster.disk_of(&cluster.primary).and_then(Disk::lineage);
    let wanted = if restore.spec.swaps() { deeds.staged } else { primary };
    let recorded = status.members.iter().filter(|member| member.role == Role::Secondary).map(|member| &member.name);
    for member in cluster.members.iter().chain(recorded) {
        let replicates = status.checkpoint.replication.is_some();
        promise!(
            Completed,
            *member == cluster.primary || deeds.seeded.contains(member) || replicates,
            "{member} never pulled"
        );
        if ledger.emptied.contains(member) || ledger.emptied.contains(&cluster.primary) {
            continue;
        }
        let disk = cluster.disk_of(member).filter(|disk| disk.lineage() == wanted && disk.has_served);
        promise!(Completed, disk.is_some(), "{member} has not served {wanted:?}: {:?}", cluster.disk_of(member));
        let has_it = disk.and_then(Disk::readable).is_some_and(|database| database.attribute.values & RESTORED != 0);
        promise!(Completed, has_it || !replicates, "{member} lacks the change");
        let is_pinned = disk.and_then(Disk::readable).is_some_and(|database| cluster.is_pinned(member, database.key));
        promise!(Completed, is_pinned || cluster.members.len() == 1, "the peers of {member} do not pin its identity");
        let may_be_down = ledger.knocked_down.contains(member) || cluster.scenario.replicas == [0];
        promise!(Completed, cluster.is_serving(member) || may_be_down, "{member} is not ready");
    }
    let changed_admin = cluster.target.kind == TargetKind::Kanidm && restore.spec.swaps();
    promise!(Completed, !changed_admin || deeds.deleted_admin_secret, "Kaniop's admin Secret is of the old data");
    Ok(())
}

pub fn check_save(cluster: &mut Cluster, before: &KanidmRestore, after: &KanidmRestore) {
    let kept = (|| {
        let (Some(was), Some(is)) = (&before.status, &after.status) else { return Ok(()) };
        let moved = was.phase_timestamps.iter().find(|(phase, began)| is.phase_timestamps.get(phase) != Some(began));
        promise!(Deadlines, moved.is_none(), "the deadline of {moved:?} was moved");
        let cleaned = was.checkpoint.cleaned_at.filter(|_| !is.phase.is_finished());
        promise!(
            Deadlines,
            cleaned.is_none() || cleaned == is.checkpoint.cleaned_at,
            "the deadline of seeding was moved"
        );
        promise!(TrueStatus, !was.phase.is_finished(), "a finished restore's status was written again");
        let handed_back = after.spec.dry_run || cluster.ledger.deeds[&after.id().uid].handed_back;
        promise!(Completed, is.phase != Phase::Completed || handed_back, "it never handed the target back");
        promise!(Deadlines, is.deadline.is_none() == is.phase.is_finished(), "{} shows {:?}", is.phase, is.deadline);
        let blockers = is.blockers.iter().map(|blocker| &blocker.message);
        check_wording(after, &format!("{} {:?}", is.phase, is.reason))?;
        blockers.chain(&is.warnings).chain([&is.message]).try_for_each(|text| check_wording(after, text))
    })();
    record(cluster, kept);
}

pub fn check_event(cluster: &mut Cluster, restore: &KanidmRestore, event: &Event) {
    let kept = (|| {
        promise!(Wording, !event.note.contains('\n'), "an event has several lines: {}", event.note);
        check_wording(restore, &format!("{}\n{}", event.reason, event.note.replacen(" kubectl ", "\nkubectl ", 1)))
    })();
    record(cluster, kept);
}

fn check_wording(restore: &KanidmRestore, text: &str) -> Kept {
    let rolls_back = text.contains("RollingBack") || text.contains("olling back");
    promise!(Wording, !(restore.spec.dry_run && rolls_back), "a dry run says: {text}");
    let has_ended = restore.status.as_ref().is_some_and(|status| status.phase.is_finished());
    for command in text.lines().filter(|line| line.contains("kubectl ")) {
        let stands_alone = command.starts_with("kubectl -n auth ") && !command.ends_with(['.', ')']);
        let names_what_is_gone = (restore.spec.dry_run && command.contains(" kdr/"))
            || (has_ended && (command.contains(" kdr/") || command.contains("describe job/")));
        promise!(Wording, stands_alone && !names_what_is_gone, "this cannot be pasted: {command}");
    }
    Ok(())
}

pub fn check_sleep(cluster: &mut Cluster, restore: &KanidmRestore, until: Timestamp) {
    let status = restore.status.as_ref().unwrap();
    let end = |began: Timestamp, timeout| began + restore.spec.timeouts.get(timeout);
    let Some(&began) = status.phase_timestamps.get(&status.phase) else {
        return cluster.ledger.breaks(Promise::Deadlines, format!("{} waits with no saved start", status.phase));
    };
    let deadline = match status.phase {
        Phase::Pending | Phase::Validating | Phase::Staging => {
            match (status.checkpoint.failed_at, status.checkpoint.approval) {
                (Some(at), _) => end(at, Timeout::RollingBack),
                (None, ApprovalState::NotAsked) => end(began, Timeout::Staging),
                (None, ApprovalState::Asked(since)) => end(since, Timeout::Approval),
                (None, ApprovalState::Given(at)) => end(at.max(began), Timeout::Staging),
            }
        }
        Phase::Quiescing => end(began, Timeout::Quiescing),
        Phase::RestoringPrimary => end(began, Timeout::RestoringPrimary),
        Phase::Verifying => end(began, Timeout::Verifying),
        Phase::RebuildingReplicas => {
            status.checkpoint.cleaned_at.map_or(end(began, Timeout::ReplicaCleanup), |at| end(at, Timeout::ReplicaSync))
        }
        Phase::Replicating => end(began, Timeout::ReplicaSync),
        Phase::Resuming => end(began, Timeout::Resuming),
        Phase::RollingBack => end(began, Timeout::RollingBack),
        Phase::Completed | Phase::Failed => began,
    };
    let kept = (|| {
        let in_time = cluster.clock.timestamp() < until && until <= deadline;
        promise!(Deadlines, in_time, "{} sleeps until {until}, and its deadline is {deadline}", status.phase);
        let shown = status.deadline.filter(|shown| until.as_second() <= shown.as_second());
        promise!(Deadlines, shown.is_some(), "it sleeps until {until}, and shows the deadline {:?}", status.deadline);
        promise!(Deadlines, status.reason.is_some() && !status.message.is_empty(), "it waits without saying for what");
        Ok(())
    })();
    record(cluster, kept);
}
