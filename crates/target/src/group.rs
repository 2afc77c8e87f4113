//! One StatefulSet of members, or a Deployment with its only one.

use std::{collections::BTreeMap, fmt, sync::Arc};

use api::{Failure, GroupName, PodName, ServiceName, TargetKind, TargetRef, Uid, keys};
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{Rollouts, Target, Workload, annotation, kaniop, uid_of};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Controller {
    StatefulSet,
    Deployment,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub controller: Controller,
    pub name: GroupName,
    pub uid: Uid,
    pub resource_version: String,
    /// The Service that gives the members their DNS names.
    pub service: Option<ServiceName>,
    pub replicas: u32,
    first_ordinal: u32,
    pub deletes_when_scaled: bool,
    pub rollouts: Rollouts,
    /// It carries the mark that a restore leaves when it scales down.
    pub scaled_down: bool,
    /// The field manager that last set `replicas`, unless that was the operator.
    pub scaled_by: Option<String>,
    /// The selector's labels, which the controller also puts on the PVCs that it makes.
    pub labels: BTreeMap<String, String>,
    /// A partitioned or paused rollout would restart the first pod from an older template.
    pub pinned_to_old_template: bool,
    /// An error here must not keep a restore from putting the group back.
    pub workload: Result<Arc<Workload>, Failure>,
}

impl Group {
    pub(super) fn read(set: &StatefulSet, reference: &TargetRef) -> Self {
        let spec = set.spec.clone().unwrap_or_default();
        let when_scaled =
            spec.persistent_volume_claim_retention_policy.as_ref().and_then(|policy| policy.when_scaled.as_deref());
        let partition = spec.update_strategy.as_ref().and_then(|strategy| strategy.rolling_update.as_ref()?.partition);
        let rolling = set.status.as_ref().is_some_and(|status| status.current_revision != status.update_revision);
        let name = GroupName::from(set.metadata.name.clone().unwrap_or_default());
        let claims = spec.volume_claim_templates.unwrap_or_default();
        Self {
            controller: Controller::StatefulSet,
            uid: uid_of(&set.metadata),
            resource_version: set.metadata.resource_version.clone().unwrap_or_default(),
            service: spec.service_name.as_deref().filter(|name| !name.is_empty()).map(Into::into),
            replicas: count(spec.replicas, 1),
            first_ordinal: count(spec.ordinals.as_ref().and_then(|ordinals| ordinals.start), 0),
            deletes_when_scaled: when_scaled == Some("Delete"),
            rollouts: Rollouts::read(&set.metadata, spec.update_strategy, false),
            scaled_down: annotation(&set.metadata, keys::SCALED_DOWN).is_some(),
            scaled_by: replicas_manager(&set.metadata),
            labels: spec.selector.match_labels.clone().unwrap_or_default(),
            pinned_to_old_template: rolling && count(partition, 0) > 0,
            workload: Workload::read(&format!("StatefulSet {name}"), spec.template, &claims, reference).map(Arc::new),
            name,
        }
    }

    /// The pod at `position`, counting from the group's first ordinal. A Deployment's member goes by its name.
    pub fn member(&self, position: u32) -> PodName {
        match self.controller {
            Controller::StatefulSet => format!("{}-{}", self.name, self.first_ordinal.saturating_add(position)).into(),
            Controller::Deployment => self.name.as_str().into(),
        }
    }

    /// Those that its replica count asks for.
    pub fn members(&self) -> impl Iterator<Item = PodName> {
        (0..self.replicas).map(|position| self.member(position))
    }

    pub fn ordinal_of(&self, pod: &str) -> Option<u32> {
        if self.controller == Controller::Deployment {
            return (pod == self.name.as_str()).then_some(0);
        }
        let digits = pod.strip_prefix(self.name.as_str())?.strip_prefix('-')?;
        digits.parse().ok().filter(|ordinal: &u32| ordinal.to_string() == digits)
    }

