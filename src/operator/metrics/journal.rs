//! The metrics of the journal, which its sidecar serves.

use api::protocol::journal::Health;
use model::EntryKind;
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;

use super::{Gauges, text_of, with};

/// Of the journal of a namespace and a target, if this sidecar keeps one.
pub fn render(of: Option<(&str, &str, Health)>) -> String {
    let mut registry = Registry::with_prefix("kanidm_restore_journal");
    let mut gauges = |name, help| Gauges::register(&mut registry, name, help);
    let lag = gauges("lag_seconds", "For how long the destination has not been known to have every change");
    let queue = gauges("queue_bytes", "What waits on the volume to be stored");
    let live = gauges("live_entries", "The entries of each kind, without built-in and deleted ones");
    if let Some((namespace, target, health)) = of {
        let labels = vec![("namespace", namespace.to_owned()), ("target", target.to_owned())];
        lag.set(&labels, health.lag_seconds);
        queue.set(&labels, health.queued_bytes as f64);
        for (kind, counts) in EntryKind::iter().flat_map(|kind| Some((kind, health.live.as_ref()?))) {
            live.set(&with(&labels, "kind", kind.plural()), counts.get(&kind).copied().unwrap_or(0));
        }
    }
    text_of(&registry)
}
