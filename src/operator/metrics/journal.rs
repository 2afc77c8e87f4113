//! The metrics of the journal, which its sidecar serves.

use api::protocol::journal::Health;
use model::EntryKind;
use prometheus_client::{encoding::text::encode, registry::Registry};
use strum::IntoEnumIterator;

use super::{Labels, register};

/// Of the journal of a namespace and a target, if this sidecar keeps one.
pub fn render(of: Option<(&str, &str, Health)>) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("kanidm_restore_journal"), String::new());
    let mut gauges = |name, help| register(&mut registry, name, help);
    let lag = gauges("lag_seconds", "For how long the destination has not been known to have every change");
    let queue = gauges("queue_bytes", "What waits on the volume to be stored");
    let live = gauges("live_entries", "The entries of each kind, without built-in and deleted ones");
    if let Some((namespace, target, health)) = of {
        let labels: Labels = vec![("namespace", namespace.to_owned()), ("target", target.to_owned())];
        lag.get_or_create(&labels).set(health.lag_seconds);
        queue.get_or_create(&labels).set(health.queued_bytes as f64);
        for (kind, counts) in EntryKind::iter().flat_map(|kind| Some((kind, health.live.as_ref()?))) {
            let labels = [&labels[..], &[("kind", kind.plural().to_owned())]].concat();
            live.get_or_create(&labels).set(counts.get(&kind).copied().unwrap_or(0).into());
        }
    }
    // Writing to a String cannot fail.
    let _ = encode(&mut text, &registry);
    text
}
