//! Jobs and placeholders fit a namespace's LimitRanges and policies.

use api::{JobSettings, keys};
use k8s_openapi::api::core::v1::LimitRangeItem;
use kanidm_restore_operator::jobs::{self, Sizing};
use serde_json::{Value, json};

use crate::case::Case;

fn sized(resources: Value) -> Case {
    let mut case = Case::new();
    case.pod["containers"][0]["resources"] = resources.clone();
    case.pod["initContainers"] = json!([{"name": "configure", "resources": resources}]);
    case
}

/// The resources of the user's init container, the installer, the agent and a placeholder.
fn resources(case: &Case, sizing: Sizing) -> [Value; 4] {
    let job = case.with_scope(|scope| jobs::job(scope, &case.order, sizing)).unwrap();
    let placeholder = json!(case.with_scope(|scope| jobs::placeholder(scope, &"idm-1".into(), sizing)).spec);
    let pod = json!(jobs::pod_of(&job).spec);
    [&pod["initContainers"][0], &pod["initContainers"][1], &pod["containers"][0], &placeholder["containers"][0]]
        .map(|container| container["resources"].clone())
}

fn requests(case: &Case, item: Value, name: &str) -> [Value; 4] {
    let item: LimitRangeItem = serde_json::from_value(item).unwrap();
    resources(case, Sizing::Least(&[item])).map(|resources| resources["requests"][name].clone())
}

#[test]
fn every_container_meets_a_minimum_and_asks_no_more() {
    let case = sized(json!({"requests": {"memory": "1Gi"}}));
    for kind in ["Container", "Pod"] {
        assert_eq!(requests(&case, json!({"type": kind, "min": {"memory": "64Mi"}}), "memory"), ["64Mi"; 4]);
    }
    assert_eq!(requests(&case, json!({"type": "Container", "min": {"memory": "1M"}}), "memory"), ["16Mi"; 4]);
    let of_claims = json!({"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}});
    assert!(requests(&case, of_claims, "storage").iter().all(Value::is_null));
}

#[test]
fn a_ratio_counts_from_the_own_limit_or_else_the_default() {
    let range = |ratio| json!({"type": "Container", "maxLimitRequestRatio": {"cpu": ratio}, "default": {"cpu": "1"}});
    let limited = sized(json!({"limits": {"cpu": "2"}}));
    assert_eq!(requests(&limited, range("4"), "cpu"), ["501m", "501m", "501m", "10m"]);
    assert_eq!(requests(&limited, range("1"), "cpu"), ["2", "2", "2", "10m"]);
    let unlimited = sized(json!({"requests": {"cpu": "900m"}}));
    assert_eq!(requests(&unlimited, range("1500m"), "cpu"), ["667m", "667m", "667m", "10m"]);
}

#[test]
fn the_last_resort_is_what_the_member_asks_for() {
    let members = json!({"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}});
    assert_eq!(resources(&sized(members.clone()), Sizing::AsMember).each_ref(), [&members; 4]);
}

#[test]
fn chosen_resources_replace_ours_and_fill_in_the_users() {
    let mut case = sized(json!({"limits": {"memory": "128Mi"}}));
    case.spec["jobs"] = json!({"resources": {"requests": {"memory": "256Mi"}, "limits": {"cpu": 1}}});
    let [users, installer, agent, placeholder] = resources(&case, Sizing::Least(&[]));
    assert_eq!(users, json!({"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}}));
    assert_eq!(
        agent,
        json!({"requests": {"cpu": "10m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}})
    );
    assert_eq!(installer, agent);
    assert_eq!(placeholder["requests"]["memory"], "16Mi", "a quota counts placeholders");
}

#[test]
fn the_users_labels_are_added_but_make_no_pod_pass_for_another() {
    let mut case = Case::new();
    let labels = json!({"team": "auth", "app": "idm", keys::TASK: "swap", keys::DRY_RUN: "true"});
    case.spec["jobs"] = json!({"labels": labels, "annotations": {"mesh": "off", keys::MEMBER: "idm-0"}});
    let job = json!(case.with_scope(|scope| jobs::job(scope, &case.order, Sizing::Least(&[]))).unwrap());
    let placeholder = json!(case.with_scope(|scope| jobs::placeholder(scope, &"idm-1".into(), Sizing::Least(&[]))));
    for (object, task) in [(&job, "discard"), (&job["spec"]["template"], "discard"), (&placeholder, jobs::FENCE)] {
        let (labels, annotations) = (&object["metadata"]["labels"], &object["metadata"]["annotations"]);
        assert_eq!([&labels["team"], &labels[keys::TASK], &annotations["mesh"]], ["auth", task, "off"]);
        assert_eq!([&labels["app"], &labels[keys::DRY_RUN]], [&Value::Null; 2]);
        assert_ne!(annotations[keys::MEMBER], "idm-0");
    }
}

#[test]
fn a_restores_settings_go_over_the_charts_key_by_key() {
    let settings = |value| serde_json::from_value::<JobSettings>(value).unwrap();
    let chart = settings(json!({"labels": {"a": "chart", "b": "chart"}, "resources": {"limits": {"cpu": "1"}}}));
    let own = settings(json!({"labels": {"b": "own"}, "resources": {"limits": {"memory": "1Gi"}}}));
    let both = json!({"labels": {"a": "chart", "b": "own"}, "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}});
    assert_eq!(own.over(&chart), settings(both));
}

#[test]
fn init_containers_are_skipped_by_name() {
    let mut case = Case::new();
    case.pod["initContainers"] = json!([{"name": "configure"}, {"name": "chown"}]);
    case.spec["jobs"] = json!({"skipInitContainers": ["chown", "absent", "kanidm-restore-install"]});
    let template = case.template();
    let names: Vec<_> = template["spec"]["initContainers"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["configure", "kanidm-restore-install"]);
}
