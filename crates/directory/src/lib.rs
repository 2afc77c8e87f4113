//! A Kanidm directory as data. No Kubernetes, no network and no async.
//!
//! A [`Snapshot`] indexes one state, and a [`Change`] says how one entry differs between two, value by value. A
//! [`policy`] makes a [`ChangeSet`] of those, [`apply`] writes one, and [`report`] puts changes into words. The [`log`]
//! splits the changes between successive states into events, which a revert takes back.

mod apply;
mod attributes;
pub mod backup;
mod census;
mod changes;
mod codec;
pub mod consistency;
mod entry;
mod identity;
mod indexes;
pub mod journal;
pub mod load;
pub mod log;
mod naming;
pub mod policy;
pub mod replication;
pub mod report;
mod series;
mod snapshot;
mod tables;
mod value;
pub mod watermark;

use model::{Failure, Reason};

pub use self::{
    apply::apply,
    census::{Census, Recycled},
    changes::{Change, ChangeSet, Edit, Effect},
    codec::{ChangeState, Cid, Time},
    entry::Entry,
    identity::{Certificate, Fingerprint, KeyHandle},
    series::Series,
    snapshot::Snapshot,
    tables::{EntryTable, REPLICATION_KEY, Summary, Tables},
    value::{Value, Values},
};
use self::{
    attributes::{Attribute, Property, Role},
    codec::{Stored, credentials},
    entry::{DOMAIN_INFO, Domain, FIRST_DYNAMIC, State},
    snapshot::{Row, Tie, Unique, digest_of},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("an entry is in an unknown form")]
    UnknownForm,
    #[error("the journal does not fit the entries")]
    Unfitting,
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// The parser's own message may quote the entry, which holds secrets.
impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::UnknownForm
    }
}

impl Error {
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull))
    }

    fn of_volume(&self, message: String) -> Failure {
        Failure::new(if self.is_disk_full() { Reason::InsufficientSpace } else { Reason::VolumeUnusable }, message)
    }

    fn unwritten(self, which: &str) -> Failure {
        self.of_volume(format!("Cannot write the {which} database: {self}. Check the volume's health and free space."))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let message = format!(
            "The databases cannot be merged: {error}. Choose another backup, or restore it whole with spec.keepCredentials: false."
        );
        Self::new(Reason::MergeConflict, message)
    }
}

impl From<Error> for backup::Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Sqlite(_) => {
                Self::Source(error.of_volume(format!("Cannot keep the entries: {error}. Check the free space.")))
            }
            _ => Self::damaged(error.to_string()),
        }
    }
}

/// An error, if there are any problems.
fn refuse(reason: Reason, problems: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    let problems = Vec::from_iter(problems);
    if problems.is_empty() { Ok(()) } else { Err(Failure::new(reason, problems.join(" "))) }
}

/// The same, with ten of them at most. `more` words the number of the rest.
fn refuse_briefly(reason: Reason, problems: Vec<String>, more: fn(usize) -> String) -> Result<(), Failure> {
    const MOST_SHOWN: usize = 10;
    let rest = (problems.len() > MOST_SHOWN).then(|| more(problems.len() - MOST_SHOWN));
    refuse(reason, problems.into_iter().take(MOST_SHOWN).chain(rest))
}