    /// Whether `labels` mark an object as this group's. A selector without labels marks nothing.
    pub fn marks(&self, labels: &BTreeMap<String, String>) -> bool {
        !self.labels.is_empty() && self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// `down` marks the group, and holds its rollouts back. Its opposite unmarks it.
    pub fn scaling(&self, replicas: u32, down: bool, deletes_when_scaled: bool) -> Value {
        let mut annotations = json!({keys::SCALED_DOWN: down.then_some("true")});
        let mut spec = match self.controller {
            Controller::StatefulSet if down => json!({"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}}),
            Controller::Deployment if down => json!({"paused": true}),
            _ => json!({}),
        };
        spec["replicas"] = replicas.into();
        if self.controller == Controller::StatefulSet {
            let when_scaled = if deletes_when_scaled { "Delete" } else { "Retain" };
            spec["persistentVolumeClaimRetentionPolicy"] = json!({"whenScaled": when_scaled});
        }
        if down {
            annotations[keys::HELD_ROLLOUTS] = json!(self.rollouts).to_string().into();
        }
        json!({"metadata": {"annotations": annotations}, "spec": spec})
    }

    pub fn releasing_rollouts(&self) -> Value {
        let spec = match self.controller {
            Controller::StatefulSet => json!({"updateStrategy": self.rollouts.update_strategy}),
            Controller::Deployment => json!({"paused": self.rollouts.paused.then_some(true)}),
        };
        json!({"metadata": {"annotations": {keys::HELD_ROLLOUTS: null}}, "spec": spec})
    }
}

/// Its kind and name.
impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.controller, self.name)
    }
}

fn count(number: Option<i32>, default: u32) -> u32 {
    number.map_or(default, |number| u32::try_from(number).unwrap_or(0))
}

fn replicas_manager(metadata: &ObjectMeta) -> Option<String> {
    let entries = metadata.managed_fields.iter().flatten();
    let owners = entries.filter(|it| it.fields_v1.iter().any(|it| it.0.pointer("/f:spec/f:replicas").is_some()));
    if owners.clone().any(|entry| entry.manager.as_deref() == Some(keys::MANAGER)) {
        return None;
    }
    let latest = owners.max_by_key(|entry| entry.time.as_ref().map(|time| time.0));
    Some(latest.and_then(|entry| entry.manager.clone()).unwrap_or_else(|| "unknown".to_owned()))
}

impl Target {
    pub fn from_deployment(deployment: &Deployment, reference: &TargetRef) -> Self {
        let (metadata, spec) = (&deployment.metadata, deployment.spec.clone().unwrap_or_default());
        let target = Self::bare(TargetKind::Deployment, metadata);
        let rollouts = Rollouts::read(metadata, None, spec.paused == Some(true));
        let status = deployment.status.clone().unwrap_or_default();
        let group = Group {
            controller: Controller::Deployment,
            name: target.name.as_str().into(),
            uid: target.uid.clone(),
            resource_version: target.resource_version.clone(),
            service: None,
            replicas: count(spec.replicas, 1),
            first_ordinal: 0,
            deletes_when_scaled: false,
            pinned_to_old_template: rollouts.paused && count(status.updated_replicas, 0) < count(status.replicas, 0),
            rollouts,
            scaled_down: annotation(metadata, keys::SCALED_DOWN).is_some(),
            scaled_by: replicas_manager(metadata),
            labels: spec.selector.match_labels.unwrap_or_default(),
            workload: Workload::read(&format!("Deployment {}", target.name), spec.template, &[], reference)
                .map(Arc::new),
        };
        Self { groups: vec![group], ..target }
    }

    pub fn from_stateful_set(set: &StatefulSet, reference: &TargetRef) -> Self {
        let mut owners = set.metadata.owner_references.iter().flatten();
        Self {
            groups: vec![Group::read(set, reference)],
            owning_kanidm: owners.find(|owner| kaniop::is_kanidm(owner)).map(|owner| owner.name.clone()),
            ..Self::bare(TargetKind::StatefulSet, &set.metadata)
        }
    }
}
