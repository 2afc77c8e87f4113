//! What would strand a restore is refused before any pod stops, by the dry run too.

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, ResourceQuota, Service};

use crate::harness::*;

#[track_caller]
fn assert_refused(site: &Site, reason: Reason, parts: &[&str]) {
    let before = (site.incarnations(), site.claim_uids());
    for (name, dry_run) in [("preview", true), ("undo", false)] {
        assert_mentions(&site.restore(name, json!({"dryRun": dry_run})).failed(reason).message, parts);
    }
    assert_eq!((site.incarnations(), site.claim_uids()), before);
    site.assert_tidy();
}

fn sidecar() -> serde_json::Value {
    json!({"name": "exporter", "image": SHELL_IMAGE, "command": ["sh", "-c", "trap exit TERM; sleep 3600 & wait"]})
}

#[test]
fn one_refusal_lists_a_policy_a_quota_and_a_config_map_that_a_sidecar_lacks() {
    let mut exporter = sidecar();
    exporter["volumeMounts"] = json!([{"name": "rules", "mountPath": "/rules"}]);
    let site = Setup::members(2)
        .namespace_label("e2e.test/refuse-task", "seed")
        .spec(json!({"updateStrategy": {"type": "OnDelete"}}))
        .start();
    site.make_mistake();
    let volumes = json!([{"name": "rules", "configMap": {"name": "rules"}}]);
    let patch = json!({"spec": {"template": {"spec": {"containers": [exporter], "volumes": volumes}}}});
    site.kubectl(&["patch", "statefulset/idm", "-p", &patch.to_string()]);
    assert_eq!(site.all::<ConfigMap>().find("rules"), None);
    let quota = json!({"metadata": {"name": "small"}, "spec": {"hard": {"requests.storage": "1Gi"}}});
    site.all::<ResourceQuota>().create(quota);
    wait_until("the quota to count", || json!(site.all::<ResourceQuota>().get("small").status)["used"].is_object());

    let parts = [
        "3 problems",
        "The seed Job of idm-1 would not be admitted",
        "the test refuses this task",
        "ResourceQuota small allows 1024Mi requests.storage, and the restore needs 2048Mi",
        "idm-0 could not start again",
        "configmap \"rules\" not found",
    ];
    assert_refused(&site, Reason::NotAdmitted, &parts);
}

#[test]
fn an_image_that_cannot_be_had_is_refused() {
    let site =
        Setup::members(1).push("containers", sidecar()).spec(json!({"updateStrategy": {"type": "OnDelete"}})).start();
    site.make_mistake();
    site.restore("sound", json!({"dryRun": true})).completed();
    let absent = json!([{"name": "exporter", "image": "localhost/absent:local", "imagePullPolicy": "Never"}]);
    let patch = json!({"spec": {"template": {"spec": {"containers": absent}}}});
    site.kubectl(&["patch", "statefulset/idm", "-p", &patch.to_string()]);

    assert_refused(&site, Reason::MemberCannotStart, &["idm-0", "exporter", "localhost/absent:local"]);
}

#[test]
fn a_secondary_that_cannot_reach_the_primary_is_refused() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.all::<Service>().delete("idm");
    let resolves = || {
        site.try_kubectl(&[
            "run",
            "lookup",
            "--rm",
            "-i",
            "--restart=Never",
            "--image",
            SHELL_IMAGE,
            "--",
            "nslookup",
            &format!("idm-0.idm.{}.svc.cluster.local", site.namespace),
        ])
    };
    wait_until("the name to go", || resolves().log.contains("NXDOMAIN"));

    let before = site.incarnations();
    let status = site.restore("preview", json!({"dryRun": true})).failed(Reason::ReplicationFailed);
    assert_mentions(&status.message, &["idm-1 cannot reach the primary at repl://idm-0.idm:8444"]);
    assert_eq!(site.incarnations(), before);
}

#[test]
fn another_pvc_of_a_secondary_that_is_being_deleted_is_refused() {
    let with_logs = |spec: &mut serde_json::Value| {
        let logs = json!({"metadata": {"name": "logs"}, "spec": claim_spec()});
        spec["volumeClaimTemplates"].as_array_mut().expect("a list").push(logs);
        let mounts = &mut spec["template"]["spec"]["containers"][0]["volumeMounts"];
        mounts.as_array_mut().expect("a list").push(json!({"name": "logs", "mountPath": "/logs"}));
    };
    let site = Setup::members(2).edit(with_logs).start();
    site.make_mistake();
    site.all::<PersistentVolumeClaim>().delete("logs-idm-1");

    assert_refused(&site, Reason::NoPersistentVolume, &["logs-idm-1", "is being deleted"]);
    site.delete_pod(1);
    site.await_members();
    site.restore("again", json!({})).completed();
    site.assert_restored();
}

#[test]
fn a_template_that_changes_during_staging_fails_the_restore_with_nothing_stopped() {
    let site = Setup::members(2).spec(json!({"updateStrategy": {"type": "OnDelete"}})).start();
    site.make_mistake();
    let before = site.incarnations();
    let restore = site.restore_until(Phase::Staging, "undo", json!({}));
    site.kubectl(&["set", "env", "statefulset/idm", "CHANGED=1"]);

    assert!(!restore.release().failed(Reason::TargetChanged).phase_timestamps.contains_key(&Phase::Quiescing));
    assert_eq!(site.incarnations(), before);
}
