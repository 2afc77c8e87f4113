//! A StatefulSet or a Kaniop Kanidm, read into one [`Target`] that says what it can do.

mod group;
mod hold;
pub mod kaniop;
pub mod kaniop_backup;
mod kind;
mod metadata;
mod object;
mod rollouts;
mod stateful_set;
mod workload;

pub use group::Group;
pub use hold::{Completion, Hold, Holding};
pub(crate) use kind::{Capabilities, resource_of};
pub use metadata::{annotation, label, uid_of};
pub(crate) use metadata::{created_at, version_of};
pub use object::{Target, Unreadable};
pub use rollouts::Rollouts;
pub use workload::{DataVolume, Workload};
