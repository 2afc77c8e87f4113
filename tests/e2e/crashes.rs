//! The operator and its Jobs die, and others meddle, at the worst moments.

use std::{collections::BTreeSet, thread::sleep, time::Duration};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolumeClaim, Pod},
};
use kube::ResourceExt;

use crate::harness::*;

#[test]
fn an_operator_killed_in_every_phase_resumes_and_swaps_once() {
    let site = Setup::members(3).start();
    site.make_mistake();

    let restore = site.restore_until(Phase::Validating, "undo", json!({}));
    for next in [
        Phase::Staging,
        Phase::Quiescing,
        Phase::RestoringPrimary,
        Phase::Verifying,
        Phase::RebuildingReplicas,
        Phase::Resuming,
        Phase::Completed,
    ] {
        site.kill_operator();
        site.start_operator();
        restore.advance_to(next);
    }

    site.assert_restored();
    assert_eq!(site.kept_databases(0).len(), 1);
    // After a second swap, the kept database would be the restored one.
    site.restore("redo", json!({"source": {"previous": {}}})).completed();
    site.assert_whole(&[A, B]);
}

#[test]
fn a_standby_takes_over_from_a_leader_that_hangs() {
    let site = Setup::members(2).values(json!({"replicas": 2})).start();
    site.make_mistake();
    let restore = site.restore_until(Phase::RestoringPrimary, "undo", json!({}));

    let frozen = site.freeze_leader();
    restore.release().completed();

    assert_ne!(site.leader().name_any(), frozen);
    site.assert_restored();
}

#[test]
fn a_scale_up_after_the_swap_with_the_operator_down_starts_no_stale_member() {
    let site = Setup::members(3).start();
    site.make_mistake();
    site.add_person(2, C);
    let restore = site.restore_until(Phase::Verifying, "undo", json!({}));
    site.kill_operator();

    site.patch_spec(json!({"replicas": 3}));
    wait_until("the restored primary", || site.is_ready(0));
    for _ in 0..20 {
        assert!(site.pod(1).is_none() && site.pod(2).is_none(), "a stale member started");
        sleep(Duration::from_millis(500));
    }
    assert_eq!(site.people(0), [A]);

    site.start_operator();
    restore.release().completed();
    site.assert_restored();
}

#[test]
fn a_loop_that_keeps_scaling_up_is_named_and_brings_nothing_back() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let restore = site.restore("undo", json!({}));

    let mut said = BTreeSet::new();
    let status = wait_for("the restore to end", || {
        site.patch_spec(json!({"replicas": 2}));
        let status = restore.status();
        said.extend(status.warnings.iter().chain([&status.message]).cloned());
        status.phase.is_finished().then_some(status)
    });

    assert_mentions(&Vec::from_iter(said).join("\n"), &[FIELD_MANAGER]);
    if status.phase == Phase::Completed {
        site.assert_restored();
    } else {
        assert_eq!((status.reason, status.data), (Some(Reason::ScaleConflict), Data::Untouched));
        site.assert_not_restored();
    }
}

#[test]
fn each_job_is_retried_after_an_eviction_and_never_runs_twice_at_once() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let restore = site.restore("undo", json!({}));

    let mut evicted = BTreeSet::new();
    wait_until("the restore to end", || {
        let mut running = BTreeSet::new();
        for pod in site.all::<Pod>().list(&format!("{},job-name", keys::TASK)) {
            let (task, member) = (pod.labels()[keys::TASK].clone(), pod.labels()[keys::MEMBER].clone());
            let name = pod.name_any();
            let phase = pod.status.and_then(|status| status.phase).unwrap_or_default();
            if phase == "Running" {
                assert!(running.insert((task.clone(), member)), "two {task} pods run on one volume");
            }
            // A survey can be over before it is seen running.
            if (phase == "Running" || task == "survey") && evicted.insert(task) {
                site.all::<Pod>().delete(&name);
            }
        }
        restore.status().phase.is_finished()
    });

    restore.completed();
    assert_mentions(&Vec::from_iter(evicted).join(" "), &["stage", "survey", "swap", "seed"]);
    site.assert_restored();
}

#[test]
fn a_target_that_is_re_created_mid_restore_is_left_alone() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let sets = site.all::<StatefulSet>();
    let spec = sets.get("idm").spec;
    let claims = site.claim_uids();
    let restore = site.restore_until(Phase::Staging, "undo", json!({}));

    site.kill_operator();
    site.kubectl(&["delete", "statefulset/idm", "--cascade=orphan"]);
    sets.create(json!({"metadata": {"name": "idm"}, "spec": spec}));
    site.start_operator();

    let status = restore.release().failed(Reason::TargetReplaced);
    assert_eq!(status.data, Data::Untouched);
    let new = sets.get("idm");
    assert_eq!((new.metadata.generation, new.annotations().len()), (Some(1), 0));
    assert_eq!(site.claim_uids(), claims);
    site.assert_not_restored();
}

#[test]
fn a_claim_that_is_re_created_mid_restore_is_not_deleted() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let restore = site.restore_until(Phase::Verifying, "undo", json!({}));

    site.all::<PersistentVolumeClaim>().delete(&claim_of(1));
    wait_until("the claim to go", || site.claim_uid(1).is_none());
    let new = site.add_claim(json!({"name": claim_of(1)}));
    restore.release().completed();

    assert_eq!(site.claim_uid(1), new.uid());
    site.assert_restored();
}
