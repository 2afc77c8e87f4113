//! A client that logs in twice a second, through the Service's ready endpoints.

use std::{
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use k8s_openapi::api::discovery::v1::EndpointSlice;

use super::{Site, cluster::namespaced, wait_until};
use crate::support::client::{ADMIN, Client, Failure};

/// A restart takes 2 s at the least, and each login costs a password hash.
const PERIOD: Duration = Duration::from_millis(500);
/// Generous, so that a busy machine is not taken for an outage.
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub struct LoginRecord {
    pub successes: usize,
    /// The length of each stretch in which no member answered.
    pub outages: Vec<Duration>,
    /// What each member that answered "no" said.
    pub refusals: Vec<String>,
}

pub struct Logins {
    stop: Sender<()>,
    thread: JoinHandle<LoginRecord>,
}

impl Site {
    pub fn keep_logging_in(&self) -> Logins {
        wait_until("a ready endpoint", || !self.endpoints().is_empty());
        let (namespace, password) = (self.namespace.clone(), self.password.clone());
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let mut record = LoginRecord::default();
            let mut down_since = None;
            loop {
                let began = Instant::now();
                match log_in(ready_endpoints(&namespace), &password) {
                    Ok(()) => {
                        record.successes += 1;
                        record.outages.extend(down_since.take().map(|since: Instant| since.elapsed()));
                    }
                    Err(Failure::Refused(answer)) => record.refusals.push(answer),
                    Err(Failure::Unreachable(_)) => down_since = down_since.or(Some(began)),
                }
                if stopped.recv_timeout(PERIOD.saturating_sub(began.elapsed())) != Err(RecvTimeoutError::Timeout) {
                    record.outages.extend(down_since.map(|since| since.elapsed()));
                    return record;
                }
            }
        });
        Logins { stop, thread }
    }

    /// The name and address of each pod that the clients' Service sends to.
    pub fn endpoints(&self) -> Vec<(String, String)> {
        ready_endpoints(&self.namespace)
    }
}

impl Logins {
    pub fn finish(self) -> LoginRecord {
        drop(self.stop);
        let record = self.thread.join().expect("the client ran");
        eprintln!("{record:?}");
        assert!(record.successes > 0, "no login succeeded");
        record
    }

    /// Stops the client, which must have seen that many outages and no refusal.
    #[track_caller]
    pub fn assert_outages(self, count: usize) {
        let record = self.finish();
        assert_eq!(record.refusals, [""; 0]);
        assert_eq!(record.outages.len(), count, "{:?}", record.outages);
    }
}

/// Like a load balancer, it tries another member when one does not answer, but never after a refusal.
pub fn log_in(mut endpoints: Vec<(String, String)>, password: &str) -> Result<(), Failure> {
    fastrand::shuffle(&mut endpoints);
    for (name, address) in endpoints {
        let client = Client::new(format!("https://{address}:8443")).with_timeout(TIMEOUT);
        match client.login(ADMIN, password) {
            Ok(_) => return Ok(()),
            Err(Failure::Refused(answer)) => return Err(Failure::Refused(format!("{name}: {answer}"))),
            Err(Failure::Unreachable(_)) => {}
        }
    }
    Err(Failure::Unreachable("no member answered".into()))
}

fn ready_endpoints(namespace: &str) -> Vec<(String, String)> {
    let slices = namespaced::<EndpointSlice>(namespace).list("kubernetes.io/service-name=idm-clients");
    slices
        .into_iter()
        .flat_map(|slice| slice.endpoints)
        .filter(|endpoint| endpoint.conditions.as_ref().and_then(|c| c.ready) == Some(true))
        .filter_map(|mut endpoint| Some((endpoint.target_ref?.name?, endpoint.addresses.pop()?)))
        .collect()
}
