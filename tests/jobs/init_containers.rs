//! The user's init containers find in a Job what they find in the member's pod.

use serde_json::{Value, json};

use crate::case::Case;

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

fn with_init_containers() -> Case {
    let mut case = Case::new();
    case.pod["initContainers"] = json!([{"name": "configure"}, {"name": "chown"}]);
    case
}

/// Kubernetes gives the token to each container that mounts nothing in its place.
fn token_holders(pod: &Value) -> Vec<&str> {
    let containers = ["initContainers", "containers"].into_iter().flat_map(|list| pod[list].as_array().unwrap());
    let is_covered =
        |it: &Value| it["volumeMounts"].as_array().into_iter().flatten().any(|it| it["mountPath"] == TOKEN);
    let holders = containers.filter(|it| pod["automountServiceAccountToken"] != false && !is_covered(it));
    holders.map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn they_get_the_token_that_the_member_gets_and_the_agent_gets_none() {
    let mut case = with_init_containers();
    assert_eq!(token_holders(&case.template()["spec"]), ["configure", "chown"]);
    case.pod["automountServiceAccountToken"] = json!(false);
    assert_eq!(token_holders(&case.template()["spec"]), [""; 0]);
    assert_eq!(Case::new().template()["spec"]["automountServiceAccountToken"], false);
}

#[test]
fn a_token_that_the_server_mounts_by_hand_does_not_reach_the_agent() {
    let mut case = Case::new();
    case.pod["containers"][0]["volumeMounts"].as_array_mut().unwrap().push(json!({"name": "own", "mountPath": TOKEN}));
    assert!(!case.template()["spec"]["containers"].to_string().contains("\"own\""));
}

#[test]
fn a_reference_to_the_servers_resources_leads_to_the_agent() {
    let mut case = with_init_containers();
    let of = |container: &str| json!({"containerName": container, "resource": "limits.memory"});
    case.pod["initContainers"][0]["env"] = json!([{"name": "LIMIT", "valueFrom": {"resourceFieldRef": of("kanidm")}}]);
    let files =
        json!([{"path": "a", "resourceFieldRef": of("kanidm")}, {"path": "b", "resourceFieldRef": of("chown")}]);
    case.pod["volumes"] = json!([{"name": "facts", "downwardAPI": {"items": files}}]);
    let pod = &case.template()["spec"];
    assert_eq!(pod["initContainers"][0]["env"][0]["valueFrom"]["resourceFieldRef"], of("kanidm-restore-agent"));
    let files = &pod["volumes"][0]["downwardAPI"]["items"];
    assert_eq!(
        [&files[0]["resourceFieldRef"], &files[1]["resourceFieldRef"]],
        [&of("kanidm-restore-agent"), &of("chown")]
    );
}

#[test]
fn downward_files_hold_the_members_name_and_labels() {
    let all =
        "app=\"idm\"\napps.kubernetes.io/pod-index=\"1\"\nstatefulset.kubernetes.io/pod-name=\"idm-1\"\nteam=\"auth\"";
    for (field, expected) in [
        ("metadata.name", "idm-1"),
        ("metadata.labels['team']", "auth"),
        ("metadata.labels['apps.kubernetes.io/pod-index']", "1"),
        ("metadata.labels", all),
    ] {
        let mut case = with_init_containers();
        let source = json!({"downwardAPI": {"items": [{"path": "file", "fieldRef": {"fieldPath": field}}]}});
        case.pod["volumes"] = json!([{"name": "facts", "projected": {"sources": [source]}}]);
        let template = case.template();
        let file = &template["spec"]["volumes"][0]["projected"]["sources"][0]["downwardAPI"]["items"][0];
        let path = file["fieldRef"]["fieldPath"].as_str().unwrap();
        let key = path.trim_start_matches("metadata.annotations['").trim_end_matches("']");
        assert_eq!(template["metadata"]["annotations"][key], expected, "{field}");
    }
}
