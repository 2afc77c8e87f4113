//! Restores of a Kanidm that Kaniop manages. Unless Kaniop itself is at hand, the tests make its objects.

mod kanidm;
mod shapes;
mod site;

use api::KanidmRestore;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;

use self::{
    kanidm::Group,
    site::{KaniopSite, PAUSE},
};
use crate::harness::{
    kaniop::{self, ADMIN_SECRET},
    *,
};

fn one_writer_and_one_reader() -> Vec<Group> {
    vec![Group::primary("default", 1), Group::read_only("read", 1)]
}

#[test]
fn two_groups_are_restored_with_one_outage_while_kaniop_is_paused() {
    // The primary's group is neither the first listed nor the first by name.
    let idm = KaniopSite::with_mistake(vec![Group::read_only("read", 1), Group::primary("write", 2)]);
    let secrets = idm.secrets();
    let logins = idm.site.keep_logging_in();
    idm.site.start_backup("before", json!({}));
    idm.site.backup_reports("before", Reason::BackedUp);

    let restore = idm.site.restore("undo", json!({"targetRef": {"kind": "Kanidm"}}));
    restore.until("the scale-down", |_| idm.replicas() != [1, 2]);
    assert!(idm.annotation(PAUSE).is_some(), "scaled down before the pause");
    restore.until("the pause to end", |_| idm.annotation(PAUSE).is_none());
    assert_eq!(idm.replicas(), [1, 2], "Kaniop would delete the certificates of the missing members");
    restore.completed();

    idm.assert_whole(&[A]);
    logins.assert_outages(1);
    assert_eq!(idm.secrets(), secrets, "the admin password and the certificates still hold");
    assert_eq!(restore.warnings(), []);
}

#[test]
fn the_last_change_in_the_log_is_reverted() {
    let idm = KaniopSite::with_mistake(one_writer_and_one_reader());
    let log = crate::plugin::plugin_output(&idm.site, &["log", "kanidm/idm", "--only", B]);
    assert_mentions(&crate::reverting::paste(&log), &[&format!("accounts removed: {B}")]);
    idm.assert_whole(&[A]);
}

#[test]
fn a_reconcile_that_missed_the_pause_starts_no_stale_member() {
    let idm = KaniopSite::with_mistake(vec![Group::primary("default", 2), Group::read_only("read", 1)]);
    idm.login("idm-default-1").add_person(C).expect("the person is added");
    let secondaries = ["idm-default-1", "idm-read-0"];
    let restore = idm.site.restore_until(Phase::Quiescing, "undo", json!({}));
    restore.until("the scale-down", |_| idm.replicas() == [1, 0]);

    idm.reconcile();
    restore.until("another scale-down", |_| idm.replicas() == [1, 0]);
    restore.advance_to(Phase::RestoringPrimary);
    idm.reconcile();
    restore.advance_to(Phase::Verifying);

    for member in secondaries {
        assert_eq!(idm.site.all::<Pod>().get(member).labels()[keys::TASK], "fence");
    }
    restore.release().completed();
    idm.assert_whole(&[A]);
}

#[test]
fn a_kanidm_that_another_has_paused_is_busy_and_stays_paused() {
    let idm = KaniopSite::with_mistake(one_writer_and_one_reader());
    let pods = idm.pod_uids();

    for (name, key) in [("paused", PAUSE), ("maintained", "kanidm.kaniop.rs/maintenance-in-progress")] {
        idm.annotate(key, Some("theirs"));
        let status = idm.site.restore(name, json!({})).failed(Reason::TargetBusy);

        assert_mentions(&status.message, &[key]);
        assert_eq!(status.data, Data::Untouched);
        assert_eq!(idm.annotation(key).as_deref(), Some("theirs"));
        idm.annotate(key, None);
    }
    assert_eq!(idm.pod_uids(), pods);
    idm.assert_whole(&[A, B]);
}

#[test]
fn a_cancelled_restore_gives_every_group_back_to_kaniop() {
    let idm = KaniopSite::with_mistake(one_writer_and_one_reader());
    let restore = idm.site.restore_until(Phase::Quiescing, "undo", json!({}));
    restore.until("the reader to stop", |_| idm.pod("idm-read-0").is_none());

    restore.delete();

    assert_eq!(idm.replicas(), [1, 1]);
    idm.await_members();
    idm.assert_whole(&[A, B]);
}

#[test]
fn an_external_node_is_refused_until_it_is_allowed() {
    let mut idm = KaniopSite::planned(one_writer_and_one_reader());
    idm.add_external_node("outsider.invalid");
    idm.deploy_with_mistake();
    let pods = idm.pod_uids();

    let status = idm.site.restore("refused", json!({})).failed(Reason::ExternalPeers);
    assert_mentions(&status.message, &["outsider", "allow"]);
    assert_eq!((status.data, idm.pod_uids()), (Data::Untouched, pods));

    idm.site.restore("allowed", json!({"allow": ["ExternalPeers"]})).completed();
    idm.assert_whole(&[A]);
}

