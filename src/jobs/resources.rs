//! What each container of ours asks for.

use std::collections::BTreeMap;

use api::JobResources;
use k8s_openapi::{
    api::core::v1::{Container, LimitRangeItem, ResourceRequirements},
    apimachinery::pkg::api::resource::Quantity,
};

use crate::quantity::value;

type Amounts = BTreeMap<String, Quantity>;

#[derive(Clone, Copy, Debug)]
pub enum Sizing<'a> {
    /// The least that these items of a LimitRange allow. That lets a Job in beside its member on a full node.
    Least(&'a [LimitRangeItem]),
    /// What the member asks for, which its namespace is known to admit.
    AsMember,
}

/// Next to nothing, for where a quota insists on a figure.
pub fn token() -> Amounts {
    [("cpu", "10m"), ("memory", "16Mi")].map(|(name, amount)| (name.to_owned(), Quantity(amount.to_owned()))).into()
}

/// Limits stay, since restoring needs the memory that serving does.
pub fn ask_for_little(container: &mut Container) {
    let resources = container.resources.take().unwrap_or_default();
    let mut requests = token();
    requests.retain(|name, _| asked(&resources, name).is_some());
    container.resources =
        Some(ResourceRequirements { requests: Some(requests), limits: resources.limits, claims: None });
}

/// The request stays, so the pod is scheduled as before.
pub fn allow_memory(container: &mut Container, bytes: u64) {
    let limits = [("memory".to_owned(), Quantity(format!("{}Mi", bytes.div_ceil(1 << 20))))].into();
    set(container, &JobResources { limits, ..JobResources::default() });
}

/// An amount that was not chosen gives way to one that was, since no request may exceed its limit.
pub fn set(container: &mut Container, chosen: &JobResources) {
    let resources = container.resources.get_or_insert_default();
    for (name, limit) in &chosen.limits {
        // Given a limit and no request, Kubernetes would reserve the whole limit.
        if let Some(asked) = asked(resources, name).cloned().or_else(|| token().remove(name)) {
            let request = if value(&asked) > value(limit) { limit.clone() } else { asked };
            resources.requests.get_or_insert_default().insert(name.clone(), request);
        }
        resources.limits.get_or_insert_default().insert(name.clone(), limit.clone());
    }
    for (name, amount) in &chosen.requests {
        request(resources, name, amount.clone());
    }
}

/// The same, but the amounts that the container has stay.
pub fn fill_in(container: &mut Container, chosen: &JobResources) {
    let own = container.resources.clone().unwrap_or_default();
    let mut lacking = chosen.clone();
    lacking.limits.retain(|name, _| get(&own.limits, name).is_none());
    lacking.requests.retain(|name, _| asked(&own, name).is_none());
    set(container, &lacking);
}

/// Raises requests to each minimum and ratio. Our pods run one container at a time, so a pod's bounds are each one's.
pub fn raise(container: &mut Container, items: &[LimitRangeItem]) {
    let items = || items.iter().filter(|item| matches!(item.type_.as_str(), "Container" | "Pod"));
    let resources = container.resources.get_or_insert_default();
    let at_least = |resources: &mut ResourceRequirements, name: &str, least: Quantity| {
        // The API server fills in a missing request in this order.
        let asked = asked(resources, name).or_else(|| items().find_map(|item| get(&item.default_request, name)));
        if asked.is_none_or(|asked| value(asked) < value(&least)) {
            request(resources, name, least);
        }
    };
    for (name, least) in items().flat_map(|item| item.min.iter().flatten()) {
        at_least(resources, name, least.clone());
    }
    for (name, ratio) in items().flat_map(|item| item.max_limit_request_ratio.iter().flatten()) {
        let limit = get(&resources.limits, name).or_else(|| items().find_map(|item| get(&item.default, name)));
        if let Some(least) = limit.map(|limit| share(name, limit, value(ratio))) {
            at_least(resources, name, least);
        }
    }
}

/// A limit stands for a missing request.
fn asked<'a>(resources: &'a ResourceRequirements, name: &str) -> Option<&'a Quantity> {
    get(&resources.requests, name).or(get(&resources.limits, name))
}

fn request(resources: &mut ResourceRequirements, name: &str, amount: Quantity) {
    if get(&resources.limits, name).is_some_and(|limit| value(limit) < value(&amount)) {
        resources.limits.get_or_insert_default().insert(name.to_owned(), amount.clone());
    }
    resources.requests.get_or_insert_default().insert(name.to_owned(), amount);
}

/// Just over `limit / ratio`, since the API server compares in floating point.
fn share(name: &str, limit: &Quantity, ratio: f64) -> Quantity {
    let (unit, suffix) = if name == "cpu" { (1e-3, "m") } else { (1024.0, "Ki") };
    let units = (value(limit) / ratio / unit).floor() + 1.0;
    if units * unit < value(limit) { Quantity(format!("{units}{suffix}")) } else { limit.clone() }
}

fn get<'a>(amounts: &'a Option<Amounts>, name: &str) -> Option<&'a Quantity> {
    amounts.as_ref()?.get(name)
}
