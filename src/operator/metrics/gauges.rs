//! The one kind of metric that the operator serves.

use std::sync::atomic::AtomicU64;

use api::TargetRef;
use kube::ResourceExt;
use prometheus_client::{
    metrics::{family::Family, gauge},
    registry::Registry,
};

pub type Labels = Vec<(&'static str, String)>;
pub type Gauge = gauge::Gauge<f64, AtomicU64>;
pub type Gauges = Family<Labels, Gauge>;

pub fn register(registry: &mut Registry, name: &str, help: &str) -> Gauges {
    let family = Gauges::default();
    registry.register(name, help, family.clone());
    family
}

pub fn labels(object: &impl ResourceExt, target: &TargetRef) -> Labels {
    vec![("namespace", object.namespace().unwrap_or_default()), ("target", target.name.clone())]
}
