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
mod schedule;
mod source;
mod spec;
mod status;
mod target_ref;
mod timeouts;

pub use model::{
    AvailableBackup, BackupFile, BackupInfo, Changes, ClaimDestination, ClaimId, ClaimName, ClaimSource, Credentials,
    Destination, Encryption, EntryEvent, EntryKind, Failure, Format, GroupName, JobName, KeyRef, KindChanges, Line,
    LocalDestination, LocalSource, Log, LostChanges, NameRef, NodeName, Only, Period, Pin, PodName, PreviousSource,
    Reason, ReasonIter, RestoreId, Retention, Revision, Rotation, Rule, S3Source, Sample, SecurityChanges, Selection,
    ServerSideEncryption, ServerSideKind, ServiceName, Transfer, Uid, Verifier, VolumeName, Window, Zone, digest,
    label_value,
};

pub use self::{
    backup::*,
    blocker::*,
    checkpoint::*,
    crd::Kind,
    job_settings::*,
    mode::{Mode, Operation, Query},
    schedule::*,
    source::*,
    spec::*,
    status::*,
    target_ref::*,
    timeouts::*,
};
