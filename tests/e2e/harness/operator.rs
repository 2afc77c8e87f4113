//! Installs, kills and restarts a test's operator.

use std::{fs, process::Command};

use k8s_openapi::api::{
    apps::v1::Deployment,
    coordination::v1::Lease,
    core::v1::{Namespace, Pod},
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use kube::ResourceExt;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    Site,
    cluster::{cluster_wide, merge, namespaced, repository, run, setting},
    members::is_ready,
    wait_for, wait_until,
};
use crate::support::server::Outcome;

pub const CHART: &str = "deploy/helm/kanidm-restore-operator";
const SELECTOR: &str = "app.kubernetes.io/component=operator";

impl Site {
    /// The Helm release, which is named after the namespace so that cluster-wide names differ.
    pub fn release(&self) -> String {
        format!("{}-kanidm-restore-operator", self.namespace)
    }

    /// Installs or upgrades the chart, with `patch` merged into the tests' values.
    pub fn install_operator(&self, patch: Value) {
        self.install_chart(&repository(CHART).to_string_lossy(), patch);
    }

    /// The same, from any chart folder or package.
    pub fn install_chart(&self, chart: &str, patch: Value) {
        let image = setting("OPERATOR_IMAGE");
        let (repository, tag) = image.rsplit_once(':').expect("a tag");
        let mut values = json!({
            "image": {"repository": repository, "tag": tag},
            "namespaces": [self.namespace],
            "crds": {"install": false},
        });
        merge(&mut values, patch);
        let file = NamedTempFile::new().expect("a file");
        fs::write(&file, values.to_string()).expect("the values are written");
        let mut helm = Command::new("helm");
        helm.args(["upgrade", "--install", &self.release(), chart])
            .args(["--namespace", &self.operator_namespace, "--create-namespace"])
            .args(["--disable-openapi-validation", "--values"])
            .arg(file.path());
        Outcome::of(&mut helm).success();
        self.await_operator();
    }

    pub fn operator_pods(&self) -> Vec<Pod> {
        namespaced(&self.operator_namespace).list(SELECTOR)
    }

    pub fn operator_log(&self) -> String {
        let mut logs = Command::new("kubectl");
        logs.args(["logs", "--namespace", &self.operator_namespace, "-l", SELECTOR, "--tail=40"]);
        Outcome::of(&mut logs).log
    }

    /// The pod that holds the lease.
    pub fn leader(&self) -> Pod {
        wait_for("a leader", || {
            let lease = namespaced::<Lease>(&self.operator_namespace).find(&self.release())?;
            let holder = lease.spec?.holder_identity?;
            self.operator_pods().into_iter().find(|pod| holder.contains(&pod.name_any()))
        })
    }

    /// Ends the operator with SIGKILL, and keeps it down.
    pub fn kill_operator(&self) {
        let pods = self.operator_pods();
        // Frozen first, so that it sees no SIGTERM, and the kubelet does not start it again.
        pods.iter().for_each(|pod| signal(pod, "STOP"));
        self.scale_operator(0);
        pods.iter().for_each(|pod| signal(pod, "KILL"));
        wait_until("the operator to go", || self.operator_pods().is_empty());
        // Spares its successor the wait for the lease to run out.
        namespaced::<Lease>(&self.operator_namespace).delete(&self.release());
    }

    pub fn start_operator(&self) {
        self.scale_operator(1);
        self.await_operator();
    }

    /// Stops the leader where it is, as a lost node would, and returns its name.
    pub fn freeze_leader(&self) -> String {
        let leader = self.leader();
        signal(&leader, "STOP");
        leader.name_any()
    }

    pub fn signal_member(&self, ordinal: usize, name: &str) {
        signal(&self.pod(ordinal).expect("a pod"), name);
    }

    fn scale_operator(&self, replicas: u32) {
        namespaced::<Deployment>(&self.operator_namespace)
            .patch(&self.release(), json!({"spec": {"replicas": replicas}}));
    }

    fn await_operator(&self) {
        wait_until("the operator to be ready", || {
            let deployment = namespaced::<Deployment>(&self.operator_namespace).get(&self.release());
            let wanted = deployment.spec.and_then(|spec| spec.replicas).expect("replicas");
            let status = deployment.status.unwrap_or_default();
            // Just after an upgrade, the pods that are ready are the old ones.
            let rolled_out = status.observed_generation == deployment.metadata.generation
                && [status.updated_replicas, status.replicas].map(Option::unwrap_or_default) == [wanted; 2];
            let pods = self.operator_pods();
            rolled_out && i32::try_from(pods.len()) == Ok(wanted) && pods.iter().all(is_ready)
        });
    }

    /// Removes what deleting the test's namespace would not.
    pub(super) fn uninstall_operator(&self) {
        let ours = format!("app.kubernetes.io/instance={}", self.release());
        for binding in cluster_wide::<ClusterRoleBinding>().list(&ours) {
            cluster_wide::<ClusterRoleBinding>().delete(&binding.name_any());
        }
        for role in cluster_wide::<ClusterRole>().list(&ours) {
            cluster_wide::<ClusterRole>().delete(&role.name_any());
        }
        if self.operator_namespace == self.namespace {
            namespaced::<Deployment>(&self.namespace).delete(&self.release());
        } else {
            cluster_wide::<Namespace>().delete(&self.operator_namespace);
            wait_until("the operator to go", || self.operator_pods().is_empty());
        }
    }
}

fn signal(pod: &Pod, name: &str) {
    let statuses = pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten());
    for id in statuses.filter_map(|status| status.container_id.as_ref()) {
        let id = id.trim_start_matches("containerd://");
        run("ctr", &["-n", "k8s.io", "tasks", "kill", "--signal", name, id]);
    }
}
