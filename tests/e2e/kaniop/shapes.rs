//! The objects that Kaniop makes for a Kanidm, with its names and labels.

use kube::Resource;
use serde_json::Value;

use super::kanidm::{Group, Kanidm, Role};
use crate::harness::{SHELL_IMAGE, claim_spec, json, kaniop};

pub const CERTIFICATE_KEY: &str = "tls.der.b64url";
pub const CONFIG_PATH: &str = "/run/kanidm/server.toml";
const REPLICATION_PORT: u16 = 8444;

/// On everything that belongs to the Kanidm `name`. Its Service selects by them.
pub fn cluster_labels(name: &str) -> Value {
    json!({
        "app.kubernetes.io/name": "kanidm",
        "app.kubernetes.io/managed-by": "kaniop-kanidm",
        "app.kubernetes.io/instance": name,
        "kanidm.kaniop.rs/cluster": name,
    })
}

pub fn group_labels(name: &str, group: &str) -> Value {
    let mut labels = cluster_labels(name);
    labels["kanidm.kaniop.rs/replica-group"] = group.into();
    labels
}

fn owned(kanidm: &Kanidm, name: &str, labels: Value) -> Value {
    json!({"name": name, "labels": labels, "ownerReferences": [kanidm.controller_owner_ref(&())]})
}

pub fn secret(kanidm: &Kanidm, name: &str, key: &str, value: &str) -> Value {
    json!({"metadata": owned(kanidm, name, cluster_labels("idm")), "stringData": {key: value}})
}

/// Headless. A member's name resolves only while it is ready.
pub fn service(kanidm: &Kanidm) -> Value {
    json!({
        "metadata": owned(kanidm, "idm", cluster_labels("idm")),
        "spec": {"clusterIP": "None", "selector": cluster_labels("idm"), "ports": [{"name": "https", "port": 8443}]},
    })
}

pub fn stateful_set(kanidm: &Kanidm, group: &Group) -> Value {
    let labels = group_labels("idm", &group.name);
    let config = json!({"name": "kanidm-config", "mountPath": "/run/kanidm"});
    let pod = json!({
        "initContainers": [{
            "name": "kanidm-generate-replication-config",
            "image": SHELL_IMAGE,
            "command": ["sh", "-c", kaniop::CONFIGURE],
            "env": peer_variables(kanidm, group),
            "volumeMounts": [config],
        }],
        "containers": [{
            "name": "kanidm",
            "image": kanidm.spec.image,
            "command": ["kanidmd", "server", "-c", CONFIG_PATH],
            "env": server_variables(kanidm, group),
            "ports": [
                {"name": "https", "containerPort": 8443},
                {"name": "replication", "containerPort": REPLICATION_PORT},
            ],
            // Kaniop probes every 10 s, which would only make these tests slow.
            "readinessProbe": {
                "httpGet": {"scheme": "HTTPS", "path": "/status", "port": "https"},
                "periodSeconds": 1, "timeoutSeconds": 10,
            },
            "volumeMounts": [
                {"name": "kanidm-data", "mountPath": "/data"},
                {"name": "kanidm-certs", "mountPath": "/etc/kanidm/tls", "readOnly": true},
                config,
            ],
        }],
        "volumes": [
            {"name": "kanidm-certs", "secret": {"secretName": "idm-tls", "defaultMode": 0o400}},
            {"name": "kanidm-config", "emptyDir": {}},
        ],
    });
    json!({
        "metadata": owned(kanidm, &group.stateful_set(), labels.clone()),
        "spec": {
            "replicas": group.replicas,
            "serviceName": "idm",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "kanidm-data"}, "spec": claim_spec()}],
        },
    })
}

fn variable(name: &str, value: impl serde::Serialize) -> Value {
    json!({"name": name, "value": value})
}

/// All but replication is configured by variables, so `server.toml` alone does not tell.
fn server_variables(kanidm: &Kanidm, group: &Group) -> Vec<Value> {
    let domain = &kanidm.spec.domain;
    vec![
        variable("KANIDM_REPLICATION_TASK_POLL_INTERVAL", "1"),
        variable("KANIDM_DOMAIN", domain),
        variable("KANIDM_ORIGIN", format!("https://{domain}")),
        variable("KANIDM_DB_PATH", "/data/kanidm.db"),
        variable("KANIDM_TLS_CHAIN", "/etc/kanidm/tls/tls.crt"),
        variable("KANIDM_TLS_KEY", "/etc/kanidm/tls/tls.key"),
        variable("KANIDM_BINDADDRESS", "0.0.0.0:8443"),
        variable("KANIDM_ROLE", group.role),
    ]
}

/// What `configure.sh` reads: each peer's certificate, host and link.
fn peer_variables(kanidm: &Kanidm, own: &Group) -> Vec<Value> {
    let namespace = kanidm.metadata.namespace.as_deref().expect("a namespace");
    let mut variables = vec![
        json!({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}),
        variable("REPLICATION_PORT", REPLICATION_PORT.to_string()),
        variable("KANIDM_CONFIG_PATH", CONFIG_PATH),
        variable("KANIDM_PRIMARY_NODE", kanidm.spec.primary()),
    ];
    for group in &kanidm.spec.replica_groups {
        for member in group.members() {
            let prefix = member.to_uppercase().replace('-', "_");
            let secret = json!({"name": format!("{member}-cert"), "key": CERTIFICATE_KEY, "optional": true});
            variables.extend([
                json!({"name": prefix, "valueFrom": {"secretKeyRef": secret}}),
                variable(&format!("{prefix}_TYPE"), link(own.role, group.role)),
                variable(&format!("{prefix}_HOST"), format!("{member}.idm.{namespace}.svc.cluster.local")),
            ]);
        }
    }
    for node in &kanidm.spec.external_replication_nodes {
        let prefix = format!("EXTERNAL_REPLICATION_NODE_{}", node.name);
        variables.extend([
            variable(&prefix, format!("repl://{}:{}", node.hostname, node.port)),
            variable(&format!("{prefix}_TYPE"), &node.link),
            json!({"name": format!("{prefix}_CERT"), "valueFrom": {"secretKeyRef": node.certificate}}),
        ]);
    }
    variables
}

fn link(own: Role, peer: Role) -> Option<&'static str> {
    match (own, peer) {
        (Role::WriteReplica, Role::WriteReplica) => Some("mutual-pull"),
        (Role::WriteReplica, Role::ReadOnlyReplica) => Some("allow-pull"),
        (Role::ReadOnlyReplica, Role::WriteReplica) => Some("pull"),
        (Role::ReadOnlyReplica, Role::ReadOnlyReplica) => None,
    }
}
