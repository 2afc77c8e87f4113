//! The `KanidmRestore` resource and its schema.

mod blocker;
mod changes;
mod checkpoint;
mod crd;
pub mod keys;
mod names;
mod reason;
mod source;
mod spec;
mod status;
mod timeouts;

pub use blocker::*;
pub use changes::*;
pub use checkpoint::*;
pub use crd::crd_yaml;
pub use names::*;
pub use reason::*;
pub use source::*;
pub use spec::*;
pub use status::*;
pub use timeouts::*;
