//! The outcome of work in a Job.

use model::Failure;

pub type Result<T, E = Failure> = std::result::Result<T, E>;
