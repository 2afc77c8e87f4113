//! What one object counts for in a ResourceQuota, by Kubernetes' rules.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Container, PersistentVolumeClaim, Pod, PodSpec, ResourceQuotaSpec, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};

use crate::quantity;

pub fn counts_pods(resource: &str) -> bool {
    let is_amount = ["requests.", "limits.", "hugepages-"].iter().any(|prefix| resource.starts_with(prefix));
    (is_amount && resource != "requests.storage")
        || ["pods", "count/pods", "cpu", "memory", "ephemeral-storage"].contains(&resource)
}

pub fn of_pod(pod: &Pod, quota: &ResourceQuotaSpec, resource: &str) -> f64 {
    let Some(spec) = pod.spec.as_ref().filter(|spec| is_in_scope(spec, quota)) else { return 0.0 };
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    match (resource, resource.strip_prefix("limits.")) {
        ("count/pods", _) => 1.0,
        _ if matches!(phase, Some("Succeeded" | "Failed")) => 0.0,
        ("pods", _) => 1.0,
        (_, Some(name)) => peak(spec, name, |resources| &resources.limits),
        (_, None) => peak(spec, resource.trim_start_matches("requests."), |resources| &resources.requests),
    }
}

pub fn of_claim(claim: &PersistentVolumeClaim, resource: &str) -> f64 {
    let Some(spec) = &claim.spec else { return 0.0 };
    let resource = match resource.split_once(".storageclass.storage.k8s.io/") {
        Some((class, _)) if Some(class) != spec.storage_class_name.as_deref() => return 0.0,
        Some((_, resource)) => resource,
        None => resource,
    };
    match resource {
        "persistentvolumeclaims" | "count/persistentvolumeclaims" => 1.0,
        "requests.storage" => spec.resources.as_ref().and_then(|it| amount(&it.requests, "storage")).unwrap_or(0.0),
        _ => 0.0,
    }
}

type Amounts = Option<BTreeMap<String, Quantity>>;

fn amount(amounts: &Amounts, name: &str) -> Option<f64> {
    amounts.as_ref()?.get(name).map(quantity::value)
}

/// Init containers run one at a time, beside the sidecars that have started.
fn peak(pod: &PodSpec, name: &str, side: fn(&ResourceRequirements) -> &Amounts) -> f64 {
    let of = |container: &Container| container.resources.as_ref().and_then(|it| amount(side(it), name)).unwrap_or(0.0);
    let (mut sidecars, mut starting) = (0.0, 0.0f64);
    for container in pod.init_containers.iter().flatten() {
        starting = starting.max(sidecars + of(container));
        sidecars += container.restart_policy.as_ref().map_or(0.0, |_| of(container));
    }
    let of_containers = starting.max(sidecars + pod.containers.iter().map(of).sum::<f64>());
    let of_pod = pod.resources.as_ref().and_then(|it| amount(side(it), name));
    of_pod.unwrap_or(of_containers) + amount(&pod.overhead, name).unwrap_or(0.0)
}

fn is_in_scope(pod: &PodSpec, quota: &ResourceQuotaSpec) -> bool {
    let is_best_effort = ["cpu", "memory"].iter().all(|name| peak(pod, name, |it| &it.requests) == 0.0);
    let class = pod.priority_class_name.as_ref().filter(|class| !class.is_empty());
    let holds = |scope: &str, operator: &str, values: &[String]| match (scope, operator) {
        ("Terminating", _) => pod.active_deadline_seconds.is_some(),
        ("NotTerminating", _) => pod.active_deadline_seconds.is_none(),
        ("BestEffort", _) => is_best_effort,
        ("NotBestEffort", _) => !is_best_effort,
        ("PriorityClass", "Exists") => class.is_some(),
        ("PriorityClass", "DoesNotExist") => class.is_none(),
        ("PriorityClass", _) => class.is_some_and(|class| values.contains(class)) == (operator == "In"),
        _ => false,
    };
    let mut selected = quota.scope_selector.iter().flat_map(|selector| selector.match_expressions.iter().flatten());
    quota.scopes.iter().flatten().all(|scope| holds(scope, "Exists", &[]))
        && selected.all(|it| holds(&it.scope_name, &it.operator, it.values.as_deref().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn pod(phase: &str) -> Pod {
        let sized =
            |mebibytes: u32| json!({"name": "c", "resources": {"requests": {"memory": format!("{mebibytes}Mi")}}});
        let mut sidecar = sized(10);
        sidecar["restartPolicy"] = "Always".into();
        let spec = json!({"priorityClassName": "high", "initContainers": [sidecar, sized(100)], "containers": [sized(20), sized(30)]});
        from_value(json!({"spec": spec, "status": {"phase": phase}})).unwrap()
    }

    #[test]
    fn a_pod_counts_at_its_peak_and_only_as_an_object_once_it_has_ended() {
        let of = |phase, resource| of_pod(&pod(phase), &ResourceQuotaSpec::default(), resource);
        assert_eq!([of("Running", "memory"), of("Running", "requests.memory")], [f64::from(110 << 20); 2]);
        assert_eq!([of("Running", "pods"), of("Running", "limits.memory")], [1.0, 0.0]);
        assert_eq!(["pods", "memory", "count/pods"].map(|resource| of("Succeeded", resource)), [0.0, 0.0, 1.0]);
    }

    #[test]
    fn a_quota_counts_only_the_pods_in_its_scopes() {
        let counts = |quota: Value| of_pod(&pod("Running"), &from_value(quota).unwrap(), "pods") == 1.0;
        let class = |operator| json!({"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": ["high"]}]}});
        assert!(counts(json!({"scopes": ["NotTerminating", "NotBestEffort"]})) && counts(class("In")));
        assert!(!counts(json!({"scopes": ["BestEffort"]})) && !counts(class("NotIn")));
    }

    #[test]
    fn a_pvc_counts_for_its_own_class_only() {
        let spec = json!({"storageClassName": "fast", "resources": {"requests": {"storage": "1Ki"}}});
        let of = |resource| of_claim(&from_value(json!({"spec": spec})).unwrap(), resource);
        assert_eq!([of("requests.storage"), of("fast.storageclass.storage.k8s.io/requests.storage")], [1024.0; 2]);
        assert_eq!(of("slow.storageclass.storage.k8s.io/persistentvolumeclaims"), 0.0);
    }
}
