//! What kind of restore a spec asks for. Everything else asks the mode, not the spec's fields.

use super::{Source, Transfer};

/// A question about a source's backups. It is written as a dry run, and stages nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query<'a> {
    List,
    /// Sends one to the plugin.
    Fetch(&'a Transfer),
    /// The log, or the history of one entry.
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Stages the source to compare it with the live data, and makes no other check.
    Diff,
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
            Self::Diff => true,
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
            Source::Previous(_) => Self::Undo,
            Source::Primary(_) => Self::Rebuild,
            _ => Self::Restore,
        }
    }

    pub fn replaces_data(self) -> bool {
        self != Self::Rebuild
    }
}
