//! Targets that are already broken when the restore begins.

use std::fs;

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};
use kube::ResourceExt;
use serde_json::Value;

use crate::harness::*;

/// Merges `patch` into the spec of the members' pod template.
fn patch_pods(site: &Site, patch: Value) {
    let patch = json!({"spec": {"template": {"spec": patch}}});
    site.kubectl(&["patch", "statefulset/idm", "-p", &patch.to_string()]);
}

fn set_image(site: &Site, image: &str) {
    patch_pods(site, json!({"containers": [{"name": "kanidm", "image": image}]}));
}

pub fn await_crash(site: &Site, ordinal: usize) {
    wait_until("the member to crash", || {
        site.incarnations()[ordinal].as_ref().is_some_and(|(_, restarts)| *restarts > 0)
    });
}

#[test]
fn a_corrupt_primary_that_crash_loops_is_restored_and_the_secondaries_keep_their_files() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let claims = site.claim_uids();
    site.scale(0);
    site.corrupt_database(0);
    site.patch_spec(json!({"replicas": 2}));
    await_crash(&site, 0);

    site.restore("undo", json!({})).completed();

    site.assert_restored();
    assert_eq!(site.claim_uids(), claims, "the secondary held the only copy of B");
    assert_eq!(site.kept_databases(1).len(), 1);
}

#[test]
fn a_target_that_is_scaled_to_zero_is_restored_and_stays_at_zero() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.scale(0);

    site.restore("undo", json!({})).completed();

    assert_eq!(site.replicas(), 0);
    site.scale(2);
    wait_until("the secondary to have the data", || site.try_login(1).is_ok());
    site.assert_restored();
}

#[test]
fn a_primary_that_is_pending_is_restored() {
    let site = Setup::members(2).spec(json!({"updateStrategy": {"type": "OnDelete"}})).start();
    site.make_mistake();
    patch_pods(&site, json!({"nodeSelector": {"disk": "none"}}));
    site.delete_pod(0);
    wait_until("a primary that cannot be scheduled", || site.pod(0).is_some());
    patch_pods(&site, json!({"nodeSelector": null}));

    site.restore("undo", json!({})).completed();

    site.assert_restored();
}

#[test]
fn a_primary_that_lost_its_claim_is_restored_with_the_identity_in_the_backup() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let backup = fs::read(site.volume(0).join(BACKUP)).expect("the backup");
    site.add_claim(json!({"name": "backups"}));
    fs::write(site.folder_of("backups").join(BACKUP), backup).expect("the backup is copied");
    site.scale(0);
    site.all::<PersistentVolumeClaim>().delete(&claim_of(0));
    wait_until("the claim to go", || site.claim_uid(0).is_none());

    let source = json!({"source": {"persistentVolumeClaim": {"claimName": "backups", "path": BACKUP}}});
    site.restore("undo", source).completed();

    site.scale(2);
    wait_until("the secondary to have the data", || site.try_login(1).is_ok());
    site.assert_restored();
}

#[test]
fn a_secondary_that_lost_its_identity_stops_the_restore_unless_a_new_one_is_allowed() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.scale(1);
    site.corrupt_database(1);
    site.patch_spec(json!({"replicas": 2}));
    await_crash(&site, 1);

    let status = site.restore("undo", json!({})).failed(Reason::LostIdentity);
    assert_mentions(&status.message, &[&member(1), "allow"]);
    assert_eq!(status.data, Data::Untouched);
    assert_eq!(site.people(0), [A, B]);

    let restore = site.restore("undo-anyway", json!({"allow": ["LostIdentity"]}));
    let status = restore.until("a new certificate", |status| status.members.iter().any(|m| m.certificate.is_some()));
    site.all::<ConfigMap>().patch("idm-peers", json!({"data": {member(1): status.members[1].certificate}}));
    site.delete_pod(0);
    restore.completed();
    site.assert_restored();
}

#[test]
fn a_failed_upgrade_is_restored_with_the_image_that_the_primary_will_restart_on() {
    let site = Setup::members(2).spec(json!({"podManagementPolicy": "OrderedReady"})).start();
    site.make_mistake();
    let good = setting("SERVER_IMAGE");

    // A template that changes after Staging is not the one that the backup was tried with.
    // OnDelete comes first: once the restore holds rollouts, it puts back the strategy that it found.
    site.patch_spec(json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}));
    let restore = site.restore_until(Phase::Quiescing, "overtaken", json!({}));
    patch_pods(
        &site,
        json!({"containers": [{"name": "kanidm", "env": [{"name": "KANIDM_LOG_LEVEL", "value": "info"}]}]}),
    );
    assert_eq!(restore.release().failed(Reason::TargetChanged).data, Data::Untouched);
    assert_eq!(site.people(0), [A, B]);

    // That image has no kanidmd. With both pods on it, putting the old one back mends nothing.
    set_image(&site, SHELL_IMAGE);
    site.delete_pod(1);
    await_crash(&site, 1);
    site.delete_pod(0);
    await_crash(&site, 0);
    set_image(&site, &good);
    site.patch_spec(json!({"updateStrategy": {"type": "RollingUpdate"}}));
    site.restore("undo", json!({"restoreImage": good})).completed();

    site.assert_restored();
}

#[test]
fn a_volume_that_jobs_cannot_share_stops_the_primary_first_and_says_so() {
    let site = Setup::members(2).claims(json!({"accessModes": ["ReadWriteOncePod"]})).start();
    site.make_mistake();

    let status = site.restore("undo", json!({})).completed();

    assert_mentions(&status.warnings.join("\n"), &["ReadWriteOncePod", "stop"]);
    site.assert_restored();
}

#[test]
fn a_disruption_budget_and_an_injected_sidecar_do_not_get_in_the_way() {
    let site = Setup::members(2).namespace_label("e2e.test/inject-sidecar", "true").start();
    site.make_mistake();
    site.kubectl(&["create", "poddisruptionbudget", "idm", "--selector=app=idm", "--max-unavailable=0"]);
    let restore = site.restore("undo", json!({}));

    let mut injected = false;
    wait_until("the restore to end", || {
        let mut containers =
            site.all::<Pod>().list("job-name").into_iter().flat_map(|pod| pod.spec).flat_map(|spec| spec.containers);
        injected |= containers.any(|container| container.name == "mesh");
        for (pod, _) in site.endpoints() {
            assert!([member(0), member(1)].contains(&pod), "{pod} takes clients");
        }
        restore.status().phase.is_finished()
    });

    restore.completed();
    assert!(injected, "no Job's pod got a sidecar");
    site.assert_restored();
    let pods: Vec<_> = site.all::<Pod>().list("job-name").iter().map(Pod::name_any).collect();
    assert_eq!(pods, [""; 0]);
}
