//! The operator: it plans backups and restores of Kanidm, carries them out, and is the agent in their Jobs.

pub mod agent;
pub mod jobs;
pub mod operator;
pub mod plan;

pub use target;
use target::quantity;
