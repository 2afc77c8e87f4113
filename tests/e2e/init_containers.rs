//! The user's init containers in a Job.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::harness::*;

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[test]
fn an_init_container_has_what_it_has_in_the_member_and_another_is_skipped() {
    let script = format!(r#"test -s {TOKEN}/token; grep -x 'app="idm"' /facts/labels; test "$LIMIT" -gt 0"#);
    let limit = json!({"resourceFieldRef": {"containerName": "kanidm", "resource": "limits.memory"}});
    let needy = json!({
        "name": "needy", "image": SHELL_IMAGE, "command": ["sh", "-exc", script],
        "env": [{"name": "LIMIT", "valueFrom": limit}], "volumeMounts": [{"name": "facts", "mountPath": "/facts"}],
    });
    let once = json!({
        "name": "once", "image": SHELL_IMAGE, "command": ["mkdir", "/data/once"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let labels = json!({"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}});
    let site = Setup::members(1)
        .spec(json!({"template": {"spec": {"automountServiceAccountToken": null}}}))
        .push("initContainers", needy)
        .push("initContainers", once)
        .push("volumes", json!({"name": "facts", "downwardAPI": {"items": [labels]}}))
        .start();
    site.make_mistake();

    let restore = site.restore("preview", json!({"dryRun": true, "jobs": {"skipInitContainers": ["once"]}}));

    let pod = wait_for("a Job's pod", || site.all::<Pod>().list(&format!("{}=stage", keys::TASK)).pop());
    let agent = json!(pod.spec)["containers"][0].to_string();
    assert!(!agent.contains("kube-api-access"), "the agent of {} has a token: {agent}", pod.name_any());
    assert_eq!(restore.completed().reason, Some(Reason::DryRunPassed));
}
