//! Plans a restore. Each phase has a file, with its state and its waits.

mod cleaning_up;
mod conditions;
mod context;
mod deadline;
mod events;
mod guards;
mod lifecycle;
mod outage;
mod planner;
mod preflight;
mod problems;
mod quiescing;
mod rebuilding_replicas;
mod restoring_primary;
mod resuming;
mod rolling_back;
mod sequence;
mod shared;
mod staging;
mod state;
mod status;
mod stored;
mod validating;
mod verifying;

pub use lifecycle::{is_running, is_settled, needs_source};
pub use planner::plan;
