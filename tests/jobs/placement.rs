//! Where a Job may run.

use kanidm_restore_operator::jobs::Placement;
use serde_json::{Value, json};

use crate::case::Case;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn is_in(key: &str, value: &str) -> Value {
    json!({"key": key, "operator": "In", "values": [value]})
}

fn requiring(terms: Value) -> Value {
    json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
}

fn confined() -> Case {
    let mut case = Case::new();
    case.pod["nodeSelector"] = json!({"kubernetes.io/os": "linux", "pool": "identity"});
    case.pod["affinity"] =
        requiring(json!([{"matchExpressions": [is_in("kubernetes.io/arch", "arm64"), is_in("zone", "a")]}]));
    case
}

#[test]
fn a_job_that_may_run_anywhere_keeps_to_its_members_nodes() {
    let case = confined();
    let pod = &case.template()["spec"];
    assert_eq!((&pod["nodeSelector"], &pod["affinity"]), (&case.pod["nodeSelector"], &case.pod["affinity"]));
}

#[test]
fn a_borrowed_template_keeps_only_its_platform_since_the_volume_may_lie_elsewhere() {
    let mut case = confined();
    case.order.template_of = "idm-0".into();
    let pod = &case.template()["spec"];
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
    assert_eq!(pod["affinity"], requiring(json!([{"matchExpressions": [is_in("kubernetes.io/arch", "arm64")]}])));

    // An empty term would match no node.
    case.pod["affinity"] = requiring(json!([{"matchExpressions": [is_in("zone", "a")]}]));
    assert_eq!(case.template()["spec"]["affinity"]["nodeAffinity"], Value::Null);
}

/// Some Karpenter releases ignore a pod that names a node, by `matchFields` or by its host name, even as a preference.
#[test]
fn a_job_placed_as_its_member_has_no_affinity_of_its_own() {
    let mut case = confined();
    case.order.placement = Placement::AsMember;
    assert_eq!(case.template()["spec"]["affinity"], case.pod["affinity"]);
}
