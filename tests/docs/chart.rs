//! What the chart renders: its alerts, dashboard, drills and rights.

use std::fs;

use k8s_openapi::api::rbac::v1::ClusterRole;
use serde_json::{Value, json};

use crate::{CHART, repository, tool};

/// The chart's objects of one kind, for these values.
fn rendered(kind: &str, values: &Value) -> Result<Vec<Value>, String> {
    let text = tool("helm", &["template", "test", CHART, "--set-json", &values.to_string()])?;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    Ok(objects.into_iter().filter(|object| object["kind"] == kind).collect())
}

#[test]
fn the_charts_alerts_pass_their_promtool_tests() {
    let values = json!({
        "monitoring": {"prometheusRule": {"enabled": true, "drillOverdueHours": 3, "backupOverdueHours": 2}},
        "drills": {"targets": [{"namespace": "idp", "name": "idm"}]},
    });
    let folder = tempfile::tempdir().unwrap();
    let tests = folder.path().join("tests.yaml");
    fs::write(folder.path().join("rules.yaml"), rendered("PrometheusRule", &values).unwrap()[0]["spec"].to_string())
        .unwrap();
    fs::copy(repository("tests/docs/alerts.yaml"), &tests).unwrap();
    tool("promtool", &["test", "rules", tests.to_str().unwrap()]).unwrap_or_else(|said| panic!("{said}"));
}

#[test]
fn every_query_of_the_dashboard_is_valid() {
    let config_map = &rendered("ConfigMap", &json!({"monitoring": {"dashboard": {"enabled": true}}})).unwrap()[0];
    let dashboard: Value = serde_json::from_str(config_map["data"]["kanidm-restore.json"].as_str().unwrap()).unwrap();
    let as_rule = |panel: &Value| json!({"record": "panel", "expr": panel["targets"][0]["expr"]});
    let rules: Vec<_> = dashboard["panels"].as_array().unwrap().iter().map(as_rule).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!({"groups": [{"name": "panels", "rules": rules}]}).to_string()).unwrap();
    let checked = tool("promtool", &["check", "rules", "--lint=none", file.path().to_str().unwrap()]).unwrap();
    assert!(checked.contains(&format!("{} rules found", rules.len())), "{checked}");
}

#[test]
fn the_service_monitor_selects_the_service_and_keeps_the_targets_namespace() {
    let values = json!({"monitoring": {"serviceMonitor": {"enabled": true, "labels": {"release": "p"}}}});
    let (monitor, service) =
        (&rendered("ServiceMonitor", &values).unwrap()[0], &rendered("Service", &values).unwrap()[0]);
    for (key, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][key], value);
    }
    let endpoint = &monitor["spec"]["endpoints"][0];
    assert_eq!(endpoint["port"], service["spec"]["ports"][0]["name"]);
    assert_eq!((&endpoint["honorLabels"], &monitor["metadata"]["labels"]["release"]), (&json!(true), &json!("p")));
}

#[test]
fn a_drill_takes_its_own_settings_over_the_shared_ones() {
    let source = json!({"s3": {"bucket": "b", "path": "$(HOME)"}});
    let target = json!({"namespace": "idp", "name": "a".repeat(63), "schedule": "@hourly", "source": source});
    let job = &rendered("CronJob", &json!({"drills": {"maxAge": "2h", "targets": [target]}})).unwrap()[0];
    assert!(job["metadata"]["name"].as_str().unwrap().len() <= 52);
    assert_eq!(job["spec"]["schedule"], "@hourly");
    let args = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"].to_string();
    assert!(args.contains(r#"\"maxAge\":\"2h\""#) && args.contains("$$(HOME)") && !args.contains("local"), "{args}");
}

#[test]
fn a_target_can_have_a_drill_of_each_source_and_the_first_stays_as_it_was() {
    let local = json!({"namespace": "idp", "name": "idm", "kind": "Deployment"});
    let s3 = json!({"namespace": "idp", "name": "idm", "source": {"s3": {"bucket": "b"}}});
    let jobs = |targets| rendered("CronJob", &json!({"drills": {"targets": targets}})).unwrap();
    let both = jobs(json!([local, s3]));
    assert_eq!(both[0], jobs(json!([local]))[0]);
    assert_ne!(both[0]["metadata"]["name"], both[1]["metadata"]["name"]);
    assert!(!both[0].to_string().contains("--name=") && both[1].to_string().contains("--name=s3-"));
}

#[test]
fn a_drill_that_could_never_run_is_refused_at_install() {
    let target = json!({"namespace": "idp", "name": "idm"});
    for (values, why) in [
        (json!({"namespaces": ["other"], "drills": {"targets": [target]}}), "does not watch idp"),
        (json!({"drills": {"targets": [target, target]}}), "twice"),
        (json!({"drills": {"maxAge": "1 day"}}), "maxAge"),
    ] {
        let error = rendered("CronJob", &values).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_default_install_has_the_rights_for_retain_and_both_remedies() {
    let rbac = tool("helm", &["template", CHART, "--show-only=templates/rbac.yaml"]).unwrap();
    let roles = rbac.split("\n---\n").filter_map(|text| serde_saphyr::from_str::<ClusterRole>(text).ok());
    let rules: Vec<_> = roles.flat_map(|role| role.rules.unwrap_or_default()).collect();
    for (verb, resource) in [
        ("patch", "persistentvolumes"),
        ("list", "storageclasses"),
        ("list", "volumeattachments"),
        ("patch", "persistentvolumeclaims"),
        ("delete", "pods"),
    ] {
        let granted = rules.iter().any(|rule| {
            rule.verbs.iter().any(|name| name == verb) && rule.resources.iter().flatten().any(|name| name == resource)
        });
        assert!(granted, "it cannot {verb} {resource}");
    }
}

#[test]
fn limit_ranges_are_read_unless_that_is_turned_off() {
    for granted in [true, false] {
        let roles = rendered("Role", &json!({"namespaces": ["idp"], "rights": {"limitRanges": granted}})).unwrap();
        assert_eq!(json!(roles).to_string().contains("limitranges"), granted);
    }
}

#[test]
fn backups_can_be_turned_off_whole_and_the_transfer_role_is_opt_in() {
    let text = |values: Value| tool("helm", &["template", CHART, "--set-json", &values.to_string()]).unwrap();
    for (values, is_on) in [(json!({"replicas": 1}), true), (json!({"backups": {"enabled": false}}), false)] {
        let text = text(values);
        for part in [
            "--backups=true",
            "name: kanidmbackupschedules.kanidm-restore.dev",
            "kanidmbackups/status",
            ", kanidmbackupschedules]",
        ] {
            assert_eq!(text.contains(part), is_on, "{part}");
        }
        assert!(!text.contains("portforward"));
    }
    let roles = rendered("ClusterRole", &json!({"userRoles": {"transfer": true}})).unwrap();
    let forwarding: Vec<_> = roles.iter().filter(|role| role.to_string().contains("portforward")).collect();
    assert!(matches!(forwarding[..], [role] if role["metadata"]["name"].as_str().unwrap().ends_with("-transfer")));
}
