//! The `KanidmRestore` resource and its schema.

mod blocker;
mod checkpoint;
mod crd;
pub(crate) mod history;
mod job_settings;
pub mod keys;
mod mode;
mod source;
mod spec;
mod status;
mod target_ref;
mod timeouts;

pub use blocker::*;
pub use checkpoint::*;
pub use crd::crd_yaml;
pub use job_settings::*;
pub(crate) use mode::{Mode, Operation};
pub use source::*;
pub use spec::*;
pub use status::*;
pub use target_ref::*;
pub use timeouts::*;

#[doc(hidden)]
pub use crate::compat::api::*;

pub use crate::model::{
    AvailableBackup, BackupInfo, Changes, ClaimName, ClaimSource, Failure, GroupName, JobName, KeyRef, KindChanges,
    LocalSource, NameRef, NodeName, Period, PodName, PreviousSource, Reason, ReasonIter, RestoreId, S3Source, Sample,
    SecurityChanges, ServiceName, Uid, VolumeName, digest, label_value,
};
