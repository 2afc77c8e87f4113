//! Names the backups that could be fetched.

use super::{
    Origin, Places,
    origin::{Opened, open},
    store::Found,
};
use crate::model::{AvailableBackup, Failure};

/// The origin's backups, newest first. Only the start of each is read, so one may yet prove unfinished.
pub fn list(origin: &Origin, places: &Places) -> Result<Vec<AvailableBackup>, Failure> {
    let Opened { store, path, before } = open(origin, places, None)?;
    let candidates = match store.look(path)? {
        Found::One(candidate, _) => vec![candidate],
        Found::Many(listing) => listing.newest_first(before),
    };
    let finished = candidates.into_iter().filter(|candidate| candidate.bytes > 0 && !candidate.is_uncommitted());
    Ok(finished
        .map(|found| AvailableBackup { taken_at: found.taken(found.time()), name: found.name, bytes: found.bytes })
        .collect())
}
