//! The members' pods and their StatefulSet. Ordinal 0 is the primary.

use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::Pod,
};
use kube::ResourceExt;
use serde_json::json;

use super::{Site, wait_until};

pub fn member(ordinal: usize) -> String {
    format!("idm-{ordinal}")
}

pub fn claim_of(ordinal: usize) -> String {
    format!("data-idm-{ordinal}")
}

pub(super) fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|c| c.type_ == "Ready" && c.status == "True")
}

impl Site {
    /// The member's own pod: never a placeholder that has taken its name.
    pub fn pod(&self, ordinal: usize) -> Option<Pod> {
        if self.is_deployment {
            return self.all::<Pod>().list("app=idm").into_iter().max_by_key(|pod| pod.creation_timestamp());
        }
        let pod = self.all::<Pod>().find(&member(ordinal))?;
        pod.labels().contains_key("app").then_some(pod)
    }

    pub fn is_ready(&self, ordinal: usize) -> bool {
        self.pod(ordinal).is_some_and(|pod| is_ready(&pod))
    }

    /// Each member's pod UID and restart count: equal values mean that none was stopped.
    pub fn incarnations(&self) -> Vec<Option<(String, i32)>> {
        let incarnation = |ordinal| {
            let pod = self.pod(ordinal)?;
            Some((pod.uid()?, pod.status?.container_statuses?.iter().map(|c| c.restart_count).sum()))
        };
        (0..self.members).map(incarnation).collect()
    }

    /// The StatefulSet's `spec.replicas`.
    pub fn replicas(&self) -> usize {
        serde_json::from_value(self.workload()["spec"]["replicas"].take()).expect("a count")
    }

    /// The StatefulSet or the Deployment.
    pub fn workload(&self) -> serde_json::Value {
        if self.is_deployment {
            json!(self.all::<Deployment>().get("idm"))
        } else {
            json!(self.all::<StatefulSet>().get("idm"))
        }
    }

    /// Merges `patch` into the StatefulSet's spec, and does not wait.
    pub fn patch_spec(&self, patch: serde_json::Value) {
        let patch = json!({"spec": patch});
        if self.is_deployment {
            self.all::<Deployment>().patch("idm", patch)
        } else {
            self.all::<StatefulSet>().patch("idm", patch)
        }
    }

    /// Scales, and waits until exactly that many members run.
    pub fn scale(&self, replicas: usize) {
        let before = self.replicas();
        self.patch_spec(json!({"replicas": replicas}));
        for ordinal in replicas..before {
            wait_until("a member to go", || {
                self.all::<Pod>().delete(&member(ordinal));
                self.pod(ordinal).is_none()
            });
        }
        self.await_members();
    }

    /// Deletes a member's pod, and waits until that pod is gone. A Deployment would start the next beside it, so it is
    /// restarted as by `kubectl rollout restart`.
    pub fn delete_pod(&self, ordinal: usize) {
        let uid = || self.pod(ordinal).and_then(|pod| pod.uid());
        let old = uid();
        match self.is_deployment {
            true => self.patch_spec(json!({"template": {"metadata": {"annotations": {"e2e.test/replaces": old}}}})),
            false => self.all::<Pod>().delete(&member(ordinal)),
        }
        wait_until("the pod to go", || uid() != old);
    }

    pub fn await_members(&self) {
        for ordinal in 0..self.replicas() {
            wait_until(&format!("{} to be ready", member(ordinal)), || self.is_ready(ordinal));
        }
    }

    /// Runs `kanidmd ARGS` in a member.
    pub fn kanidmd(&self, ordinal: usize, args: &[&str]) -> String {
        let pod = self.pod(ordinal).expect("a pod").name_any();
        self.kubectl(&[&["exec", &pod, "-c", "kanidm", "--", "/sbin/kanidmd"], args].concat())
    }
}