#[test]
fn the_admin_secret_is_deleted_only_when_the_backups_password_is_asked_for() {
    let mut idm = KaniopSite::with_mistake(one_writer_and_one_reader());
    let in_the_backup = idm.site.password.clone();
    idm.reset_admin_password();
    let mut secrets = idm.secrets();

    idm.site.restore("undo", json!({})).completed();
    assert_eq!(idm.secrets(), secrets);
    idm.assert_whole(&[A]);

    idm.site.restore("again", json!({"keepCredentials": false})).completed();
    let mut left = idm.secrets();
    assert_ne!(left.remove(ADMIN_SECRET), secrets.remove(ADMIN_SECRET));
    assert_eq!(left, secrets);
    idm.site.password = in_the_backup;
    if kaniop::is_at_hand() {
        idm.read_admin_secret();
        wait_until("the new password to reach the reader", || idm.try_login("idm-read-0").is_ok());
    }
    idm.assert_whole(&[A]);
}

#[test]
fn kaniops_manifest_works_with_only_its_api_version_changed() {
    let idm = KaniopSite::with_mistake(vec![Group::primary("default", 1)]);

    idm.site.all::<KanidmRestore>().create(json!({
        "apiVersion": "kanidm-restore.dev/v1beta1",
        "kind": "KanidmRestore",
        "metadata": {"name": "theirs"},
        "spec": {
            "targetRef": {"name": "idm", "uid": idm.kanidm().uid()},
            "source": {"local": {"fileName": BACKUP}},
            "restoreImage": idm.spec.image,
            "safetyBackup": {"repositoryRef": {"name": "offsite"}},
        },
    }));

    idm.site.existing_restore("theirs").completed();
    idm.assert_whole(&[A]);
}

#[test]
fn kaniops_crd_may_arrive_after_the_operator() {
    let mut idm = KaniopSite::planned_before_the_crd(one_writer_and_one_reader());
    let target = json!({"targetRef": {"kind": "Kanidm"}});
    idm.site.restore("early", target.clone()).failed(Reason::TargetNotFound);
    let operator = idm.site.leader();

    idm.deploy_with_mistake();
    idm.site.restore("undo", target).completed();

    idm.assert_whole(&[A]);
    let containers = |pod: Pod| pod.status.and_then(|status| status.container_statuses);
    assert_eq!(containers(idm.site.leader()), containers(operator), "the operator restarted");
}

#[test]
fn the_claim_of_a_removed_group_is_swept_and_another_kanidms_is_not() {
    let idm = KaniopSite::with_mistake(one_writer_and_one_reader());
    let claims = idm.site.all::<PersistentVolumeClaim>();
    let (removed, look_alike) = ("kanidm-data-idm-gone-0", "kanidm-data-idm-two-default-0");
    for (name, labels) in
        [(removed, shapes::group_labels("idm", "gone")), (look_alike, shapes::group_labels("idm-two", "default"))]
    {
        idm.site.add_claim(json!({"name": name, "labels": labels}));
    }

    idm.site.restore("undo", json!({})).completed();

    assert_eq!(claims.find(removed), None, "adding that group again would bring stale data back");
    assert_eq!(claims.get(look_alike).metadata.deletion_timestamp, None);
    idm.assert_whole(&[A]);
}

#[test]
fn kaniop_itself_takes_the_journals_patch_and_a_moment_is_restored() {
    let idm = KaniopSite::with_mistake(one_writer_and_one_reader());
    let (site, primary, before) = (&idm.site, "idm-default-0", idm.pod_uids());
    site.add_schedule("nightly", json!({"template": {"destination": {"local": {}}}}));
    site.schedule_reports("nightly", Reason::Scheduled);
    let patch = crate::plugin::plugin_output(site, &["journal", "idm"]);
    site.kubectl(&["patch", "kanidm", "idm", "--type=merge", "--patch", &patch]);
    wait_until("every member to restart", || idm.pod_uids().iter().all(|uid| uid.is_some() && !before.contains(uid)));
    idm.await_members();
    assert_eq!(crate::plugin::plugin_output(site, &["journal", "idm"]), patch);
    site.await_journal();
    site.run_schedule("nightly");

    idm.login(primary).add_person(C).unwrap();
    let good = site.await_journal();
    idm.login(primary).delete_person(A).unwrap();
    site.restore("back", json!({"source": {"local": {}, "at": good}})).completed();
    idm.assert_whole(&[A, B, C]);
}
