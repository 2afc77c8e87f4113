//! Prometheus metrics, computed from the watched objects at each scrape, so that a restart loses nothing.
//!
//! A series belongs to a namespace and a target, never to one restore or backup.

mod backups;
pub mod journal;
mod restores;

use std::{collections::BTreeMap, sync::atomic::AtomicU64};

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
    let mut registry = Registry::with_prefix("kanidm_restore");
    restores::record(&mut registry, restores, now);
    backups::record(&mut registry, backups, schedules, now);
    text_of(&registry)
}

fn text_of(registry: &Registry) -> String {
    let mut text = String::new();
    // Writing to a String cannot fail.
    let _ = encode(&mut text, registry);
    text
}

type Labels = Vec<(&'static str, String)>;
type Gauge = gauge::Gauge<f64, AtomicU64>;

struct Gauges(Family<Labels, Gauge>);

impl Gauges {
    fn register(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family = Family::default();
        registry.register(name, help, family.clone());
        Self(family)
    }

    fn set(&self, labels: &Labels, value: impl Into<f64>) {
        self.0.get_or_create(labels).set(value.into());
    }
}

fn labels(object: &impl ResourceExt, target: &TargetRef) -> Labels {
    vec![("namespace", object.namespace().unwrap_or_default()), ("target", target.name.clone())]
}

/// These labels, and one more if it has a value.
fn with<'a>(labels: &Labels, name: &'static str, value: impl Into<Option<&'a str>>) -> Labels {
    labels.iter().cloned().chain(value.into().map(|value| (name, value.to_owned()))).collect()
}

fn grouped<T>(objects: impl Iterator<Item = T>, labels_of: impl Fn(&T) -> Labels) -> BTreeMap<Labels, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    objects.for_each(|object| groups.entry(labels_of(&object)).or_default().push(object));
    groups
}
