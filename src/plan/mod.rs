//! The planner: from an object, the observed world and the time, the one next step. No client, clock or I/O.

mod action;
pub mod backup;
mod conditions;
mod driver;
mod event;
mod restore;
mod retry;
mod runner;
mod step;
mod stop;
mod storing;
mod time;
mod wait;
pub mod world;

pub use action::{Action, Eviction, Freshness, Trial};
pub use driver::{Act, Driver, Effect, Request, RequestError};
pub use event::{Event, Severity};
pub(crate) use restore::needs_source;
pub use restore::{is_running, is_settled, plan};
pub(crate) use retry::RetryState;
pub use retry::backoff;
pub use step::Step;
pub use world::GRACE_SECONDS;
