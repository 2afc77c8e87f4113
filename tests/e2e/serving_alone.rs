//! What may go wrong once the secondaries have stopped: their last writes, and a rollout of the only member left.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Node};
use kube::ResourceExt;

use crate::harness::*;

#[test]
fn a_rebuild_loses_no_write_that_a_secondary_has_acknowledged() {
    let site = Setup::members(2).default_poll().start();
    let session = site.login(1);

    let rebuild = site.restore("rebuild", json!({"source": {"primary": {}}}));
    let mut acknowledged = Vec::new();
    wait_until("the secondary to stop", || {
        let name = format!("person-{:04}", acknowledged.len());
        session.add_person(&name).map(|_| acknowledged.push(name)).is_err() || rebuild.status().phase.is_finished()
    });
    let status = rebuild.until("its end", |status| status.phase.is_finished());

    // The last write may, by chance, have been pulled just in time.
    assert!(matches!(status.reason, Some(Reason::UnreplicatedWrites | Reason::Rebuilt)), "{}", status.message);
    assert!(status.phase_timestamps.contains_key(&Phase::Verifying) && !acknowledged.is_empty(), "{}", status.message);
    wait_until("the primary to have every write", || {
        let people = site.people(0);
        acknowledged.iter().all(|name| people.contains(name))
    });
    site.assert_tidy();
}

#[test]
fn a_rebuild_of_volumes_that_cannot_be_shared_has_no_outage() {
    let site = Setup::members(2).default_poll().claims(json!({"accessModes": ["ReadWriteOncePod"]})).start();
    site.add_person(1, A);
    let (primary, claim) = (site.incarnations().remove(0), site.claim_uid(1));

    let status = site.restore("rebuild", json!({"source": {"primary": {}}})).completed();
    assert_eq!((status.reason, status.outage, status.warnings), (Some(Reason::Rebuilt), None, vec![]));
    assert!(site.incarnations()[0] == primary && site.claim_uid(1) != claim);
    site.assert_whole(&[A]);
}

#[test]
fn a_rollout_waits_until_the_restore_hands_the_target_back() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let strategy = || site.all::<StatefulSet>().get("idm").spec.expect("a spec").update_strategy;
    let before = strategy();
    let restore = site.restore_until(Phase::Verifying, "undo", json!({}));
    wait_until("the restored primary", || site.is_ready(0));
    let (primary, logins) = (site.incarnations().remove(0), site.keep_logging_in());

    site.kubectl(&["rollout", "restart", "statefulset/idm"]);
    restore.advance_to(Phase::RebuildingReplicas);
    wait_until("the rebuilt secondary", || site.is_ready(1));
    assert_eq!(site.incarnations()[0], primary, "the primary was rolled");
    logins.assert_outages(0);

    restore.release().completed();
    assert_eq!(strategy(), before);
    wait_until("the rollout", || site.incarnations()[0] != primary);
    site.await_members();
    site.assert_restored();
}

#[test]
fn a_damaged_list_of_completed_restores_is_refused_with_a_command_that_clears_it() {
    let site = Setup::members(0).start();
    site.all::<StatefulSet>().patch("idm", json!({"metadata": {"annotations": {keys::COMPLETED: "[{"}}}));

    follow_advice(&site.restore("undo", json!({})).failed(Reason::UnsupportedTarget).message);

    assert_eq!(site.all::<StatefulSet>().get("idm").annotations().get(keys::COMPLETED), None);
}

#[test]
fn a_primary_that_could_not_be_scheduled_again_is_not_stopped() {
    // To the scheduler, a label that the node loses is like a cordon, and it disturbs no other test.
    let label = format!("e2e.test/pool-{:08x}", fastrand::u32(..));
    let set_label =
        |value: Option<&str>| cluster_wide::<Node>().patch("node1", json!({"metadata": {"labels": {&label: value}}}));
    set_label(Some("true"));
    let site = Setup::members(1).spec(json!({"template": {"spec": {"nodeSelector": {&label: "true"}}}})).start();
    site.make_mistake();
    let before = site.incarnations();

    let restore = site.restore_until(Phase::Quiescing, "undo", json!({}));
    set_label(None);
    let refused = restore.release().failed(Reason::MemberUnschedulable);
    let previewed = site.restore("preview", json!({"dryRun": true})).failed(Reason::MemberUnschedulable);

    for status in [refused, previewed] {
        assert_mentions(&status.message, &[&member(0), "node affinity/selector"]);
    }
    assert_eq!(site.incarnations(), before);
    site.assert_not_restored();
}
