//! CSI volumes. No driver runs here, so their Jobs land on a node whose kubelet the test plays.

use api::protocol::Report;
use k8s_openapi::api::{
    core::v1::{PersistentVolume, PersistentVolumeClaim, Pod, SecretReference},
    storage::v1::StorageClass,
};
use kube::ResourceExt;
use serde_json::Value;

use super::lost_node::{DRIVER, LostNode};
use crate::harness::*;

/// A primary that is scaled to zero, on a CSI volume. The volume and its class are named after the namespace.
struct OnCsi {
    site: Site,
    node: LostNode,
}

impl OnCsi {
    fn start(expand_secret: Value) -> Self {
        let site = Setup::members(0).volume_rights().start();
        let node = LostNode::add(&site, "csi");
        site.patch_spec(json!({"template": {"spec": {"nodeName": node.name}}}));
        let name = &site.namespace;
        cluster_wide::<StorageClass>().create(json!({
            "metadata": {"name": name}, "provisioner": DRIVER, "allowVolumeExpansion": true,
            "parameters": {
                "csi.storage.k8s.io/controller-expand-secret-name": "${pvc.annotations['example.com/team']}-${pvc.name}",
                "csi.storage.k8s.io/controller-expand-secret-namespace": "${pvc.namespace}",
            },
        }));
        let (size, modes) = (json!({"storage": "1Gi"}), ["ReadWriteOnce"]);
        for volume in [name.clone(), format!("{name}-other")] {
            let csi = json!({"driver": DRIVER, "volumeHandle": volume, "controllerExpandSecretRef": expand_secret});
            let spec = json!({"storageClassName": name, "capacity": size, "accessModes": modes, "csi": csi});
            let metadata = json!({"name": volume, "labels": {OWNER_LABEL: name}});
            cluster_wide::<PersistentVolume>().create(json!({"metadata": metadata, "spec": spec}));
        }
        site.all::<PersistentVolumeClaim>().create(json!({
            "metadata": {"name": claim_of(0), "labels": {"app": "idm"}, "annotations": {"example.com/team": "blue"}},
            "spec": {"storageClassName": name, "volumeName": name, "accessModes": modes, "resources": {"requests": size}},
        }));
        site.kubectl(&["wait", "pvc", &claim_of(0), "--for=jsonpath={.status.phase}=Bound", "--timeout=5m"]);
        Self { site, node }
    }

    /// Has a restore grow the claim, and returns the expansion Secret that its volume then names.
    fn grow(&self) -> Option<SecretReference> {
        let Self { site, node } = self;
        let restore = site.restore("grow", json!({"growVolume": true}));
        let pod = wait_for("the stage pod", || site.all::<Pod>().list(&format!("{}=stage", keys::TASK)).pop());
        let container = &pod.spec.as_ref().expect("a spec").containers[0];
        let message = Report::OutOfSpace { needed: 600 << 20, available: 100 << 20 }.message_within(Report::room(1));
        let ended = json!({
            "name": container.name, "image": container.image, "imageID": "", "ready": false, "restartCount": 0,
            "state": {"terminated": {"exitCode": 0, "message": message}},
        });
        node.report(site, &[&pod.name_any()], json!({"phase": "Succeeded", "containerStatuses": [ended]}));
        assert_mentions(&follow_advice(&restore.reports(Reason::GrowingVolume).message), &[&claim_of(0)]);
        site.await_event("ExpandedClaim", &claim_of(0));
        self.expand_secret(&site.namespace)
    }

    fn expand_secret(&self, volume: &str) -> Option<SecretReference> {
        cluster_wide::<PersistentVolume>().get(volume).spec?.csi?.controller_expand_secret_ref
    }
}

fn secret(namespace: &str, name: &str) -> Option<SecretReference> {
    Some(SecretReference { namespace: Some(namespace.into()), name: Some(name.into()) })
}

#[test]
fn a_volume_that_must_grow_gets_its_classs_expansion_secret_and_no_other_volume_does() {
    let csi = OnCsi::start(Value::Null);
    let namespace = &csi.site.namespace;
    assert_eq!(csi.grow(), secret(namespace, "blue-data-idm-0"));
    csi.site.await_event("SetExpandSecret", "blue-data-idm-0");
    assert_eq!(csi.expand_secret(&format!("{namespace}-other")), None);
}

#[test]
fn a_volume_that_has_an_expansion_secret_or_is_terminating_is_left_as_it_is() {
    let named = OnCsi::start(json!({"namespace": "storage", "name": "own"}));
    assert_eq!(named.grow(), secret("storage", "own"));
    drop(named);

    let terminating = OnCsi::start(Value::Null);
    cluster_wide::<PersistentVolume>().delete(&terminating.site.namespace);
    assert_eq!(terminating.grow(), None);
}

#[test]
fn a_volume_that_is_attached_elsewhere_is_named_until_the_deadline_and_never_detached() {
    let OnCsi { site, node: _node } = &OnCsi::start(Value::Null);
    let elsewhere = LostNode::add(site, "elsewhere");
    elsewhere.attach(&site.namespace);

    let restore = site.restore("undo", json!({}));
    assert_mentions(&restore.reports(Reason::VolumeAttachedElsewhere).message, &[&elsewhere.name, &claim_of(0)]);
    site.await_event("VolumeAttachedElsewhere", &elsewhere.name);
    restore.edit(json!({"timeouts": {"staging": "15s"}}));
    let status = restore.until("the deadline", |status| {
        // A live kubelet would end a pod that never started as soon as it is deleted.
        for pod in site.all::<Pod>().list(keys::TASK).iter().filter(|pod| pod.metadata.deletion_timestamp.is_some()) {
            site.try_kubectl(&["delete", "pod", &pod.name_any(), "--force"]);
        }
        status.phase == Phase::Failed
    });
    assert_eq!((status.reason, status.data), (Some(Reason::StagingTimedOut), Data::Untouched));
    assert_mentions(&status.message, &[&elsewhere.name]);
    assert!(elsewhere.is_attached(), "a detach was forced");
}
