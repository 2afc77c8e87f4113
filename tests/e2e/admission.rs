//! A restore in a namespace with LimitRanges, quotas and policies.

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{LimitRange, ServiceAccount},
};
use serde_json::Value;

use crate::harness::*;

/// One member that meets the field report's minimum of 64Mi and a ratio, which then hold for the namespace.
fn limited_site(values: Value) -> Site {
    let resources = json!({"requests": {"memory": "300Mi"}, "limits": {"memory": "512Mi"}});
    let sized = |spec: &mut Value| {
        for list in ["initContainers", "containers"] {
            spec["template"]["spec"][list][0]["resources"] = resources.clone();
        }
    };
    let site = Setup::members(1).edit(sized).values(values).start();
    let limit = json!({"type": "Container", "min": {"memory": "64Mi"}, "maxLimitRequestRatio": {"memory": "4"}});
    site.all::<LimitRange>().create(json!({"metadata": {"name": "limits"}, "spec": {"limits": [limit]}}));
    site.make_mistake();
    site
}

fn stage_template(site: &Site) -> Value {
    json!(wait_for("a Job", || site.all::<Job>().list(&format!("{}=stage", keys::TASK)).pop()))["spec"]["template"]
        .take()
}

#[test]
fn jobs_ask_for_the_least_that_is_admitted_and_keep_the_service_accounts_pull_secrets() {
    let jobs = json!({"labels": {"team": "chart", "tier": "chart"}, "annotations": {"note": "$(POD_NAME)"}});
    let site = limited_site(json!({"jobs": jobs, "imagePullSecrets": [{"name": "charts"}]}));
    site.all::<ServiceAccount>().patch("default", json!({"imagePullSecrets": [{"name": "accounts"}]}));

    let restore =
        site.restore("undo", json!({"jobs": {"labels": {"team": "own"}, "resources": {"limits": {"cpu": 2}}}}));

    let template = stage_template(&site);
    let (metadata, pod) = (&template["metadata"], &template["spec"]);
    let given = [&metadata["labels"]["team"], &metadata["labels"]["tier"], &metadata["annotations"]["note"]];
    assert_eq!(given, ["own", "chart", "$(POD_NAME)"]);
    let expected = json!({"requests": {"cpu": "10m", "memory": "131073Ki"}, "limits": {"cpu": "2", "memory": "512Mi"}});
    assert_eq!(pod["containers"][0]["resources"], expected);
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "accounts"}, {"name": "charts"}]));
    restore.completed();
    assert_eq!(restore.warnings(), []);
    site.assert_restored();
}

#[test]
fn a_refused_pod_is_reported_and_a_limit_range_is_met_without_the_right_to_read_it() {
    let site = limited_site(json!({"rights": {"limitRanges": false}}));
    site.kubectl(&["label", "namespace", &site.namespace, "e2e.test/refuse-task=stage"]);
    let status = site.restore("refused", json!({})).failed(Reason::NotAdmitted);
    assert_mentions(&status.message, &["stage Job", "the test refuses this task", "spec.jobs"]);

    site.kubectl(&["label", "namespace", &site.namespace, "e2e.test/refuse-task-"]);
    let restore = site.restore("undo", json!({}));
    assert_eq!(stage_template(&site)["spec"]["containers"][0]["resources"]["requests"]["memory"], "300Mi");
    restore.completed();
    site.assert_restored();
}
