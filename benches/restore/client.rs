//! Tries the Service's ready endpoints every 50 ms, whether or not the last try has ended.
//!
//! Every fourth try is a login. The others only connect, since twenty password hashes a second would fill a core.

use std::{
    net::{SocketAddr, TcpStream},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use crate::{
    harness::{Site, logins},
    results::{Measure, Sheet},
    support::client::Failure,
};

const PERIOD: Duration = Duration::from_millis(50);
const TRIES_A_LOGIN: usize = 4;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// The client runs this long before and after what it watches.
const MARGIN: Duration = Duration::from_secs(1);

struct Attempt {
    began: Instant,
    took: Duration,
    outcome: Result<(), Failure>,
}

pub struct Attempts(Vec<Attempt>);

/// With `only`, the client uses no other member.
pub fn during<T>(site: &Site, only: Option<&str>, work: impl FnOnce() -> T) -> (T, Attempts) {
    thread::scope(|scope| {
        let (stop, stopped) = mpsc::channel::<()>();
        let client = scope.spawn(move || {
            let mut logins = Vec::new();
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                let is_login = logins.len() % TRIES_A_LOGIN == 0;
                logins.push(scope.spawn(move || {
                    let began = Instant::now();
                    let outcome = try_once(site, only, is_login);
                    Attempt { began, took: began.elapsed(), outcome }
                }));
            }
            logins.into_iter().map(|login| login.join().expect("the login ends")).collect()
        });
        thread::sleep(MARGIN);
        let value = work();
        thread::sleep(MARGIN);
        drop(stop);
        (value, Attempts(client.join().expect("the client ends")))
    })
}

fn try_once(site: &Site, only: Option<&str>, is_login: bool) -> Result<(), Failure> {
    let mut endpoints = site.endpoints();
    endpoints.retain(|(name, _)| only.is_none_or(|only| only == name));
    if is_login {
        return logins::log_in(endpoints, &site.password);
    }
    let connects = |(_, address): &(String, String)| {
        TcpStream::connect_timeout(&SocketAddr::new(address.parse().expect("an address"), 8443), CONNECT_TIMEOUT)
            .is_ok()
    };
    endpoints.iter().any(connects).then_some(()).ok_or_else(|| Failure::Unreachable("no member listens".into()))
}

impl Attempts {
    /// When the outage ended.
    pub fn back_at(&self) -> Instant {
        let last = self.0.iter().rposition(|attempt| matches!(attempt.outcome, Err(Failure::Unreachable(_))));
        self.0[last.expect("an outage") + 1].began
    }

    pub fn record(&self, sheet: Sheet) {
        // An attempt that nobody answered stands for the time until the next one began.
        let unanswered = self.0.windows(2).filter(|pair| matches!(pair[0].outcome, Err(Failure::Unreachable(_))));
        let outage: Duration = unanswered.map(|pair| pair[1].began.saturating_duration_since(pair[0].began)).sum();
        let refused = self.0.iter().filter(|attempt| matches!(attempt.outcome, Err(Failure::Refused(_))));
        let slowest = self.0.iter().filter(|attempt| attempt.outcome.is_ok()).map(|attempt| attempt.took).max();
        if let Some(first) = refused.clone().next() {
            eprintln!("the first refusal: {:?}", first.outcome);
        }
        sheet.add(Measure::Outage, outage.as_secs_f64());
        sheet.add(Measure::Refused, refused.count() as f64);
        sheet.add(Measure::SlowestLogin, slowest.expect("some login succeeds").as_secs_f64());
    }
}
