//! A Deployment as a target.

use std::sync::Arc;

use api::{TargetKind, TargetRef, keys};
use k8s_openapi::api::apps::v1::Deployment;

use super::{
    Controller, Group, Rollouts, Target, Workload, annotation,
    group::{count, replicas_manager},
};

impl Target {
    pub fn from_deployment(deployment: &Deployment, reference: &TargetRef) -> Self {
        let (metadata, spec) = (&deployment.metadata, deployment.spec.clone().unwrap_or_default());
        let target = Self::bare(TargetKind::Deployment, metadata);
        let rollouts = Rollouts::of_deployment(deployment);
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
}
