//! Brings a scenario's target up, and then does to it what the scenario says.

use ::api::{PodName, PodPhase, TargetKind, TargetRef};
use k8s_openapi::api::apps::v1::StatefulSet;
use kanidm_restore_operator::{
    plan::world::{Pod, StorageClass},
    target::{Target, kaniop},
};
use serde_json::json;
use uuid::Uuid;

use super::{
    Cluster, History, claim_of,
    disk::{Attribute, Database, Health, Key, Lineage},
};
use crate::{
    clock::Clock,
    scenario::{FOREIGN_FINALIZER, Obstacle, Primary, Scenario, Sharing},
};

/// Someone else's pod, which pins a claim.
pub const HOLDER: &str = "holder";
pub const CLASS: &str = "standard";
/// What every backup holds. The live data has one more write: the mistake.
pub const BACKED_UP: Database = Database {
    lineage: Some(Lineage(0)),
    domain: Uuid::max(),
    writes: 0b01,
    key: Key(0),
    health: Health::Sound,
    changes: 0,
    attribute: Attribute { at: 0, values: 0, author: None },
};

impl Cluster {
    pub fn new(scenario: Scenario, seed: u64) -> Self {
        let target = target(&scenario, "first");
        let primary = target.groups[0].member(0);
        let mut members: Vec<_> =
            target.groups.iter().flat_map(|group| (0..group.replicas).map(|position| group.member(position))).collect();
        if members.is_empty() {
            members.push(primary.clone());
        }
        let mut cluster = Self {
            scenario,
            clock: Clock::new(seed),
            ledger: Default::default(),
            trace: None,
            backups: Default::default(),
            restores: Default::default(),
            target: History::new(target),
            pods: Default::default(),
            jobs: Default::default(),
            claims: Default::default(),
            storage: Default::default(),
            secrets: Default::default(),
            released: Default::default(),
            authors: Vec::new(),
            copies: Default::default(),
            primary,
            members,
            disks: Default::default(),
            pins: Default::default(),
            written_at: vec![0, 0],
            agent_exit: 200,
            slow_servers: false,
            races_to_lose: 0,
            rule: None,
            outdated: Default::default(),
            first_claims: Default::default(),
            processes: Default::default(),
            errands: Default::default(),
            condemned: Default::default(),
            replica_set: 0,
            next_pull: None,
            serial: 0,
        };
        cluster.fill_volumes();
        while cluster.clock.advance() {
            cluster.tick();
        }
        cluster.do_harm();
        cluster.rule = cluster.scenario.rule;
        cluster.first_claims = cluster.disks.keys().cloned().collect();
        cluster
    }

    /// Deletes the target and applies its manifest again.
    pub fn replace_target(&mut self) {
        self.edit_target().terminating = true;
        let generation = self.new_uid();
        *self.target.edit() = target(&self.scenario, generation.as_str());
    }

    fn fill_volumes(&mut self) {
        let waits_for_consumer = self.scenario.waits_for_consumer;
        let class = StorageClass { provisions: true, waits_for_consumer, expandable: true, expand_secret: None };
        self.storage.edit().classes.insert(CLASS.to_owned(), class);
        let group = self.target.groups[0].clone();
        let leftovers = (0..self.scenario.leftovers).map(|extra| group.member(group.replicas.max(1) + extra));
        for member in self.members.clone().into_iter().chain(leftovers) {
            let key = if member == self.primary { BACKED_UP.key } else { Key(self.serial()) };
            if self.members.contains(&member) || self.scenario.leftovers_pinned {
                self.pins.insert(member.clone(), key);
            }
            if member == self.primary && self.scenario.primary == Primary::Unclaimed {
                self.ledger.emptied.insert(member);
                continue;
            }
            let claim = self.create_claim(&member);
            self.bind(&claim_of(&member));
            self.disks.get_mut(&claim).unwrap().live = Some(Database { writes: 0b11, key, ..BACKED_UP });
        }
    }

