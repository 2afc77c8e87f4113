//! Merges a backup and the live data, for `only`, `except` and `keepCredentials`.
//!
//! A [`Graft`] is pure: it reads two directories, and gives the entries to write or the conflicts. With `only`, the
//! backup's entries are grafted onto a copy of the live database. In a whole restore it is the other way round.

mod choice;
mod conflict;
mod credentials;
mod directory;
mod draft;
mod graft;
mod index_keys;
mod indexes;
mod last_writes;
mod memberships;
mod store;

use rusqlite::Connection;

pub use self::{choice::Choice, last_writes::catch_up, store::Merged};
use self::{
    directory::Directory,
    graft::{Graft, Side},
};
use super::Series;
use crate::model::{Failure, Reason};

/// The series whose entries and indexes the merge has been tested on.
const TESTED: [Series; 3] =
    [Series { major: 1, minor: 7 }, Series { major: 1, minor: 10 }, Series { major: 1, minor: 11 }];

/// Changes `live` if the choice is partial, and else `backup`. After an error, neither has changed.
pub fn merge(live: &Connection, backup: &Connection, choice: &Choice) -> Result<Merged, Failure> {
    let (live, backup) = (Directory::read(live)?, Directory::read(backup)?);
    let (base, donor, now) =
        if choice.is_partial() { (&live, &backup, Side::Base) } else { (&backup, &live, Side::Donor) };
    if let Some((live, backup)) = live.series.zip(backup.series).filter(|(live, backup)| live != backup) {
        let message = format!(
            "The live database is of Kanidm {live} and the backup's data of {backup}, so they cannot be merged. Let the server start and migrate its database, or restore the whole backup."
        );
        return Err(Failure::new(Reason::WrongVersion, message));
    }
    let take = choice.taken(&live, &backup);
    store::apply(&Graft { base, donor, now, take, pinned: &choice.except, keeps_credentials: choice.keep_credentials })
}

pub(crate) fn check_series(server: Series) -> Result<(), Failure> {
    if TESTED.contains(&server) {
        return Ok(());
    }
    let message = format!(
        "only, except and keepCredentials edit Kanidm's database, and have not been tested on that of Kanidm {server}. Restore the whole backup without them, or upgrade the operator."
    );
    Err(Failure::new(Reason::WrongVersion, message))
}
