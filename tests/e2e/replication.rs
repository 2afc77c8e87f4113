//! Members whose replication is broken, before a restore or during it.

use k8s_openapi::api::core::v1::{ConfigMap, Service};

use crate::harness::*;

/// Points the members' names at nothing, or back at them.
pub fn set_replication(site: &Site, works: bool) {
    let app = if works { "idm" } else { "nothing" };
    site.all::<Service>().patch("idm", json!({"spec": {"selector": {"app": app}}}));
}

/// The secondary restarts with no peers, so the two never agree again.
pub fn write_on_a_cut_off_secondary(site: &Site, person: &str) {
    let peers = site.all::<ConfigMap>();
    let pinned = peers.get("idm-peers").data;
    peers.patch("idm-peers", json!({"data": null}));
    site.delete_pod(1);
    site.await_members();
    site.login(1).add_person(person).expect("the person is added");
    set_replication(site, false);
    peers.patch("idm-peers", json!({"data": pinned}));
}

#[test]
fn a_secondary_that_cannot_pull_takes_no_clients_and_the_restore_says_why() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let restore = site.restore_until(Phase::Verifying, "undo", json!({"timeouts": {"replicaSync": "45s"}}));
    wait_until("the restored primary", || site.is_ready(0));
    set_replication(&site, false);
    let logins = site.keep_logging_in();

    restore.release();
    let status = wait_for("the restore to end", || {
        assert!(site.endpoints().iter().all(|(pod, _)| *pod == member(0)), "an empty member takes clients");
        Some(restore.status()).filter(|status| status.phase.is_finished())
    });

    assert_eq!((status.phase, status.data), (Phase::Failed, Data::Restored));
    assert!(matches!(status.reason, Some(Reason::ReplicaSyncTimedOut | Reason::ReplicationFailed)), "{status:?}");
    assert_mentions(&status.message, &[&member(1), "primary"]);

    set_replication(&site, true);
    site.restore("finish", json!({"source": {"primary": {}}})).completed();
    logins.assert_outages(0);
    site.assert_restored();
}

#[test]
fn a_rebuild_refuses_to_destroy_writes_that_only_a_secondary_has() {
    let site = Setup::members(2).start();
    site.add_person(0, A);
    write_on_a_cut_off_secondary(&site, C);
    let members = site.incarnations();

    // A write that is only moments old may just be on its way.
    std::thread::sleep(std::time::Duration::from_secs(45));
    let status = site.restore("rebuild", json!({"source": {"primary": {}}})).failed(Reason::UnreplicatedWrites);
    assert_mentions(&status.message, &[&member(1), "since", "allow"]);
    assert_eq!(site.incarnations(), members);
    assert_eq!(site.people(1), [A, C]);

    set_replication(&site, true);
    let logins = site.keep_logging_in();
    let allowed = json!({"source": {"primary": {}}, "allow": ["UnreplicatedWrites"]});
    let status = site.restore("rebuild-anyway", allowed).completed();
    logins.assert_outages(0);
    assert_eq!(status.reason, Some(Reason::Rebuilt));
    assert_eq!(site.incarnations()[0], members[0]);
    site.assert_whole(&[A]);
}
