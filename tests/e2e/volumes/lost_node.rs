//! A node that no kubelet answers for. Its pods never start and never end, unless a test says so.

use k8s_openapi::api::{core::v1::Node, storage::v1::VolumeAttachment};
use serde_json::Value;

use crate::harness::*;

pub const DRIVER: &str = "csi.example.com";

/// Removed when dropped, with its attachment.
pub struct LostNode {
    pub name: String,
}

impl LostNode {
    /// It is cordoned, so only a pod that names it lands there.
    pub fn add(site: &Site, suffix: &str) -> Self {
        let name = format!("{}-{suffix}", site.namespace);
        cluster_wide::<Node>().create(json!({"metadata": {"name": name}, "spec": {"unschedulable": true}}));
        Self { name }
    }

    /// Ties a volume to this node, by a VolumeAttachment that has the node's name.
    pub fn attach(&self, volume: &str) {
        let spec = json!({"attacher": DRIVER, "nodeName": self.name, "source": {"persistentVolumeName": volume}});
        cluster_wide::<VolumeAttachment>().create(json!({"metadata": {"name": self.name}, "spec": spec}));
    }

    pub fn is_attached(&self) -> bool {
        let attachment = cluster_wide::<VolumeAttachment>().find(&self.name);
        attachment.is_some_and(|attachment| attachment.metadata.deletion_timestamp.is_none())
    }

    /// The spec of a pod on this node that mounts a member's claim.
    pub fn holder_spec(&self, site: &Site, ordinal: usize) -> Value {
        let mut spec = site.holder_spec(ordinal, "true");
        spec["nodeName"] = self.name.as_str().into();
        spec
    }

    /// Writes the status of these pods, as the node's kubelet would.
    pub fn report(&self, site: &Site, pods: &[&str], status: Value) {
        let patch = json!({"status": status}).to_string();
        site.kubectl(&[&["patch", "--subresource=status", "--type=merge", "-p", &patch, "pod"], pods].concat());
    }
}

impl Drop for LostNode {
    fn drop(&mut self) {
        cluster_wide::<VolumeAttachment>().delete(&self.name);
        cluster_wide::<Node>().delete(&self.name);
    }
}
