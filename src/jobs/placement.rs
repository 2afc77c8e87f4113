//! Which nodes a Job's pod may run on.

use api::{PodName, keys, protocol::Work};
use k8s_openapi::{
    api::core::v1::{NodeAffinity, PodAffinityTerm, PodSpec},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};

use super::{JobOrder, Placement};
use crate::target::{Controller, Group, TEMPLATE_HASH_LABEL};

pub const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

pub fn place(pod: &mut PodSpec, group: &Group, order: &JobOrder) {
    match order.work {
        Work::Seed(_) => {}
        Work::Schedule | Work::Start => overlook_own_pod(pod, group, &order.member),
        _ => {
            pod.topology_spread_constraints = None;
            pod.affinity.iter_mut().for_each(|it| (it.pod_affinity, it.pod_anti_affinity) = (None, None));
        }
    }
    match &order.placement {
        // Naming the node also gets past a cordon.
        Placement::Node(node) => {
            (pod.affinity, pod.node_selector, pod.node_name) = (None, None, Some(node.to_string()))
        }
        // Another member's volume may lie outside the pool or zone of the one that lends its template.
        Placement::Anywhere if order.template_of != order.member && order.claim.is_some() => keep_platform(pod),
        Placement::Anywhere | Placement::AsMember => {}
        Placement::WithMember => join_own_pod(pod, group, &order.member),
    }
}

/// The member's next pod will meet the other members, but neither its predecessor nor our Jobs.
fn overlook_own_pod(pod: &mut PodSpec, group: &Group, member: &PodName) {
    let anti_affinity = pod.affinity.as_mut().and_then(|affinity| affinity.pod_anti_affinity.as_mut());
    let terms = anti_affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_mut());
    let of_terms = terms.into_iter().flatten().map(|term| &mut term.label_selector);
    let of_spread = pod.topology_spread_constraints.iter_mut().flatten().map(|spread| &mut spread.label_selector);
    let requirement = |key: &str, operator: &str, values| LabelSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values,
    };
    let not_own = match group.controller {
        Controller::StatefulSet => requirement(POD_NAME_LABEL, "NotIn", Some(vec![member.to_string()])),
        Controller::Deployment => requirement(TEMPLATE_HASH_LABEL, "DoesNotExist", None),
    };
    for selector in of_terms.chain(of_spread).flatten() {
        selector
            .match_expressions
            .get_or_insert_default()
            .extend([not_own.clone(), requirement(keys::TASK, "DoesNotExist", None)]);
    }
}

fn join_own_pod(pod: &mut PodSpec, group: &Group, member: &PodName) {
    let match_labels = Some(match group.controller {
        Controller::StatefulSet => [(POD_NAME_LABEL.to_owned(), member.to_string())].into(),
        Controller::Deployment => group.labels.clone(),
    });
    let affinity = pod.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
    affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(PodAffinityTerm {
        label_selector: Some(LabelSelector { match_labels, match_expressions: None }),
        topology_key: "kubernetes.io/hostname".to_owned(),
        ..PodAffinityTerm::default()
    });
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
