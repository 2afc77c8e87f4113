//! What the sidecar says of itself, to Prometheus and to the plugin. It names no entry.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use api::protocol::journal::Health;
use axum::{Router, extract::State, http::header::CONTENT_TYPE, routing::get};
use jiff::Timestamp;
use model::{Counts, Failure};
use storage::journal::Position;
use tokio::net::TcpListener;
use tracing::{info, warn};

use super::{locked, queue::Backlog};
use crate::operator::metrics;

#[derive(Clone, Copy)]
pub enum Part {
    Recording,
    Storing,
}

pub struct Monitor {
    pub namespace: String,
    pub target: String,
    facts: Mutex<Facts>,
}

#[derive(Default)]
pub struct Facts {
    /// Every change up to this time has been queued.
    checked_at: Timestamp,
    last_change: Option<Timestamp>,
    pub backlog: Backlog,
    pub live: Option<Counts>,
    /// Of each [`Part`].
    trouble: [Option<Failure>; 2],
}

impl Monitor {
    pub fn new(namespace: String, target: String) -> Self {
        Self { namespace, target, facts: Facts { checked_at: Timestamp::now(), ..Facts::default() }.into() }
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        locked(&self.facts)
    }

    /// It logs only what is new.
    pub fn report(&self, part: Part, outcome: Result<(), &Failure>) {
        let trouble = &mut self.facts().trouble[part as usize];
        match (outcome, &*trouble) {
            (Err(new), old) if old.as_ref().is_none_or(|old| old.reason != new.reason) => warn!("{new}"),
            (Ok(()), Some(old)) => info!(reason = %old.reason, "the trouble is over"),
            _ => {}
        }
        *trouble = outcome.err().cloned();
    }

    pub fn set_position(&self, position: &Position) {
        let mut facts = self.facts();
        (facts.checked_at, facts.last_change) = (position.checked_at, Some(position.at));
    }

    fn health(&self) -> Health {
        let facts = self.facts();
        let complete_until = facts.backlog.since.map_or(facts.checked_at, |since| since.min(facts.checked_at));
        Health {
            lag_seconds: Timestamp::now().duration_since(complete_until).as_secs_f64().max(0.),
            queued_bytes: facts.backlog.bytes,
            last_change: facts.last_change,
            live: facts.live.clone(),
            trouble: facts.trouble.iter().flatten().map(|failure| failure.message.clone()).collect(),
        }
    }
}

/// A secondary's has no monitor, and answers with no series, so that Prometheus does not take it for down.
pub fn serve(addresses: &[SocketAddr], monitor: Option<Arc<Monitor>>) -> ! {
    type Served = State<Option<Arc<Monitor>>>;
    let status =
        async |State(monitor): Served| serde_json::to_string(&monitor.map(|it| it.health())).unwrap_or_default();
    let scrape = async |State(monitor): Served| {
        let of = monitor.as_ref().map(|it| (it.namespace.as_str(), it.target.as_str(), it.health()));
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::journal::render(of))
    };
    let routes = Router::new().route("/status", get(status)).route("/metrics", get(scrape)).with_state(monitor);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome =
        runtime.and_then(|it| it.block_on(async { axum::serve(TcpListener::bind(addresses).await?, routes).await }));
    warn!(?outcome, "cannot serve the journal's metrics. Give the sidecar another --listen");
    loop {
        thread::park();
    }
}
