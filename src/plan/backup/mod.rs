//! A backup, and a schedule of them.

mod jobs;
mod planner;
mod primary;
mod reference;
pub mod schedule;
mod secondaries;
mod standing;
mod timetable;

pub use planner::{Step, events, is_settled, plan};
pub(crate) use reference::as_source;
