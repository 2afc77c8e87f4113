//! A backup, and a schedule of them.

mod jobs;
mod planner;
mod reference;
pub mod schedule;
mod secondaries;
mod standing;
mod timetable;

pub(crate) use reference::as_source;
