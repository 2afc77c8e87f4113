//! Merges a backup and the live data, for `only`, `except` and `keepCredentials`.
//!
//! A [`Graft`] is pure: it reads two directories, and gives the entries to write or the conflicts. With `only`, the
//! backup's entries are grafted onto a copy of the live database. In a whole restore it is the other way round.

mod choice;
mod conflict;
mod directory;
mod draft;
mod graft;
mod indexes;
mod keeping;
mod kept;
mod last_writes;
mod memberships;
mod repair;
mod store;
mod withholding;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    choice::Choice,
    last_writes::catch_up,
    repair::{Repair, repair},
    withholding::withhold,
};
use self::{
    directory::Directory,
    graft::{Edit, Graft, Side},
    keeping::Keeping,
    kept::Kept,
};
use super::backup::entry::State;
use crate::model::{DiffLine, Failure, Reason};

/// What a merge has done that comparing its result with the live data cannot show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The references that were left out, in words.
    pub dropped: Vec<String>,
    kept: BTreeSet<Kept>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Merged {
    /// How many entries were written or removed.
    pub written: usize,
    /// The result has today's credentials.
    pub keeps_credentials: bool,
    /// How many of today's entries cannot be read.
    pub unreadable: usize,
    /// The sync agreements that have been made to run in full, by name.
    pub resynced: Vec<String>,
}

impl Notes {
    pub fn lines(&self) -> Vec<DiffLine> {
        // A link to an upstream provider is several attributes.
        let kept: BTreeSet<_> = self.kept.iter().map(|kept| kept.credential.clone()).collect();
        self.dropped.iter().cloned().map(DiffLine::Dropped).chain(kept.into_iter().map(DiffLine::Kept)).collect()
    }
}

/// Changes `live` if the choice is partial, and else `backup`. After an error, neither has changed.
///
/// A whole restore does without `live`, if that is lost. `notes` are those of earlier merges into the same `backup`.
pub fn merge(
    live: Option<&Connection>,
    backup: &Connection,
    choice: &Choice,
    notes: &mut Notes,
) -> Result<Merged, Failure> {
    let of = |side: &'static str| {
        move |failure: Failure| Failure::new(failure.reason, format!("{side} cannot be read. {failure}"))
    };
    let (nothing, backup) = (Directory::empty(backup), Directory::read(backup).map_err(of("The backup"))?);
    let read = if choice.is_partial() { Directory::read } else { Directory::salvage };
    let live = live.map(read).transpose().map_err(of("The live database"))?;
    let live = live.as_ref().unwrap_or(&nothing);
    if choice.names_entries() {
        check_series(live, &backup)?;
    }
    // A server may not be able to read what a later series has stored, unless we have seen that it can.
    let is_readable = live.series <= backup.series || live.series.is_some_and(|series| series.is_tested());
    let knows_today = choice.is_partial() || (live.installation == backup.installation && is_readable);
    let today = if knows_today { live } else { &nothing };

    let (base, donor, now) =
        if choice.is_partial() { (live, &backup, Side::Base) } else { (&backup, live, Side::Donor) };
    let keeping = Keeping {
        today,
        allows_recovery: today.allows_recovery || base.allows_recovery,
        series: base.series,
        now: store::next_change(base.database, Timestamp::UNIX_EPOCH)?,
    };
    let keeping = Some(keeping).filter(|_| choice.keep_credentials);
    let take = choice.taken(live, &backup, keeping.map_or(&nothing, |keeping| keeping.today))?;
    let mut graft = Graft { now, pinned: choice.except.clone(), keeping, ..Graft::from_today(base, donor, take) };
    let mut resynced = Vec::new();
    if choice.is_partial() {
        graft.last_groups = last_groups(&graft)?;
        for agreement in sync_agreements(&graft)? {
            resynced.push(graft.label(agreement)?);
            // With its cookie, the sync would never notice that an entry which it has deleted is back.
            let forget_cookie: Edit = Box::new(|entry, _, _| entry.set("sync_cookie", None::<String>));
            graft.edits.insert(agreement, forget_cookie);
        }
    }
    let store::Applied { written, dropped, kept } = store::apply(&graft)?;

    for earlier in std::mem::take(&mut notes.kept) {
        notes.kept.extend(earlier.stands(today)?.then_some(earlier));
    }
    notes.kept.extend(kept);
    notes.dropped.extend(dropped);
    let keeps_credentials = keeping.is_some() && !today.rows.is_empty();
    Ok(Merged { written, keeps_credentials, unreadable: today.unreadable, resynced })
}

fn check_series(live: &Directory, backup: &Directory) -> Result<(), Failure> {
    let Some((live, backup)) = live.series.zip(backup.series).filter(|(live, backup)| live != backup) else {
        return Ok(());
    };
    let message = format!(
        "The live database is of Kanidm {live} and the backup's data of {backup}, so they cannot be merged. Let the server start and migrate its database, or restore the whole backup."
    );
    Err(Failure::new(Reason::WrongVersion, message))
}

/// Someone who was dismissed before they were deleted does not get their old groups back.
fn last_groups(graft: &Graft) -> Result<BTreeMap<Uuid, Vec<Uuid>>, Failure> {
    let mut last = BTreeMap::new();
    for &uuid in graft.take.iter().filter(|uuid| graft.keeping.is_some() && graft.donor.is_live(**uuid)) {
        last.extend(graft.base.get_if(uuid, State::Recycled)?.map(|it| (uuid, it.values("recycled_directmemberof"))));
    }
    Ok(last)
}

/// Those that own an entry which comes back or changes.
fn sync_agreements(graft: &Graft) -> Result<BTreeSet<Uuid>, Failure> {
    let mut agreements = BTreeSet::new();
    for &uuid in &graft.take {
        let Some(entry) = graft.donor.get_if(uuid, State::Live)? else { continue };
        let Some(agreement) = entry.values::<Uuid>("sync_parent_uuid").pop() else { continue };
        let goes_back = |name: &str| {
            !(entry.role(name).is_bookkeeping() || (entry.role(name).is_kept() && graft.keeping.is_some()))
        };
        let today = graft.base.get_if(uuid, State::Live)?;
        agreements.extend(today.is_none_or(|today| entry.differences(&today).any(goes_back)).then_some(agreement));
    }
    Ok(agreements)
}
