//! What a test's namespace starts with.

use std::{fs, os::unix::fs::chown};

use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{ConfigMap, Namespace, PersistentVolumeClaim, Secret, Service},
};
use serde_json::{Value, json};

use super::{
    Site, claim_of,
    cluster::{cluster_wide, lock_file, merge, setting},
    member,
    prepared::{MOST_MEMBERS, Prepared},
};

/// Busybox.
pub const SHELL_IMAGE: &str = "localhost/busybox:local";
const MANIFEST: &str = include_str!("../../../scripts/lib/members.yaml");
const POLL: &str = "task_poll_interval = 1\n";
const KANIDM_USER: u32 = 389;

#[must_use]
pub struct Setup {
    members: usize,
    services: [Value; 2],
    stateful_set: Value,
    namespace_labels: Value,
    /// With static volumes, how many are spare.
    spare_volumes: Option<usize>,
    /// The member whose volume is on node2, if any is.
    on_node2: Option<usize>,
    user: Option<u32>,
    values: Option<Value>,
    cluster_wide: bool,
    is_deployment: bool,
}

impl Setup {
    /// The StatefulSet `idm` of `scripts/lib/members.yaml`, and an operator for this namespace alone.
    pub fn members(members: usize) -> Self {
        assert!(members <= MOST_MEMBERS);
        assert!(MANIFEST.contains(POLL));
        let manifest =
            MANIFEST.replace("@SERVER_IMAGE@", &setting("SERVER_IMAGE")).replace("@SHELL_IMAGE@", SHELL_IMAGE);
        let mut documents = manifest.split("\n---\n").map(|text| serde_saphyr::from_str::<Value>(text).expect("YAML"));
        let mut next = || documents.next().expect("two Services and a StatefulSet");
        let setup = Self {
            members,
            services: [next(), next()],
            stateful_set: next(),
            namespace_labels: json!({}),
            spare_volumes: None,
            on_node2: None,
            user: None,
            values: Some(json!({})),
            cluster_wide: false,
            is_deployment: false,
        };
        let setup = setup.spec(json!({"replicas": members}));
        if std::env::var_os("DEFAULT_POLL").is_some() { setup.default_poll() } else { setup }
    }

    /// Merges `patch` into the StatefulSet's spec.
    pub fn spec(self, patch: Value) -> Self {
        self.edit(|spec| merge(spec, patch))
    }

    /// Merges `patch` into the claim template's spec.
    pub fn claims(self, patch: Value) -> Self {
        self.edit(|spec| merge(&mut spec["volumeClaimTemplates"][0]["spec"], patch))
    }

    /// Adds `item` to a list of the pod's spec, such as `containers`.
    pub fn push(self, list: &str, item: Value) -> Self {
        self.edit(|spec| {
            let list = spec["template"]["spec"][list].as_array_mut();
            list.expect("a list").push(item);
        })
    }

    /// Changes the StatefulSet's spec in any other way.
    pub fn edit(mut self, change: impl FnOnce(&mut Value)) -> Self {
        change(&mut self.stateful_set["spec"]);
        self
    }

    /// Leaves Kanidm to poll its peers every 15 s, as it does by default.
    pub fn default_poll(self) -> Self {
        self.edit(|spec| {
            let script = &mut spec["template"]["spec"]["initContainers"][0]["command"][2];
            *script = json!(script.as_str().expect("a script").replace(POLL, ""));
        })
    }

    /// Runs the one member in a Deployment, on the PVC that the StatefulSet would have given it.
    pub fn deployment(self) -> Self {
        assert_eq!(self.members, 1);
        Self { is_deployment: true, ..self }
    }

    pub fn namespace_label(mut self, key: &str, value: &str) -> Self {
        self.namespace_labels[key] = value.into();
        self
    }

    /// Puts the members on `Retain` volumes of a class that has no provisioner and is named after
    /// the namespace, with `spare` more for new claims.
    pub fn static_volumes(mut self, spare: usize) -> Self {
        self.spare_volumes = Some(spare);
        self
    }

