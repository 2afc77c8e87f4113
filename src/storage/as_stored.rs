//! Hands one backup over as it is stored.

use std::{io::Read, path::Path};

use super::{
    Origin, Places,
    candidate::{Candidate, Listing},
    database,
    origin::{Opened, open},
    passed_over::{self, Why},
    store::{Found, Store},
};
use crate::model::{AvailableBackup, Failure};

pub struct AsStored<'a> {
    pub backup: AvailableBackup,
    pub content: Box<dyn Read + 'a>,
    pub wal: Option<Box<dyn Read + 'a>>,
    pub warnings: Vec<String>,
}

/// Gives `take` the backup that the origin names, or else its newest. `live` is the server's own database.
pub fn as_stored<T>(
    origin: &Origin,
    places: &Places,
    live: &Path,
    take: impl FnOnce(AsStored) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let Opened { store, path, before } = open(origin, places, Some(live))?;
    let (chosen, warnings) = match store.look(path)? {
        Found::One(candidate, warnings) => (candidate, warnings),
        Found::Many(listing) => newest(&*store, listing, before)?,
    };
    let wals = database::wal_names(&chosen.name).into_iter().filter(|_| !chosen.is_named_as_backup());
    let wal = wals.into_iter().find_map(|name| store.open_beside(&chosen, &name).transpose()).transpose();
    let opened = wal.and_then(|wal| Ok((store.open(&chosen)?, wal)));
    let (content, wal) = opened.map_err(|problem| problem.failure(&chosen.name))?;
    let backup = AvailableBackup { taken_at: chosen.taken(chosen.time()), name: chosen.name, bytes: chosen.bytes };
    take(AsStored { backup, content, wal, warnings })
}

fn newest(
    store: &dyn Store,
    mut listing: Listing,
    before: Option<jiff::Timestamp>,
) -> Result<(Candidate, Vec<String>), Failure> {
    listing.narrow(None);
    listing.pass_over(Why::Unfinished, |candidate| candidate.bytes == 0 || candidate.is_uncommitted());
    let (nothing, recorded) = (listing.nothing_found(before), std::mem::take(&mut listing.recorded));
    let mut passed = std::mem::take(&mut listing.passed_over);
    for candidate in listing.newest_first(before) {
        if recorded.contains(&candidate.name) && store.record(&candidate).is_some_and(|record| record.safety) {
            passed.push(candidate.passed_over(Why::OwnSafetyBackup));
            continue;
        }
        passed.retain(|file| file.time >= candidate.time() && before.is_none_or(|limit| file.time < limit));
        return Ok((candidate, passed_over::warnings(passed, "the newer backup")));
    }
    Err(nothing)
}
