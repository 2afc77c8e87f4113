//! A StatefulSet, a Deployment or a Kaniop Kanidm, read into one [`Target`] that says what it can do.

mod data_volume;
mod deployment;
mod group;
mod hold;
pub mod kaniop;
pub mod kaniop_backup;
mod kind;
mod metadata;
mod object;
mod patches;
mod rollouts;
mod stateful_set;
mod workload;

pub use data_volume::DataVolume;
pub use group::{Controller, Group};
pub use hold::{Hold, Holding};
pub(crate) use kind::Capabilities;
pub(crate) use metadata::{TEMPLATE_HASH_LABEL, created_at, deployment_of, version_of};
pub use metadata::{annotation, label, uid_of};
pub use object::{Target, Unreadable};
pub use rollouts::Rollouts;
pub use workload::Workload;
