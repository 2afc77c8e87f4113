//! The custom resources, a client for them, and what the operator and the plugin say to the agent in a Job.

mod backup;
mod blocker;
mod checkpoint;
pub mod client;
pub mod command_line;
mod crd;
pub mod history;
mod job_settings;
pub mod keys;
mod mode;
pub mod protocol;
mod safety_backup;
mod schedule;
mod source;
mod spec;
mod status;
mod target_ref;
mod timeouts;

pub use backup::*;
pub use blocker::*;
pub use checkpoint::*;
pub use crd::Kind;
pub use job_settings::*;
pub use mode::{Mode, Operation, Query};
pub use safety_backup::SafetyBackup;
pub use schedule::*;
pub use source::*;
pub use spec::*;
pub use status::*;
pub use target_ref::*;
pub use timeouts::*;

pub use model::{
    AvailableBackup, BackupFile, BackupInfo, Changes, ClaimDestination, ClaimId, ClaimName, ClaimSource, Credentials,
    Destination, Encryption, EntryEvent, EntryKind, Failure, Format, GroupName, JobName, KeyRef, KindChanges, Line,
    LocalDestination, LocalSource, LostChanges, NameRef, NodeName, Only, Period, Pin, PodName, PreviousSource, Reason,
    ReasonIter, RestoreId, Retention, Revision, Rotation, Rule, S3Source, Sample, SecurityChanges, Selection,
    ServerSideEncryption, ServerSideKind, ServiceName, Transfer, Uid, Verifier, VolumeName, Zone, digest, label_value,
};
