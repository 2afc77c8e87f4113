//! Deleting a restore puts everything back, or finishes first when there is no way back.

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Namespace};

use crate::harness::*;

fn when_scaled(site: &Site) -> Option<String> {
    let spec = site.all::<StatefulSet>().get("idm").spec?;
    spec.persistent_volume_claim_retention_policy?.when_scaled
}

#[test]
fn a_cancel_before_the_swap_loses_no_claim_and_leaves_nothing_for_the_next_restore() {
    let policy = json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}});
    let site = Setup::members(3).spec(policy).start();
    site.make_mistake();
    let claims = site.claim_uids();
    let primary = site.incarnations().remove(0);

    for phase in [Phase::Validating, Phase::Staging, Phase::Quiescing] {
        let restore = site.restore_until(phase, &phase.to_string().to_lowercase(), json!({}));
        match phase {
            Phase::Staging => wait_until("the stage Job", || !site.leftovers().is_empty()),
            Phase::Quiescing => wait_until("the secondaries to stop", || site.pod(1).or(site.pod(2)).is_none()),
            _ => {}
        }
        restore.delete();

        site.assert_not_restored();
        assert_eq!(site.claim_uids(), claims, "cancelled in {phase}");
        assert_eq!(when_scaled(&site).as_deref(), Some("Delete"));
        assert_eq!(site.staged_databases(), [""; 0], "cancelled in {phase}");
    }
    assert_eq!(site.incarnations()[0], primary);

    site.add_person(0, C);
    site.back_up("second.json.gz");
    site.add_person(0, "person-d");
    site.restore("second", json!({"source": {"local": {"fileName": "second.json.gz"}}})).completed();
    site.assert_whole(&[A, B, C]);
    assert_eq!(when_scaled(&site).as_deref(), Some("Delete"));
    assert_eq!(site.staged_databases(), [""; 0]);
}

#[test]
fn a_cancel_around_the_swap_brings_the_old_database_back() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let claims = site.claim_uids();

    for phase in [Phase::RestoringPrimary, Phase::Verifying] {
        site.restore_until(phase, &phase.to_string().to_lowercase(), json!({})).delete();
        site.assert_not_restored();
        assert_eq!(site.claim_uids(), claims, "cancelled in {phase}");
    }
}

#[test]
fn a_restore_that_is_deleted_after_verifying_finishes_first() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.restore_until(Phase::RebuildingReplicas, "rebuilding", json!({})).delete();
    site.assert_restored();

    site.add_person(1, C);
    site.restore_until(Phase::Resuming, "resuming", json!({})).delete();
    site.assert_restored();
}

#[test]
fn a_cluster_wide_operator_restores_and_lets_a_namespace_go_mid_restore() {
    // The namespace would wait for a kanidmd that hangs on SIGTERM, and every other test waits for this one.
    let brief = json!({"template": {"spec": {"terminationGracePeriodSeconds": 2}}});
    let site = Setup::members(2).spec(brief).cluster_wide().start();
    site.make_mistake();
    site.restore("undo", json!({})).completed();
    site.assert_restored();

    site.set_finalizers(1, &["example.com/hold"]);
    site.restore("again", json!({})).reports(Reason::ReplicaCleanupBlocked);
    cluster_wide::<Namespace>().delete(&site.namespace);
    wait_until("the members to go", || site.pod(0).is_none());
    site.set_finalizers(1, &[]);

    wait_until("the namespace to go", || cluster_wide::<Namespace>().find(&site.namespace).is_none());
}
