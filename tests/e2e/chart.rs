//! The chart: what it lets the operator do, and what it leaves behind.

use std::fs;

use k8s_openapi::api::rbac::v1::ClusterRole;

use crate::harness::*;

#[test]
fn a_packaged_chart_restores_in_a_restricted_namespace_with_roles_alone() {
    let site = Setup::members(2).restricted().without_operator().start();
    let folder = tempfile::tempdir().expect("a folder");
    let chart = repository(CHART);
    run("helm", &["package", &chart.to_string_lossy(), "--destination", &folder.path().to_string_lossy()]);
    let package = folder.path().join(format!("kanidm-restore-operator-{}.tgz", env!("CARGO_PKG_VERSION")));
    site.install_chart(&package.to_string_lossy(), json!({"networkPolicy": {"enabled": true}}));
    site.make_mistake();

    let restore = site.restore("undo", json!({}));
    restore.completed();
    site.assert_restored();

    assert_eq!(cluster_wide::<ClusterRole>().list(&format!("app.kubernetes.io/instance={}", site.release())), []);
    let operator = format!("--as=system:serviceaccount:{}:{}", site.namespace, site.release());
    let may = |right: &[&str]| site.try_kubectl(&[&["auth", "can-i", &operator], right].concat()).code == Some(0);
    assert!(may(&["delete", "pods"]));
    assert!(!may(&["delete", "pods", "--namespace=default"]));
    assert!(!may(&["get", "secrets"]) && !may(&["list", "secrets"]));
    assert!(!may(&["create", "pods", "--subresource=exec"]));

    run("helm", &["uninstall", &site.release(), "--namespace", &site.namespace]);
    assert_eq!(restore.status().phase, Phase::Completed);
}

#[test]
fn an_upgrade_changes_the_crd_and_an_uninstall_deletes_no_restore() {
    let site = Setup::members(0).without_operator().start();
    // A copy of the chart whose CRDs have a group of their own, since other tests are using the real ones.
    let group = format!("{}.example.com", site.namespace);
    let kind = format!("kanidmrestores.{group}");
    let folder = tempfile::tempdir().expect("a folder");
    let chart = folder.path().to_string_lossy();
    run("cp", &["-rT", &repository(CHART).to_string_lossy(), &chart]);
    let crds = ["kanidmrestores", "kanidmbackups", "kanidmbackupschedules"].map(|plural| {
        let file = folder.path().join(format!("files/{plural}.yaml"));
        let crd = fs::read_to_string(&file).expect("the chart's CRD");
        assert_eq!(crd, fs::read_to_string(repository(&format!("crds/{plural}.yaml"))).expect("the CRD"));
        (file, crd.replace("kanidm-restore.dev", &group), format!("{plural}.{group}"))
    });
    let install = |short_name: &str| {
        for (file, crd, _) in &crds {
            let renamed = crd.replace("- kdr", &format!("- {short_name}")).replace("- kdb", "- copied");
            fs::write(file, renamed).expect("the CRD is written");
        }
        site.install_chart(&chart, json!({"crds": {"install": true}, "replicas": 0}));
        site.kubectl(&["get", "crd", &kind, "-o=jsonpath={.spec.names.shortNames[0]}"])
    };

    assert_eq!(install("earlier"), "earlier");
    assert_eq!(install("later"), "later");

    let spec = json!({"targetRef": {"name": "idm"}, "source": {"local": {}}});
    let restore = json!({"apiVersion": format!("{group}/v1beta1"), "kind": "KanidmRestore", "metadata": {"name": "kept"}, "spec": spec});
    site.try_manifest(&["create"], restore).success();
    run("helm", &["uninstall", &site.release(), "--namespace", &site.namespace, "--wait"]);
    site.kubectl(&["get", &kind, "kept"]);
    for (.., name) in &crds {
        site.kubectl(&["delete", "crd", name]);
    }
}
