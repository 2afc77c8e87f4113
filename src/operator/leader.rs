//! Leader election: one replica acts, and stops before another can start.
//!
//! Every write names the version of the Lease that it read, and no replica trusts another's clock.

use std::{convert::Infallible, time::Duration};

use futures::{Stream, stream};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::Client;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout_at},
};
use tracing::{info, warn};

use super::{
    Args,
    request::{Collection, Error, Namespace, send, within},
};

const LEASE_SECONDS: i32 = 15;
/// How long a renewal lets the leader act. The rest of the lease is for its last request to land.
const TENURE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Leaves time for another try within the tenure.
const ROUND_DEADLINE: Duration = Duration::from_secs(4);

pub struct Election<'a> {
    leases: Collection<Lease>,
    args: &'a Args,
    /// The other holder's record as last seen, and when it runs out if it stays so.
    rival: Option<(LeaseSpec, Instant)>,
}

impl<'a> Election<'a> {
    pub fn new(client: &Client, args: &'a Args) -> Self {
        let name = args.pod_namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
        Self { leases: Namespace { client: client.clone(), name, dry_run: false }.all(), args, rival: None }
    }

    /// Wakes those who watch `term` when one begins or is lost, but not when it is extended.
    pub async fn run(&mut self, term: &watch::Sender<Option<Term>>) -> Infallible {
        loop {
            let asked = Instant::now();
            let outcome = within(ROUND_DEADLINE, self.claim()).await.flatten();
            term.send_if_modified(|term| {
                let before = term.map(|term| term.began);
                let lasting = term.filter(Term::lasts);
                *term = match &outcome {
                    Ok(true) => Some(Term { began: lasting.map_or(asked, |term| term.began), ends: asked + TENURE }),
                    Ok(false) => None,
                    Err(_) => lasting,
                };
                let changed = term.map(|term| term.began) != before;
                if changed {
                    info!("{}", if term.is_some() { "leading" } else { "no longer leading" });
                }
                changed
            });
            let next = asked + if matches!(outcome, Ok(true)) { RENEW_EVERY } else { LOOK_EVERY };
            if let Some(error) = outcome.err().filter(|error| !error.is_conflict()) {
                warn!(%error, "cannot confirm the lease, and will try again");
            }
            let runs_out = self.rival.as_ref().map(|(_, at)| *at).filter(|at| *at > asked);
            sleep_until(runs_out.map_or(next, |at| at.min(next))).await;
        }
    }

    /// Lets another replica take over at once.
    pub async fn resign(&self) {
        let release = async {
            let lease = send(self.leases.api.get(&self.args.lease_name)).await?;
            let Some(ours) = lease.spec.as_ref().filter(|spec| self.holds(spec)) else { return Ok(()) };
            let spec = LeaseSpec { lease_transitions: ours.lease_transitions, ..LeaseSpec::default() };
            self.write(Some(lease.metadata), spec).await
        };
        if let Err(error) = within(ROUND_DEADLINE, release).await.flatten() {
            warn!(%error, "cannot release the lease: it runs out by itself");
        }
    }

    /// Takes or renews the lease, unless another replica may still be acting.
    async fn claim(&mut self) -> Result<bool, Error> {
        let lease = self.leases.find(&self.args.lease_name).await?;
        let (metadata, spec) = lease.map(|lease| (lease.metadata, lease.spec.unwrap_or_default())).unzip();
        // Deleting the Lease does not stop its holder, so what was seen of it still counts.
        if let Some(spec) = &spec {
            self.observe(spec);
        }
        if self.rival.as_ref().is_some_and(|(_, runs_out)| Instant::now() < *runs_out) {
            return Ok(false);
        }
        let (mut spec, now) = (spec.unwrap_or_default(), Some(MicroTime(Timestamp::now())));
        if !self.holds(&spec) {
            spec.holder_identity = Some(self.args.pod_name.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.unwrap_or(0).saturating_add(1));
        }
        let spec = LeaseSpec { renew_time: now, lease_duration_seconds: Some(LEASE_SECONDS), ..spec };
        self.write(metadata, spec).await.map(|()| true)
    }

    fn observe(&mut self, spec: &LeaseSpec) {
        if self.holds(spec) || spec.holder_identity.as_deref().is_none_or(str::is_empty) {
            self.rival = None;
        } else if self.rival.as_ref().is_none_or(|(seen, _)| seen != spec) {
            let seconds = spec.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs();
            self.rival = Some((spec.clone(), Instant::now() + Duration::from_secs(seconds.into())));
        }
    }

    fn holds(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.args.pod_name)
    }

    /// Replaces the Lease that was `read`, or creates it. Either fails if another replica was first.
    async fn write(&self, read: Option<ObjectMeta>, spec: LeaseSpec) -> Result<(), Error> {
        let (leases, name, spec) = (&self.leases, &self.args.lease_name, Some(spec));
        match read {
            Some(metadata) => send(leases.api.replace(name, &leases.as_operator(), &Lease { metadata, spec })).await,
            None => {
                let metadata = ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
                leases.create(&Lease { metadata, spec }).await
            }
        }
        .map(drop)
    }
}

/// An unbroken time as the leader.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub began: Instant,
    pub ends: Instant,
}

impl Term {
    pub fn lasts(&self) -> bool {
        Instant::now() < self.ends
    }
}

/// Whether this replica may act. That lapses by the local clock, whatever becomes of a renewal.
#[derive(Clone)]
pub struct Leadership(pub watch::Receiver<Option<Term>>);

impl Leadership {
    pub fn term(&self) -> Option<Term> {
        self.0.borrow().filter(Term::lasts)
    }

    /// Speaks whenever a term begins or ends.
    pub fn changes(self) -> impl Stream<Item = ()> + Send + Sync {
        stream::unfold(self.0, async |mut term| term.changed().await.ok().map(|()| ((), term)))
    }

    /// Runs `work` while the present term lasts. Dropping it then drops any request that it has in flight.
    pub async fn during_term<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let began = self.term()?.began;
        let mut news = self.0.clone();
        let lapse = async {
            while let Some(term) = self.term().filter(|term| term.began == began) {
                if let Ok(Err(_election_ended)) = timeout_at(term.ends, news.changed()).await {
                    break;
                }
            }
        };
        tokio::select! {
            biased;
            () = lapse => None,
            outcome = work => Some(outcome),
        }
    }
}
