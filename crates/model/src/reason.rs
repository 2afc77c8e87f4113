//! Every value of `status.reason`. `docs/troubleshooting.md` has an entry for each.

use serde::{Deserialize, Serialize};

use super::AvailableBackup;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
pub enum Reason {
    // On the way.
    Starting,
    JobRunning,
    StoppingMembers,
    RestartingPrimary,
    DeletingClaims,
    StartingMembers,
    GrowingVolume,
    AwaitingEarlierRestore,
    AwaitingReplication,
    AwaitingRestore,
    AwaitingBackup,
    AwaitingApproval,
    Scheduled,
    Suspended,

    // Held up by something that a user may have to fix.
    JobPending,
    JobRetrying,
    RequestRefused,
    ReplicaCleanupBlocked,
    ClaimUnbound,
    VolumeAttachedElsewhere,
    MissingRight,

    // Done.
    Restored,
    Rebuilt,
    DryRunPassed,
    BackupsListed,
    BackedUp,

    // The request or the target is refused.
    InvalidSpec,
    TargetNotFound,
    TargetUidMismatch,
    TargetBusy,
    UnsupportedTarget,
    AlreadyRestored,
    ImageMismatch,
    NoPersistentVolume,
    VolumeNotShareable,
    NoReplacementVolume,
    InsufficientQuota,
    InvalidConfiguration,
    ConfigurationOnVolume,
    ExternalPeers,
    LostIdentity,
    UnreplicatedWrites,
    PrimaryUnusable,
    MemberUnschedulable,
    MemberCannotStart,
    NotAdmitted,
    InsufficientMemory,

    // The backup is refused.
    InvalidPath,
    BackupNotFound,
    AmbiguousBackup,
    BackupEmpty,
    BackupTruncated,
    BackupInvalid,
    BackupTooLarge,
    BackupTooOld,
    TimeNotInJournal,
    JournalBroken,
    WrongDomain,
    WrongVersion,
    ChecksumMismatch,
    WrongEncryptionKey,
    AccessDenied,
    SourceUnreachable,
    InsufficientSpace,
    VolumeUnusable,
    RestoreFailed,
    FailedVerify,
    BootFailed,

    // The selection is refused.
    EntryNotFound,
    ChangeNotFound,
    UnknownAttribute,
    NothingToRestore,
    MergeConflict,
    ComparisonFailed,
    PreviewOutdated,

    // Something went wrong on the way.
    Cancelled,
    TargetChanged,
    TargetReplaced,
    ScaleConflict,
    JobFailed,
    SwapFailed,
    ReplicationFailed,
    StagingTimedOut,
    ApprovalTimedOut,
    QuiescingTimedOut,
    RestoringPrimaryTimedOut,
    VerifyingTimedOut,
    ReplicaCleanupTimedOut,
    ReplicaSyncTimedOut,
    ResumingTimedOut,
    RollingBackTimedOut,
    BackupFailed,
    BackupTimedOut,
    DestinationUnreachable,
    TransferFailed,
    // A schedule says so.
    LargeLoss,
    RetentionFailed,
    BackupOverdue,
    ReplicationLagging,
}

impl Reason {
    /// Whether it says what is being waited for, and not why something has ended or is being put back.
    pub fn is_wait(self) -> bool {
        self < Self::Restored
    }

    /// Whether a restore that waits for this reason may need a user's help.
    pub fn needs_attention(self) -> bool {
        matches!(
            self,
            Self::JobPending
                | Self::JobRetrying
                | Self::RequestRefused
                | Self::ReplicaCleanupBlocked
                | Self::ClaimUnbound
                | Self::VolumeAttachedElsewhere
                | Self::MissingRight
                | Self::NoReplacementVolume
        )
    }
}

/// Why a restore cannot go on. The message names the cause and the way out, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// The backups of which the user has to name one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<AvailableBackup>,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), choices: Vec::new() }
    }
}
