//! Claims that will not go, and what the restore says about them.

use std::{thread::sleep, time::Duration};

use api::{KanidmRestoreStatus, PodPhase};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{PersistentVolumeClaim, Pod},
};
use kube::ResourceExt;

use crate::harness::*;

const FINALIZER: &str = "backup.example.com/hold";

fn blocked_claims(status: &KanidmRestoreStatus) -> Vec<&str> {
    status.blockers.iter().map(|blocker| blocker.claim.as_str()).collect()
}

/// Waits for a `ReplicaCleanupBlocked` event whose note `holds`.
fn await_blocked_event(restore: &Restore, holds: impl Fn(&str) -> bool) {
    let event = wait_for("the Warning event", || {
        let mut events = restore.warnings().into_iter();
        events.find(|event| {
            event.reason.as_deref() == Some("ReplicaCleanupBlocked") && event.message.as_deref().is_some_and(&holds)
        })
    });
    assert_eq!(event.action.as_deref(), Some("RebuildReplicas"));
}

#[test]
fn finished_pods_and_a_foreign_finalizer_are_named_and_the_restore_goes_on_once_they_leave() {
    let site = Setup::members(3).start();
    site.make_mistake();
    let succeeded = site.finished_job("report", 1, 0);
    let failed = site.finished_job("export", 1, 1);
    site.all::<Pod>().create(json!({"metadata": {"name": "stray"}, "spec": site.holder_spec(1, "true")}));
    site.kubectl(&["wait", "pod/stray", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=5m"]);
    site.set_finalizers(2, &[FINALIZER]);
    let old_claims = site.claim_uids();

    let restore = site.restore_until(Phase::Staging, "undo", json!({}));
    assert_mentions(&restore.status().warnings.join("\n"), &[&claim_of(1), &succeeded]);
    let status = restore.release().until("both claims to be blocked", |status| {
        status.reason == Some(Reason::ReplicaCleanupBlocked) && status.blockers.len() == 2
    });

    assert_eq!(blocked_claims(&status), [claim_of(1), claim_of(2)]);
    let mut holders: Vec<_> = status.blockers.iter().flat_map(|blocker| &blocker.pods).collect();
    holders.sort_by_key(|holder| &holder.name);
    let holders: Vec<_> = holders.iter().map(|pod| (pod.name.as_str(), pod.phase, pod.owner.as_deref())).collect();
    assert_eq!(
        holders,
        [
            (failed.as_str(), PodPhase::Failed, Some("Job/export")),
            (succeeded.as_str(), PodPhase::Succeeded, Some("Job/report")),
            ("stray", PodPhase::Succeeded, None),
        ]
    );
    assert_eq!(status.blockers[1].finalizers, [FINALIZER]);
    await_blocked_event(&restore, |note| note.contains(FINALIZER));
    await_blocked_event(&restore, |note| note.contains(&succeeded));
    let described = restore.describe();
    let (body, events) = described.split_once("\nEvents:").expect("an Events section");
    let (_, conditions) = body.split_once("Conditions:").expect("a Conditions section");
    let (conditions, _) = conditions.split_once("\n  Data:").expect("the next field");
    let (first, second) = (claim_of(1), claim_of(2));
    for section in [conditions, events] {
        let parts =
            ["ReplicaCleanupBlocked", &first, &succeeded, "Succeeded", "Job/report", &second, FINALIZER, "kubectl"];
        assert_mentions(section, &parts);
    }
    assert_eq!(site.people(0), [A], "the primary serves meanwhile");

    site.all::<Job>().delete("report");
    site.all::<Job>().delete("export");
    await_blocked_event(&restore, |note| note.contains("stray") && !note.contains("Job/"));
    site.all::<Pod>().delete("stray");
    restore.until("one claim to be left", |status| blocked_claims(status) == [claim_of(2)]);
    assert_eq!(site.claim_uid(2), old_claims[2]);
    assert!(site.pod(2).is_none(), "a member started on its old claim");
    site.set_finalizers(2, &[]);

    let status = restore.completed();
    assert_eq!(status.blockers, []);
    site.assert_restored();
}

#[test]
fn a_claim_that_stays_stuck_fails_the_restore_on_time_across_a_restart_and_a_rebuild_finishes_it() {
    let limit = SignedDuration::from_secs(40);
    let site = Setup::members(2).start();
    site.make_mistake();
    site.set_finalizers(1, &[FINALIZER]);
    let old_claim = site.claim_uid(1);
    let restore = site.restore("undo", json!({"timeouts": {"replicaCleanup": "40s"}}));
    let began = restore.reports(Reason::ReplicaCleanupBlocked).phase_timestamps[&Phase::RebuildingReplicas];

    site.kill_operator();
    // Scaling up while the claim is terminating must start no member on it.
    site.patch_spec(json!({"replicas": 2}));
    sleep(Duration::from_secs(20));
    assert!(site.pod(1).is_none(), "a member started on its old claim");
    let restarted = Timestamp::now();
    site.start_operator();

    let status = restore.failed(Reason::ReplicaCleanupTimedOut);
    let ended = status.phase_timestamps[&Phase::Failed];
    assert_eq!(status.phase_timestamps[&Phase::RebuildingReplicas], began);
    assert!(began + limit <= ended, "it gave up early, at {ended}");
    assert!(ended < restarted + limit, "the restart gave it a new deadline");
    assert_eq!(status.data, Data::Restored);
    assert_mentions(&status.message, &[&claim_of(1), FINALIZER]);
    let claim = site.all::<PersistentVolumeClaim>().get(&claim_of(1));
    assert_eq!((claim.uid(), claim.finalizers()), (old_claim, &[FINALIZER.to_owned()][..]));

    // Deleting the failed restore leaves the fence, and the next restore takes over its hold.
    restore.delete();
    assert_eq!(site.people(0), [A]);
    assert!(site.pod(1).is_none(), "the fence is gone");
    site.set_finalizers(1, &[]);
    let logins = site.keep_logging_in();
    site.restore("finish", json!({"source": {"primary": {}}})).completed();
    logins.assert_outages(0);
    site.assert_restored();
}
