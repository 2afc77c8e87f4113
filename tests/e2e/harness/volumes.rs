//! The members' claims, the folders behind them, and what can pin them.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{PersistentVolume, PersistentVolumeClaim, Pod},
    storage::v1::StorageClass,
};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    SHELL_IMAGE, Site, claim_of,
    cluster::{cluster_wide, setting},
    wait_for,
};

/// A PersistentVolume that has a test's namespace in this label is removed with it.
pub const OWNER_LABEL: &str = "e2e.test/namespace";

pub const NODE1: &str = "node1";
pub const NODE2: &str = "node2";

/// A small claim of the default class.
pub fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

impl Site {
    /// The folder behind a member's claim, which the member sees as `/data`.
    pub fn volume(&self, ordinal: usize) -> PathBuf {
        self.folder_of(&claim_of(ordinal))
    }

    /// Waits until `claim` is bound.
    pub fn volume_of(&self, claim: &str) -> PersistentVolume {
        let name =
            wait_for("the claim to be bound", || self.all::<PersistentVolumeClaim>().find(claim)?.spec?.volume_name);
        cluster_wide().get(&name)
    }

    pub fn folder_of(&self, claim: &str) -> PathBuf {
        let spec = self.volume_of(claim).spec.expect("a spec");
        let node = if json!(spec.node_affinity).to_string().contains(NODE2) { NODE2 } else { NODE1 };
        let local = spec.local.map(|local| local.path);
        seen_from_here(node, &local.or(spec.host_path.map(|host| host.path)).expect("a folder"))
    }

    /// Overwrites a stopped member's database with garbage.
    pub fn corrupt_database(&self, ordinal: usize) {
        let volume = self.volume(ordinal);
        for side_file in ["kanidm.db-wal", "kanidm.db-shm"] {
            let _ = fs::remove_file(volume.join(side_file));
        }
        fs::write(volume.join("kanidm.db"), [0x55; 8192]).expect("the database is overwritten");
    }

    /// Every file that restores have left on the primary's volume.
    pub fn files_of_restores(&self) -> Vec<String> {
        files_under(&self.volume(0).join(".kanidm-restore"))
    }

    /// The databases that restores have replaced on a member's volume, and kept.
    pub fn kept_databases(&self, ordinal: usize) -> Vec<String> {
        databases_under(&self.volume(ordinal).join(".kanidm-restore/previous"))
    }

    /// Every other database that a restore has left on the primary's volume.
    pub fn staged_databases(&self) -> Vec<String> {
        let kept = self.kept_databases(0);
        let mut all = databases_under(&self.volume(0).join(".kanidm-restore"));
        all.retain(|path| !kept.contains(path));
        all
    }

    /// Adds a claim with [`claim_spec`].
    pub fn add_claim(&self, metadata: Value) -> PersistentVolumeClaim {
        self.all().create(json!({"metadata": metadata, "spec": claim_spec()}))
    }

    pub fn claim_uid(&self, ordinal: usize) -> Option<String> {
        self.all::<PersistentVolumeClaim>().find(&claim_of(ordinal))?.uid()
    }

    pub fn claim_uids(&self) -> Vec<Option<String>> {
        (0..self.members).map(|ordinal| self.claim_uid(ordinal)).collect()
    }

    /// Makes `finalizers` the claim's only ones, beside Kubernetes' own.
    pub fn set_finalizers(&self, ordinal: usize, finalizers: &[&str]) {
        let claims = self.all::<PersistentVolumeClaim>();
        wait_for("the finalizers to be set", || {
            let claim = claims.get(&claim_of(ordinal));
            let kept = claim.finalizers().iter().map(String::as_str);
            let kept = kept.filter(|name| name.starts_with("kubernetes.io/"));
            let all: Vec<_> = kept.chain(finalizers.iter().copied()).collect();
            let patch = json!({"metadata": {"resourceVersion": claim.resource_version(), "finalizers": all}});
            claims.try_patch(&claim_of(ordinal), patch).ok()
        });
    }

    /// The spec of a pod that mounts a member's claim and runs `script`.
    pub fn holder_spec(&self, ordinal: usize, script: &str) -> Value {
        json!({
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [{
                "name": "holder", "image": SHELL_IMAGE, "command": ["sh", "-c", script],
                "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            }],
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim_of(ordinal)}}],
        })
    }

    /// Runs a Job that mounts a member's claim and exits with `code`. Returns its finished pod's name.
    pub fn finished_job(&self, name: &str, ordinal: usize, code: u8) -> String {
        let template = json!({"spec": self.holder_spec(ordinal, &format!("exit {code}"))});
        self.all::<Job>()
            .create(json!({"metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": template}}));
        wait_for("the Job's pod to finish", || {
            let pod = self.all::<Pod>().list(&format!("job-name={name}")).pop()?;
            let phase = pod.status.as_ref()?.phase.as_deref()?;
            matches!(phase, "Succeeded" | "Failed").then(|| pod.name_any())
        })
    }

    pub(super) fn add_static_class(&self, spare: usize, on_node2: Option<usize>) {
        cluster_wide::<StorageClass>().create(json!({
            "metadata": {"name": self.namespace},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        }));
        let node_of = |ordinal| if on_node2 == Some(ordinal) { NODE2 } else { NODE1 };
        for ordinal in 0..self.members {
            self.add_static_volume(json!({"namespace": self.namespace, "name": claim_of(ordinal)}), node_of(ordinal));
        }
        for _ in 0..spare {
            self.add_static_volume(Value::Null, node_of(1));
        }
    }

    /// Reserved for `claim`, or spare if that is null.
    pub fn add_static_volume(&self, claim: Value, node: &str) {
        let name = format!("{}-{:08x}", self.namespace, fastrand::u32(..));
        let path = format!("/tmp/hostpath_pv/{name}");
        let folder = seen_from_here(node, &path);
        fs::create_dir(&folder).expect("a folder");
        fs::set_permissions(&folder, Permissions::from_mode(0o750)).expect("its mode is set");
        let node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
        cluster_wide::<PersistentVolume>().create(json!({
            "metadata": {"name": name, "labels": {OWNER_LABEL: self.namespace}},
            "spec": {
                "storageClassName": self.namespace, "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
                "local": {"path": path}, "claimRef": claim,
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [node]}]}},
            },
        }));
    }

    pub(super) fn remove_static_class(&self) {
        let volumes = cluster_wide::<PersistentVolume>();
        for volume in volumes.list(&format!("{OWNER_LABEL}={}", self.namespace)) {
            volumes.delete(&volume.name_any());
        }
        cluster_wide::<StorageClass>().delete(&self.namespace);
    }
}

/// The tests run on node1.
fn seen_from_here(node: &str, path: &str) -> PathBuf {
    if node == NODE1 { path.into() } else { format!("{}/{node}/mnt{path}", setting("CLUSTER_STATE")).into() }
}

fn databases_under(folder: &Path) -> Vec<String> {
    files_under(folder).into_iter().filter(|path| path.ends_with(".db")).collect()
}

/// At any depth. A folder that is missing has none.
fn files_under(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path.display().to_string()] }).collect()
}