    fn do_harm(&mut self) {
        let primary = self.primary.clone();
        match self.scenario.primary {
            Primary::Healthy | Primary::Unclaimed => {}
            Primary::CrashLooping => self.damage(&primary),
            Primary::Emptied => {
                let empty = self.empty_database();
                self.disks.get_mut(&self.claims[&claim_of(&primary)].uid).unwrap().live = Some(empty);
                self.ledger.emptied.insert(primary);
            }
        }
        if self.scenario.damaged_secondary {
            self.damage(&self.members.last().unwrap().clone());
        }
        let Some((obstacle, _)) = self.scenario.obstacle else { return };
        let claim = claim_of(&self.members[1]);
        let phase = match obstacle {
            Obstacle::Finalizer => return self.edit_claim(&claim).finalizers.push(FOREIGN_FINALIZER.to_owned()),
            Obstacle::FinishedPod => PodPhase::Succeeded,
            Obstacle::RunningPod => PodPhase::Running,
        };
        self.create_pod(Pod {
            name: HOLDER.into(),
            node: Some("node".into()),
            phase,
            claims: vec![claim],
            ..Pod::default()
        });
    }

    fn damage(&mut self, member: &PodName) {
        let disk = self.disks.get_mut(&self.claims[&claim_of(member)].uid).unwrap();
        disk.live.as_mut().unwrap().health = Health::Damaged;
        let pod = self.pods_of(member).next().unwrap().clone();
        self.crash(&pod);
    }
}

/// Read by the operator's own code, from manifests.
fn target(scenario: &Scenario, uid: &str) -> Target {
    let mode = if scenario.sharing == Sharing::ReadWriteOncePod { "ReadWriteOncePod" } else { "ReadWriteOnce" };
    let mounts = json!([{"name": "kanidm-data", "mountPath": "/data"}]);
    let server =
        json!({"name": "kanidm", "volumeMounts": mounts, "readinessProbe": scenario.probed.then(|| json!({}))});
    let set = |name: &str, set_uid: &str, replicas: u32, labels, owners| -> StatefulSet {
        let when_scaled = if scenario.deletes_when_scaled { "Delete" } else { "Retain" };
        let manifest = json!({
            "metadata": {"name": name, "uid": set_uid, "resourceVersion": uid, "ownerReferences": owners},
            "spec": {
                "replicas": replicas,
                "serviceName": "idm",
                "selector": {"matchLabels": labels},
                "template": {"spec": {"containers": [server]}},
                "volumeClaimTemplates": [{"metadata": {"name": "kanidm-data"}, "spec": {"accessModes": [mode]}}],
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled},
            },
        });
        serde_json::from_value(manifest).unwrap()
    };
    let reference = TargetRef::default();
    if scenario.kind == TargetKind::Deployment {
        let volume = json!({"name": "kanidm-data", "persistentVolumeClaim": {"claimName": claim_of(&"idm".into())}});
        let template = json!({"spec": {"containers": [server], "volumes": [volume]}});
        let manifest = json!({
            "metadata": {"name": "idm", "uid": uid, "resourceVersion": uid},
            "spec": {"replicas": scenario.replicas[0], "selector": {"matchLabels": {"app": "idm"}}, "template": template},
        });
        return Target::from_deployment(&serde_json::from_value(manifest).unwrap(), &reference);
    }
    if scenario.kind == TargetKind::StatefulSet {
        let set = set("idm", uid, scenario.replicas[0], json!({"app": "idm"}), json!([]));
        return Target::from_stateful_set(&set, &reference);
    }
    let groups = || ["write", "read"].into_iter().zip(scenario.replicas);
    let sets: Vec<_> = groups()
        .map(|(group, replicas)| {
            let labels = json!({kaniop::CLUSTER_LABEL: "idm", "kanidm.kaniop.rs/replica-group": group});
            let owners = json!([{"apiVersion": kaniop::API_VERSION, "kind": "Kanidm", "name": "idm", "uid": uid}]);
            set(&format!("idm-{group}"), &format!("{uid}-{group}"), *replicas, labels, owners)
        })
        .collect();
    let listed: Vec<_> = groups()
        .map(|(name, replicas)| json!({"name": name, "replicas": replicas, "primaryNode": name == "write"}))
        .collect();
    let kanidm =
        json!({"metadata": {"name": "idm", "uid": uid, "resourceVersion": uid}, "spec": {"replicaGroups": listed}});
    Target::from_kanidm(&serde_json::from_value(kanidm).unwrap(), sets.iter().rev(), &reference)
}
