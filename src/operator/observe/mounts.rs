//! A pod that cannot mount a volume says nothing in its status. Only the kubelet's events do.

use api::Uid;
use k8s_openapi::api::core::v1::Event;
use kube::{Api, Client};

use super::cache::{Cache, Wake, all};
use crate::plan::world::{ContainerState, Pod};

/// How the kubelet says that an object or a key is missing, or that a volume is on another node. Other failures
/// to mount often pass.
const LASTING: [&str; 3] = ["\" not found", "references non-existent", "NodeAffinity"];

pub struct FailedMounts(Cache<(Uid, String)>);

impl FailedMounts {
    /// Nothing, without the right to watch events.
    pub async fn start(client: &Client, namespace: &str, wake: &Wake) -> Option<Self> {
        let keep = |event: Event| {
            let message = event.message.filter(|message| LASTING.iter().any(|words| message.contains(words)))?;
            Some((event.involved_object.uid?.into(), message))
        };
        let cache =
            Cache::start(Api::namespaced(client.clone(), namespace), all().fields("reason=FailedMount"), wake, keep);
        cache.ready().await.ok().map(|()| Self(cache))
    }

    pub fn explain(&self, pods: &mut [Pod]) {
        // A pod gets its address once its volumes are mounted.
        let is_mounting = |pod: &Pod| pod.address.is_none() && pod.container == ContainerState::Waiting;
        for (uid, message) in self.0.items() {
            if let Some(pod) = pods.iter_mut().find(|pod| pod.uid == uid && is_mounting(pod)) {
                pod.trouble.get_or_insert(message);
            }
        }
    }
}
