//! Kaniop itself, if `KANIOP` and `KANIOP_CRDS` were set.

use k8s_openapi::api::{
    core::v1::{Pod, Secret},
    rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding},
};
use serde_json::{Value, json};

use super::{SHELL_IMAGE, Site, claim_spec, cluster_wide, setting};

pub const ADMIN_SECRET: &str = "idm-admin-passwords";
/// It takes the place of Kaniop's own init container, which comes from a registry.
pub const CONFIGURE: &str = include_str!("../kaniop/configure.sh");

pub fn is_at_hand() -> bool {
    std::env::var_os("KANIOP_IMAGE").is_some()
}

/// It reads everywhere, and writes only where it is let in.
pub fn start(home: &Site) {
    // The label has these removed with the site.
    let metadata = json!({"name": home.namespace, "labels": {"app.kubernetes.io/instance": home.release()}});
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    cluster_wide::<ClusterRole>().create(json!({"metadata": metadata, "rules": [rule]}));
    cluster_wide::<ClusterRoleBinding>().create(binding(home, metadata, &home.namespace));
    let_in(home, home);
    // A debug build of Kanidm's client library otherwise exits when the server's version is not its own.
    let env = json!([{"name": "KANIDM_DEV_YOLO", "value": "1"}]);
    let container =
        json!({"name": "kaniop", "image": setting("KANIOP_IMAGE"), "command": ["/sbin/kaniop"], "env": env});
    home.all::<Pod>().create(json!({"metadata": {"name": "kaniop"}, "spec": {"containers": [container]}}));
}

pub fn let_in(home: &Site, site: &Site) {
    site.all::<RoleBinding>().create(binding(home, json!({"name": "kaniop"}), "cluster-admin"));
}

fn binding(home: &Site, metadata: Value, role: &str) -> Value {
    json!({
        "metadata": metadata,
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": home.namespace, "name": "default"}],
    })
}

/// Creates the Kanidm `idm`, with what this cluster needs added to `spec`.
pub fn deploy(site: &Site, mut spec: Value) {
    spec["storage"] = json!({"volumeClaimTemplate": {"spec": claim_spec()}});
    spec["initContainers"] = json!([{"name": "kanidm-generate-replication-config", "image": SHELL_IMAGE, "command": ["sh", "-c", CONFIGURE]}]);
    let kanidm =
        json!({"apiVersion": "kaniop.rs/v1beta1", "kind": "Kanidm", "metadata": {"name": "idm"}, "spec": spec});
    site.try_manifest(&["create"], kanidm).success();
}

pub fn admin_password(site: &Site) -> Option<String> {
    String::from_utf8(site.all::<Secret>().find(ADMIN_SECRET)?.data?.remove("IDM_ADMIN_PASSWORD")?.0).ok()
}
