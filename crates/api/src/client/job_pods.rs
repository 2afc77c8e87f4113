//! Finds the pod of a Job that sends or receives a file, or of the journal, and forwards a port to it.

use hyper::StatusCode;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{ListParams, Portforwarder},
    client::UpgradeConnectionError,
};

use super::{Error, Objects, in_time, within_deadline};
use crate::{keys, protocol::TaskKind};

pub type JobPods = Objects<Pod>;

impl JobPods {
    /// The names of the pods in which a container runs, for this task of the object with this UID.
    pub async fn running(&self, owner: &str, task: TaskKind) -> Result<Vec<String>, Error> {
        self.with_labels(&format!("{}={owner},{}={task}", keys::RESTORE_UID, keys::TASK)).await
    }

    /// The same, for any label selector.
    pub async fn with_labels(&self, selector: &str) -> Result<Vec<String>, Error> {
        let is_running = |pod: &Pod| {
            let containers =
                pod.status.iter().flat_map(|it| it.init_container_statuses.iter().chain(&it.container_statuses));
            containers.flatten().any(|container| container.state.as_ref().is_some_and(|state| state.running.is_some()))
        };
        let pods = in_time(self.api.list(&ListParams::default().labels(selector))).await?;
        Ok(pods.into_iter().filter(is_running).map(|pod| pod.name_any()).collect())
    }

    pub async fn forward(&self, pod: &str, port: u16) -> Result<Portforwarder, Error> {
        match within_deadline(self.api.portforward(pod, &[port])).await? {
            Err(kube::Error::UpgradeConnection(UpgradeConnectionError::ProtocolSwitch(StatusCode::FORBIDDEN))) => {
                Err(Error::Forbidden(format!("cannot forward a port to pod {pod}")))
            }
            answer => Ok(answer?),
        }
    }
}
