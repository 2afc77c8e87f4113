//! The preflight tries what later phases will need, before anything stops. What it finds goes to `Progress::problems`.

pub mod admission;
pub mod forecast;
mod later;
pub mod mounting;
pub mod starts;

use super::{Check, Context, Progress, Stop, TargetContext};
