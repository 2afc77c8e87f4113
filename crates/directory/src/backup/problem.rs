//! What can be wrong with a backup, and how to say it. No wording quotes the file: it holds secrets.

use std::io::{self, ErrorKind};

use model::{Failure, Reason, text::size};

use super::{foreign::Foreign, limits};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("is empty. Choose another backup, or take a new one.")]
    Empty,
    #[error("holds no entries, and would restore an empty directory. Choose another backup.")]
    NoEntries,
    #[error("is cut off: it ends in the middle of its data. Copy it again, or choose another backup.")]
    Truncated,
    #[error("is still being written. Wait until it stops growing, or choose another backup.")]
    Growing,
    #[error("has no manifest.json, so Kaniop has not finished uploading it. Wait, or choose another backup.")]
    Uncommitted,
    #[error("is {}, not a Kanidm backup. {}", .0.what, .0.way_out)]
    Foreign(Foreign),
    #[error("is damaged: {0}. Copy it again in binary mode, or choose another backup.")]
    Damaged(String),
    #[error(
        "is a torn copy: {0}. Copy the database and its WAL again, from a snapshot or with the server stopped, \
         or choose another backup."
    )]
    Torn(String),
    #[error(
        "names no version, so it comes from a Kanidm older than any supported one. \
         Restore it with the release that wrote it, upgrade that server, and take a new backup."
    )]
    Unversioned,
    #[error("exceeds a limit: {0}. Check that it is the right file. If it is, restore it by hand with kanidmd.")]
    TooLarge(String),
    #[error(
        "needs a zstd window of more than {}. Compress it again without --long or --ultra.",
        size(limits::ZSTD_WINDOW_BYTES)
    )]
    WideWindow,
    #[error("cannot be read: {1}. Check the path, and that this user may read it.")]
    Unreadable(ErrorKind, String),
    /// The source of the bytes failed, and has said why.
    #[error(transparent)]
    Source(Failure),
}

impl Problem {
    /// Whether a backup that is being written, or whose writer died, looks like this.
    pub fn is_unfinished(&self) -> bool {
        matches!(self, Self::Empty | Self::NoEntries | Self::Truncated | Self::Growing | Self::Uncommitted)
    }

    pub fn failure(self, name: &str) -> Failure {
        let reason = match self {
            Self::Source(failure) => return failure,
            Self::Empty | Self::NoEntries => Reason::BackupEmpty,
            Self::Truncated | Self::Growing | Self::Uncommitted => Reason::BackupTruncated,
            Self::Foreign(_) | Self::Damaged(_) | Self::Torn(_) => Reason::BackupInvalid,
            Self::Unversioned => Reason::WrongVersion,
            Self::TooLarge(_) | Self::WideWindow => Reason::BackupTooLarge,
            Self::Unreadable(ErrorKind::NotFound, _) => Reason::BackupNotFound,
            Self::Unreadable(ErrorKind::PermissionDenied, _) => Reason::AccessDenied,
            Self::Unreadable(ErrorKind::IsADirectory | ErrorKind::InvalidInput | ErrorKind::InvalidFilename, _) => {
                Reason::InvalidPath
            }
            Self::Unreadable(..) => Reason::VolumeUnusable,
        };
        Failure::new(reason, format!("{name:?} {self}"))
    }

    pub fn another_database() -> Self {
        Self::Foreign(Foreign::OTHER_DATABASE)
    }

    pub fn is_database(&self) -> bool {
        *self == Self::Foreign(Foreign::DATABASE)
    }

    pub fn damaged(how: impl Into<String>) -> Self {
        Self::Damaged(how.into())
    }

    pub(super) fn larger_than(what: &str, bytes: u64) -> Self {
        Self::TooLarge(format!("{what} is larger than {}", size(bytes)))
    }
}

/// Readers are stacked, so a problem travels up through them inside an `io::Error`.
impl From<Problem> for io::Error {
    fn from(problem: Problem) -> Self {
        Self::other(problem)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Unreadable(error.kind(), error.to_string()))
    }
}
