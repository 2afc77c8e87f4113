//! What a restore refuses or waits out, in worlds that the simulated cluster does not make by itself.

use std::sync::Arc;

use ::api::{Data, Failure, Phase, PodPhase, Reason, TargetRef, VolumePolicy, keys, protocol::TaskKind};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::StatefulSet;
use kanidm_restore_operator::{
    plan::{
        Action, Step,
        world::{Claim, ContainerState, Pod},
    },
    target::{Target, Workload},
};
use serde_json::json;

use crate::{
    moment::Moment,
    scenario::{Request, Scenario, TWO},
};

const DRY_RUN: Scenario = Scenario { request: Request::DryRun, ..TWO };

fn validating(scenario: Scenario) -> Moment {
    Moment::before(scenario, |step| matches!(step, Step::Save(status) if status.phase == Phase::Validating))
}

fn edit_workload(moment: &mut Moment, edit: impl FnOnce(&mut Workload)) {
    edit(Arc::make_mut(moment.world.target.as_mut().unwrap().groups[0].workload.as_mut().unwrap()));
}

#[track_caller]
fn refusal(moment: Moment) -> Failure {
    let status = moment.saved();
    assert!(!status.phase_timestamps.contains_key(&Phase::Quiescing), "members were stopped");
    assert!(status.checkpoint.failure.is_some() || status.phase == Phase::Failed, "it goes on: {}", status.message);
    Failure::new(status.reason.unwrap(), status.message)
}

#[test]
fn a_template_that_changes_during_staging_fails_the_restore_with_nothing_stopped() {
    let mut moment = Moment::before(TWO, |step| matches!(step, Step::Save(status) if status.phase == Phase::Quiescing));
    edit_workload(&mut moment, |workload| workload.digest = "another".to_owned());
    assert_eq!(refusal(moment).reason, Reason::TargetChanged);
}

#[test]
fn another_pvc_of_a_member_that_is_going_or_gone_is_refused() {
    for (going, named) in [(Some("logs-idm-0"), "logs-idm-0"), (Some("logs-idm-1"), "logs-idm-1"), (None, "logs-idm-1")]
    {
        let mut moment = validating(DRY_RUN);
        edit_workload(&mut moment, |workload| workload.claim_templates.push("logs".to_owned()));
        for name in ["logs-idm-0", "logs-idm-1"].into_iter().take(if going.is_some() { 2 } else { 1 }) {
            let deleted = (going == Some(name)).then_some(moment.now);
            moment.world.claims.insert(name.into(), Claim { name: name.into(), deleted, ..Claim::default() });
        }
        let failure = moment.saved().checkpoint.problems.0.remove(0).failure;
        assert!(failure.reason == Reason::NoPersistentVolume && failure.message.contains(named), "{failure:?}");
    }
}

#[test]
fn a_list_of_completed_restores_that_cannot_be_read_is_refused() {
    let set: StatefulSet =
        serde_json::from_value(json!({"metadata": {"name": "idm", "annotations": {keys::COMPLETED: "[{"}}})).unwrap();
    let mut moment = validating(TWO);
    moment.world.target = Some(Target::from_stateful_set(&set, &TargetRef::default()));
    assert!(refusal(moment).message.contains(keys::COMPLETED));
}

#[test]
fn a_kanidm_whose_spec_cannot_be_read_is_refused() {
    let kanidm = json!({"metadata": {"name": "idm"}, "spec": {"externalReplicationNodes": {"a": "b"}}});
    let mut target = Target::from_kanidm(&serde_json::from_value(kanidm).unwrap(), [].iter(), &TargetRef::default());
    let mut moment = validating(TWO);
    target.groups = moment.world.target.take().unwrap().groups;
    moment.world.target = Some(target);
    assert_eq!(refusal(moment).reason, Reason::UnsupportedTarget);
}

