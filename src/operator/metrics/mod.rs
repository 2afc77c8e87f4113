//! Prometheus metrics, computed from the watched objects at each scrape, so that a restart loses nothing.
//!
//! A series belongs to a namespace and a target, never to one restore or backup.

mod backups;
pub mod journal;
mod restores;

use std::sync::atomic::AtomicU64;

use api::{KanidmBackup, KanidmBackupSchedule, KanidmRestore, TargetRef};
use jiff::Timestamp;
use kube::ResourceExt;
use prometheus_client::{
    encoding::text::encode,
    metrics::{family::Family, gauge},
    registry::Registry,
};

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The body of `/metrics`.
pub fn render<'a>(
    restores: impl Iterator<Item = &'a KanidmRestore>,
    backups: impl Iterator<Item = &'a KanidmBackup>,
    schedules: impl Iterator<Item = &'a KanidmBackupSchedule>,
    now: Timestamp,
) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("kanidm_restore"), String::new());
    restores::record(&mut registry, restores, now);
    backups::record(&mut registry, backups, schedules, now);
    // Writing to a String cannot fail.
    let _ = encode(&mut text, &registry);
    text
}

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
