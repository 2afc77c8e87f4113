//! Reads every backup of an origin, entry by entry.

use std::path::Path;

use super::{
    Identities, Origin, Places, database,
    inspect::describe,
    origin::{Opened, open},
    store::Found,
};
use crate::{
    kanidm::backup::{Inspection, Visit},
    model::{AvailableBackup, Failure},
};

/// Checks one backup, and gives each of its entries to a visitor.
pub type Read<'a> = &'a dyn Fn(Visit) -> Result<Inspection, Failure>;

/// Offers `take` each backup, the oldest first. A database is checked in a copy in `scratch`.
pub fn every_backup(
    origin: &Origin,
    places: &Places,
    live: &Path,
    keys: &Identities,
    scratch: &Path,
    mut take: impl FnMut(AvailableBackup, Read),
) -> Result<(), Failure> {
    let Opened { store, path, before } = open(origin, places, Some(live))?;
    let mut candidates = match store.look(path)? {
        Found::One(candidate, _) => vec![candidate],
        Found::Many(listing) => listing.newest_first(before),
    };
    candidates.retain(|candidate| candidate.bytes > 0 && !candidate.is_uncommitted());
    for found in candidates.iter().rev() {
        let wal = || {
            let names = database::wal_names(&found.name);
            names.iter().find_map(|name| store.open_beside(found, name).transpose()).transpose()
        };
        let backup =
            AvailableBackup { name: found.name.clone(), taken_at: found.taken(found.time()), bytes: found.bytes };
        take(backup, &|visit| {
            let read = store.open(found).and_then(|input| describe(input, wal, &found.name, keys, scratch, visit));
            read.map(|(inspection, _)| inspection).map_err(|problem| problem.failure(&found.name))
        });
    }
    Ok(())
}
