//! What a waiting restore says, in worlds that the simulated cluster does not make by itself.

use ::api::{Changes, Phase, Reason, Sample};
use jiff::SignedDuration;
use kanidm_restore_operator::plan::{
    Step,
    world::{Attachment, ContainerState, Owner, Pod, Termination},
};

use crate::{
    cluster::{HOLDER, claim_of},
    moment::Moment,
    scenario::{Obstacle, Remedy, Scenario, TWO},
};

#[test]
fn a_node_is_called_lost_only_after_the_grace_period_of_the_template() {
    let moment = Moment::when(TWO, |status, _| status.reason == Some(Reason::StoppingMembers));
    assert_eq!(moment.world.pods[&"idm-1".into()].termination.unwrap().grace_seconds, 1);

    assert!(!moment.after(29).message.contains("lost"), "{}", moment.after(29).message);
    assert!(moment.after(60).message.ends_with("run:\nkubectl -n auth delete pod idm-1 --force"));
}

#[test]
fn a_volume_that_a_stopping_pod_has_attached_does_not_call_its_node_lost() {
    let is_starting = |pod: &Pod| pod.claims.contains(&claim_of(&"idm-0".into())) && pod.assignment().is_some();
    let mut moment = Moment::when(Scenario { storage_rights: true, replicas: &[1], ..TWO }, |_, world| {
        world
            .pods
            .values()
            .any(|pod| is_starting(pod) && pod.node.is_some() && pod.container == ContainerState::Waiting)
    });
    let claim = moment.world.claims[&claim_of(&"idm-0".into())].clone();
    let attachment = Attachment { name: "csi-1".into(), volume: claim.volume.unwrap(), node: "other".into() };
    moment.world.storage.as_mut().unwrap().attachments.push(attachment);
    let termination = Some(Termination { due: moment.now + SignedDuration::from_secs(30), grace_seconds: 30 });
    let stopping =
        Pod { name: "old".into(), node: Some("other".into()), claims: vec![claim.name], termination, ..Pod::default() };
    moment.world.pods.insert(stopping.name.clone(), stopping);

    let (within, past) = (moment.after(20), moment.after(60));
    assert_eq!([within.reason, past.reason], [Some(Reason::VolumeAttachedElsewhere); 2]);
    assert!(within.message.contains("Pod old") && !within.message.contains("out-of-service"), "{}", within.message);
    assert!(past.message.contains("out-of-service"), "{}", past.message);
}

#[test]
fn the_name_of_an_owner_stays_one_word_of_a_command() {
    let scenario = Scenario { obstacle: Some((Obstacle::RunningPod, Remedy::Never)), ..TWO };
    let mut moment = Moment::when(scenario, |status, _| !status.blockers.is_empty());
    let owner = Owner { kind: "Job".into(), name: "a'; reboot\nkubectl b".into(), uid: "1".into() };
    moment.world.pods.get_mut(&HOLDER.into()).unwrap().owner = Some(owner);

    let message = moment.after(0).blockers.remove(0).message;
    let commands: Vec<_> = message.lines().filter(|line| line.starts_with("kubectl")).map(shlex::split).collect();
    let words = ["kubectl", "-n", "auth", "delete", "job/a'; reboot kubectl b"];
    assert_eq!(commands, [Some(words.map(String::from).to_vec())]);
}

#[test]
fn a_diff_that_nobody_has_deleted_is_removed_with_its_names() {
    let mut moment = Moment::when(TWO, |status, _| status.phase == Phase::Staging);
    (moment.restore.metadata.finalizers, moment.world.jobs, moment.world.pods) = Default::default();
    let status = moment.restore.status.as_mut().unwrap();
    status.phase = Phase::Completed;
    status.phase_timestamps.insert(Phase::Completed, moment.now);
    let dropped_references = Sample { count: 1, names: vec!["a in member of b".into()] };
    (status.diff, status.changes) = (Some("H4sI".into()), Some(Changes { dropped_references, ..Changes::default() }));
    assert!(matches!(moment.step(), Step::Sleep(_)));

    let status = moment.after(31);
    assert_eq!(
        (&status.diff, &status.changes.as_ref().unwrap().dropped_references),
        (&None, &Sample { count: 1, names: vec![] })
    );
    moment.restore.status = Some(status);
    assert!(matches!(moment.step(), Step::Done));
}

#[test]
fn a_checkpoint_that_does_not_fit_its_phase_ends_the_restore_and_leaves_the_hold() {
    let mut moment = Moment::when(TWO, |status, _| status.phase == Phase::Verifying);
    moment.restore.status.as_mut().unwrap().checkpoint = Default::default();

    let status = moment.after(0);
    assert_eq!((status.phase, status.reason), (Phase::Failed, Some(Reason::InvalidSpec)));
    assert!(status.message.contains("source.primary"), "{}", status.message);
}

#[test]
fn an_outage_that_someone_else_causes_is_added_to_that_of_the_restart() {
    let scenario = Scenario { closed_link: true, ..TWO };
    let mut moment = Moment::when(scenario, |status, _| status.phase == Phase::RebuildingReplicas);
    let restart = moment.restore.status.as_ref().unwrap().outage.unwrap().duration().unwrap();
    for (seconds, ready) in [(100, false), (7, true)] {
        moment.world.pods.get_mut(&"idm-0".into()).unwrap().ready = ready;
        moment.now += SignedDuration::from_secs(seconds);
        moment.restore.status = Some(moment.after(0));
    }
    assert_eq!(moment.after(0).outage.unwrap().duration(), Some(restart + SignedDuration::from_secs(7)));
}