    /// Gives each of two members a node of its own, by required anti-affinity, with a spare volume on the secondary's.
    pub fn spread(mut self, on_node2: usize) -> Self {
        self.on_node2 = Some(on_node2);
        let apart = json!({"labelSelector": {"matchLabels": {"app": "idm"}}, "topologyKey": "kubernetes.io/hostname"});
        let pod = json!({
            "tolerations": [{"key": "e2e.test/second-node", "operator": "Exists"}],
            "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        });
        self.static_volumes(1).spec(json!({"template": {"spec": pod}}))
    }

    /// Enforces the restricted Pod Security level, with members that meet it.
    pub fn restricted(mut self) -> Self {
        let spare = self.members.saturating_sub(1);
        self.user = Some(KANIDM_USER);
        // Volumes made on demand here ignore fsGroup.
        self.static_volumes(spare)
            .namespace_label("pod-security.kubernetes.io/enforce", "restricted")
            .edit(|spec| {
                let pod = &mut spec["template"]["spec"];
                pod["securityContext"] = json!({
                    "runAsNonRoot": true, "runAsUser": KANIDM_USER, "runAsGroup": KANIDM_USER, "fsGroup": KANIDM_USER,
                    "seccompProfile": {"type": "RuntimeDefault"},
                });
                for list in ["initContainers", "containers"] {
                    pod[list][0]["securityContext"] = json!({
                        "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
                    });
                }
            })
    }

    /// Merges `patch` into the chart's values.
    pub fn values(mut self, patch: Value) -> Self {
        merge(self.values.get_or_insert_default(), patch);
        self
    }

    /// For a test that installs the operator in a way of its own.
    pub fn without_operator(mut self) -> Self {
        self.values = None;
        self
    }

    /// An operator for the whole cluster, in a namespace of its own. It would act on other tests'
    /// restores, so this waits until there are none: put `cluster_wide` in the test's name.
    pub fn cluster_wide(mut self) -> Self {
        self.cluster_wide = true;
        self.values(json!({"namespaces": []}))
    }

    /// Returns once every member and the operator are ready.
    pub fn start(mut self) -> Site {
        let prepared = Prepared::get();
        let turn = lock_file("operators");
        let taken = if self.cluster_wide { turn.lock() } else { turn.lock_shared() };
        taken.expect("the lock");

        let mut site = Site::with_new_name(self.members);
        (site.turn, site.is_deployment) = (Some(turn), self.is_deployment);
        site.password.clone_from(&prepared.password);
        if self.cluster_wide {
            site.operator_namespace = format!("{}-operator", site.namespace);
        }
        cluster_wide::<Namespace>()
            .create(json!({"metadata": {"name": site.namespace, "labels": self.namespace_labels}}));
        if let Some(spare) = self.spare_volumes {
            site.add_static_class(spare, self.on_node2);
            self = self.claims(json!({"storageClassName": site.namespace}));
        }
        self.deploy(&site, prepared);
        if let Some(values) = self.values {
            site.install_operator(values);
        }
        site.await_members();
        site
    }

    fn deploy(&self, site: &Site, prepared: Prepared) {
        let ordinals = 0..self.members;
        let template = self.stateful_set["spec"]["volumeClaimTemplates"].get(0);
        if let Some(template) = template {
            for ordinal in ordinals.clone() {
                let metadata = json!({"name": claim_of(ordinal), "labels": {"app": "idm"}});
                site.all::<PersistentVolumeClaim>().create(json!({"metadata": metadata, "spec": template["spec"]}));
            }
            for ordinal in ordinals.clone() {
                let volume = site.volume(ordinal);
                prepared.fill(ordinal, &volume);
                for file in fs::read_dir(&volume).expect("the volume") {
                    chown(file.expect("a file").path(), self.user, self.user).expect("its owner is set");
                }
            }
        }

        let mut peers = prepared.peers.data.expect("certificates");
        peers.retain(|name, _| ordinals.clone().any(|ordinal| member(ordinal) == *name));
        site.all::<ConfigMap>().create(json!({"metadata": {"name": "idm-peers"}, "data": peers}));
        site.all::<Secret>().create(json!({"metadata": {"name": "idm-tls"}, "data": prepared.tls.data}));
        for service in &self.services {
            site.all::<Service>().create(service.clone());
        }
        if !self.is_deployment {
            site.all::<StatefulSet>().create(self.stateful_set.clone());
            return;
        }
        let (selector, mut template) =
            (&self.stateful_set["spec"]["selector"], self.stateful_set["spec"]["template"].clone());
        make_alone(&mut template["spec"]);
        let spec = json!({"selector": selector, "strategy": {"type": "Recreate"}, "template": template});
        site.all::<Deployment>().create(json!({"metadata": {"name": "idm"}, "spec": spec}));
    }
}

/// Makes the StatefulSet's pod the primary's, whatever it is named.
pub fn make_alone(pod: &mut Value) {
    pod["initContainers"][0]["env"] = json!([{"name": "POD_NAME", "value": member(0)}]);
    let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": claim_of(0)}});
    let volumes = pod["volumes"].as_array_mut().expect("volumes");
    if !volumes.contains(&claim) {
        volumes.push(claim);
    }
}
