//! Fetches from a Job's log a report that was too long for its termination message.

use std::collections::BTreeMap;

use api::{Uid, protocol::Report};
use k8s_openapi::api::core::v1 as core;
use kube::{Api, api::LogParams};
use tracing::warn;

use crate::{
    jobs::AGENT_CONTAINER,
    operator::request::send,
    plan::world::{ContainerState, Pod},
};

/// By pod. Each log is asked for once: the shortened report stands in for one that cannot be had.
#[derive(Default)]
pub struct Reports(BTreeMap<Uid, Option<String>>);

impl Reports {
    pub async fn complete(&mut self, api: &Api<core::Pod>, pods: &mut [Pod]) {
        self.0.retain(|uid, _| pods.iter().any(|pod| pod.uid == *uid));
        let params = LogParams { container: Some(AGENT_CONTAINER.to_owned()), ..LogParams::default() };
        for pod in pods {
            let ContainerState::Ended { message, .. } = &mut pod.container else { continue };
            if Report::is_partial(message) && !self.0.contains_key(&pod.uid) {
                let log = send(api.logs(pod.name.as_str(), &params)).await;
                let log = log.inspect_err(|error| warn!(%error, pod = %pod.name, "cannot read a Job's log")).ok();
                self.0.insert(pod.uid.clone(), log.and_then(|log| Report::message_in_log(message, &log)));
            }
            if let Some(Some(whole)) = self.0.get(&pod.uid) {
                message.clone_from(whole);
            }
        }
    }
}
