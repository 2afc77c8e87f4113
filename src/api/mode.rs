//! What kind of restore a spec asks for. Everything else asks the mode, not the spec's fields.

use super::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Only reads the source: for a list of its backups, a download, an entry's history or a diff.
    List,
    /// Makes every check of the operation, and changes nothing.
    DryRun(Operation),
    Real(Operation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Operation {
    /// From a backup.
    Restore,
    /// From the database that an earlier restore replaced.
    Undo,
    /// Of the secondaries, from the primary as it is.
    Rebuild,
}

impl Mode {
    /// Whether it takes the hold, and may change the target.
    pub fn holds_target(self) -> bool {
        matches!(self, Self::Real(_))
    }

    /// Whether it reads a source other than the primary's live database.
    pub fn reads_source(self) -> bool {
        match self {
            Self::List => true,
            Self::DryRun(operation) | Self::Real(operation) => operation.replaces_data(),
        }
    }

    /// Whether it swaps another database in on the primary.
    pub fn swaps(self) -> bool {
        matches!(self, Self::Real(operation) if operation.replaces_data())
    }
}

impl Operation {
    pub fn of(source: &Source) -> Self {
        match source {
            Source::Local(_) | Source::PersistentVolumeClaim(_) | Source::S3(_) | Source::Upload(_) => Self::Restore,
            Source::BackupRef(_) | Source::BackupOfGroup(..) => Self::Restore,
            Source::Previous(_) => Self::Undo,
            Source::Primary(_) => Self::Rebuild,
        }
    }

    pub fn replaces_data(self) -> bool {
        match self {
            Self::Restore | Self::Undo => true,
            Self::Rebuild => false,
        }
    }
}
