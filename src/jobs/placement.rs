//! Which nodes a Job's pod may run on.

use k8s_openapi::api::core::v1::{NodeAffinity, PodSpec};

use super::{JobOrder, Placement};
use crate::protocol::Work;

pub fn place(pod: &mut PodSpec, order: &JobOrder) {
    if !matches!(order.work, Work::Seed(_)) {
        pod.topology_spread_constraints = None;
        if let Some(affinity) = &mut pod.affinity {
            (affinity.pod_affinity, affinity.pod_anti_affinity) = (None, None);
        }
    }
    match &order.placement {
        // Naming the node also gets past a cordon.
        Placement::Node(node) => {
            (pod.affinity, pod.node_selector, pod.node_name) = (None, None, Some(node.to_string()))
        }
        // Another member's volume may lie outside the pool or zone of the one that lends its template.
        Placement::Anywhere if order.template_of != order.member && order.claim.is_some() => keep_platform(pod),
        Placement::Anywhere | Placement::AsMember { .. } => {}
    }
}

/// Keeps only what the images need in order to run.
fn keep_platform(pod: &mut PodSpec) {
    pod.node_selector.iter_mut().for_each(|selector| selector.retain(|key, _| is_platform(key)));
    if let Some(affinity) = &mut pod.affinity {
        affinity.node_affinity = affinity.node_affinity.take().and_then(platform_affinity);
    }
}

fn platform_affinity(affinity: NodeAffinity) -> Option<NodeAffinity> {
    let mut required = affinity.required_during_scheduling_ignored_during_execution?;
    for term in &mut required.node_selector_terms {
        term.match_fields = None;
        let expressions = term.match_expressions.as_mut()?;
        expressions.retain(|expression| is_platform(&expression.key));
        // Terms are alternatives, so one that asks nothing of the platform allows them all.
        if expressions.is_empty() {
            return None;
        }
    }
    Some(NodeAffinity {
        required_during_scheduling_ignored_during_execution: Some(required),
        ..NodeAffinity::default()
    })
}

fn is_platform(label: &str) -> bool {
    matches!(label.trim_start_matches("beta."), "kubernetes.io/arch" | "kubernetes.io/os")
}
