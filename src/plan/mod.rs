//! The planners: from an object, the observed world and the time, the one next step. No client, clock or I/O.

mod action;
pub mod backup;
mod conditions;
mod driver;
mod primary;
mod restore;
mod runner;
mod source;
mod stop;
mod storing;
mod wait;
pub mod world;

use jiff::{SignedDuration, Timestamp};

pub(crate) use self::restore::needs_source;
pub use self::{
    action::{Action, Eviction, Freshness, Trial},
    driver::{Act, Driver, Effect, Event, Planned, Request, RequestError, Severity, Step, backoff},
    restore::is_running,
    world::GRACE_SECONDS,
};
use self::{
    stop::together,
    wait::{Cause, Wait},
};

pub fn after(time: Timestamp, seconds: i64) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

/// Kubernetes gives its own times in whole seconds.
pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