#[test]
fn a_pvc_whose_volume_is_to_be_retained_stays_while_that_volume_cannot_be_seen() {
    let scenario = Scenario { volumes: VolumePolicy::Retain, storage_rights: true, ..TWO };
    let mut moment =
        Moment::before(scenario, |step| matches!(step, Step::Act { action: Action::RetainVolume { .. }, .. }));
    moment.world.storage.as_mut().unwrap().volumes.clear();
    assert!(moment.after(0).message.contains("kanidm-data-idm-1"), "{}", moment.after(0).message);
}

#[test]
fn only_crashes_of_the_server_fail_the_boot() {
    let phase_after = |crashing: &str, sound: &str| {
        let mut moment = Moment::when(TWO, |status, world| {
            let is_starting = world.pods.get(&"idm-0".into()).is_some_and(|pod| pod.running_since().is_some());
            status.phase == Phase::Verifying && is_starting
        });
        let primary = moment.world.pods.get_mut(&"idm-0".into()).unwrap();
        (primary.restarts, primary.created) = (3, moment.now);
        primary.container_restarts = [(crashing.to_owned(), 3), (sound.to_owned(), 0)].into();
        moment.after(0).phase
    };
    assert_eq!(phase_after("exporter", "kanidm"), Phase::Verifying);
    assert_eq!(phase_after("kanidm", "exporter"), Phase::RollingBack);
}

/// A swap that takes longer than the pod's start turns the first server away, and the kubelet starts another.
#[test]
fn a_server_that_the_kubelet_restarted_after_the_swap_is_left_to_boot() {
    let is_restarted = |container: fn(Timestamp) -> ContainerState| {
        let mut moment = Moment::when(TWO, |status, world| {
            let is_starting = world.pods.get(&"idm-0".into()).is_some_and(|pod| pod.running_since().is_some());
            status.phase == Phase::Verifying && is_starting
        });
        let primary = moment.world.pods.get_mut(&"idm-0".into()).unwrap();
        (primary.restarts, primary.created, primary.container) = (1, Timestamp::UNIX_EPOCH, container(moment.now));
        moment.now += SignedDuration::from_secs(20);
        while let Step::Save(status) = moment.step() {
            moment.restore.status = Some(*status);
        }
        matches!(moment.step(), Step::Act { .. })
    };
    assert!(!is_restarted(|since| ContainerState::Running { since }));
    assert!(is_restarted(|_| ContainerState::Running { since: Timestamp::UNIX_EPOCH }));
    assert!(is_restarted(|_| ContainerState::Waiting));
}

#[test]
fn a_primary_that_has_lost_its_node_since_staging_is_not_stopped() {
    let asks = |pod: &Pod| {
        pod.phase == PodPhase::Pending && pod.assignment().is_some_and(|job| job.task == TaskKind::Schedule)
    };
    let mut moment = Moment::first(TWO, |moment| {
        let is_in_phase = moment.restore.status.as_ref().is_some_and(|status| status.phase == Phase::RestoringPrimary);
        is_in_phase && moment.world.pods.values().any(asks)
    });
    let pod = moment.world.pods.values_mut().find(|pod| asks(pod)).unwrap();
    (pod.node, pod.trouble, pod.created) = (None, Some("Unschedulable: 0/1 nodes".to_owned()), Timestamp::UNIX_EPOCH);

    let status = moment.saved();
    assert_eq!((status.reason, status.data), (Some(Reason::MemberUnschedulable), Data::Untouched));
}

#[test]
fn a_rebuild_from_a_primary_that_keeps_crashing_is_refused() {
    let rebuild = Scenario { request: Request::Primary, ..TWO };
    let mut moment =
        Moment::before(rebuild, |step| matches!(step, Step::Save(status) if status.checkpoint.supplier.is_some()));
    let primary = moment.world.pods.get_mut(&"idm-0".into()).unwrap();
    (primary.ready, primary.restarts, primary.trouble) = (false, 4, Some("exited with code 1".to_owned()));
    assert_eq!(refusal(moment).reason, Reason::PrimaryUnusable);
}
