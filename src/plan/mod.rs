//! The planners: from an object, the observed world and the time, the one next step. No client, clock or I/O.

mod action;
pub mod backup;
mod conditions;
mod driver;
mod event;
mod primary;
mod query;
mod restore;
mod runner;
mod source;
mod stop;
mod storing;
mod time;
mod wait;
pub mod world;

pub use action::{Action, Eviction, Freshness, Trial};
pub use driver::{Act, Driver, Effect, Planned, Request, RequestError, Step, backoff};
pub use event::{Event, Severity};
pub use restore::is_running;
pub(crate) use restore::needs_source;
pub use world::GRACE_SECONDS;
