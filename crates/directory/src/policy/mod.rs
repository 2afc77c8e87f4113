//! What a restore is to change. Each policy reads snapshots, writes nothing, and gives a [`ChangeSet`].
//!
//! With `only`, the backup's entries go into the live data. In a whole restore it is the other way round: what is to stay
//! of today goes into the backup.

mod choice;
mod credentials;
mod last_writes;
mod merge;
mod repair;
mod revert;
mod withholding;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use model::{DiffLine, Failure, Reason};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    choice::Choice,
    last_writes::catch_up,
    repair::{Repair, repair},
    revert::Revert,
    withholding::withhold,
};
use self::{
    credentials::{Keeping, Kept},
    merge::{LastEdit, Merge, Side},
};
use crate::{Change, ChangeSet, Edit, Error, Result, Snapshot, State, entry::LAST_GROUPS};

/// What a merge has done that comparing its result with the live data cannot show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The references that were left out, in words.
    pub dropped: Vec<String>,
    kept: BTreeSet<Kept>,
    /// The changes that a revert has left, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
}

#[derive(Default)]
pub struct Merged {
    /// For the live data if the choice is partial, and else for the backup.
    pub changes: ChangeSet,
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
        let dropped = self.dropped.iter().cloned().map(DiffLine::Dropped);
        let conflicts = self.conflicts.iter().cloned().map(DiffLine::Conflict);
        dropped.chain(conflicts).chain(kept.into_iter().map(DiffLine::Kept)).collect()
    }
}

/// A whole restore does without `live`, if that is lost. `notes` are those of earlier merges into the same `backup`.
pub fn restore(
    live: Option<&Snapshot>,
    backup: &Snapshot,
    choice: &Choice,
    notes: &mut Notes,
) -> Result<Merged, Failure> {
    let unreadable = |side, error: Error| {
        Failure::new(Reason::MergeConflict, format!("{side} cannot be read. {}", Failure::from(error)))
    };
    let (nothing, backup) = (Snapshot::empty()?, backup.whole().map_err(|error| unreadable("The backup", error))?);
    let live = live.unwrap_or(&nothing);
    if choice.is_partial() {
        live.whole().map_err(|error| unreadable("The live database", error))?;
    }
    let (todays, backups) = (&live.domain, &backup.domain);
    if let Some((live, backup)) = todays.series.zip(backups.series).filter(|(a, b)| a != b && choice.names_entries()) {
        let message = format!(
            "The live database is of Kanidm {live} and the backup's data of {backup}, so they cannot be merged. Let the server start and migrate its database, or restore the whole backup."
        );
        return Err(Failure::new(Reason::WrongVersion, message));
    }
    // A server may not be able to read what a later series has stored, unless we have seen that it can.
    let is_readable = todays.series <= backups.series || todays.series.is_some_and(|series| series.is_tested());
    let today = if choice.is_partial() || (todays.uuid == backups.uuid && is_readable) { live } else { &nothing };
    let (base, source, now) =
        if choice.is_partial() { (live, backup, Side::Base) } else { (backup, live, Side::Source) };
    let keeping = Keeping {
        today,
        allows_recovery: today.domain.allows_recovery || base.domain.allows_recovery,
        series: base.domain.series,
        now: base.next_change(Timestamp::UNIX_EPOCH)?,
    };
    let keeping = Some(keeping).filter(|_| choice.keep_credentials);
    let take = choice.taken(live, backup, keeping.map_or(&nothing, |keeping| keeping.today))?;
    let mut merge = Merge { now, pinned: choice.except.clone(), keeping, ..Merge::from_today(base, source, take) };
    let mut resynced = Vec::new();
    if choice.is_partial() {
        merge.last_groups = last_groups(&merge, choice)?;
        resynced = resync(&mut merge)?;
    }
    for earlier in std::mem::take(&mut notes.kept) {
        notes.kept.extend(earlier.stands(today)?.then_some(earlier));
    }
    let keeps_credentials = keeping.is_some() && today.rows.iter().len() > 0;
    Ok(Merged { changes: merge.changes(notes)?, keeps_credentials, unreadable: today.unreadable, resynced })
}

/// Someone who was dismissed before they were deleted does not get their old groups back.
fn last_groups(merge: &Merge, choice: &Choice) -> Result<BTreeMap<Uuid, Vec<Uuid>>> {
    let mut last = BTreeMap::new();
    let is_bound = |uuid: Uuid| (merge.keeping.is_some() || choice.is_recycled(uuid)) && merge.source.is_live(uuid);
    for &uuid in merge.take.iter().filter(|uuid| is_bound(**uuid)) {
        let recycled = merge.base.get_if(uuid, State::Recycled)?;
        last.extend(recycled.map(|it| (uuid, it.targets(LAST_GROUPS).collect())));
    }
    Ok(last)
}

/// With its cookie, a sync would never notice that an entry of its own is back or has changed. Returns their names.
fn resync(merge: &mut Merge) -> Result<Vec<String>> {
    let mut agreements = BTreeSet::new();
    for &uuid in &merge.take {
        let Some(entry) = merge.source.get_if(uuid, State::Live)? else { continue };
        let Some(agreement) = entry.uuid_in("sync_parent_uuid") else { continue };
        let change = Change::between(merge.base.get_if(uuid, State::Live)?.as_ref(), Some(&entry))?;
        let goes_back = |edit: &Edit| !(edit.role().is_kept() && merge.keeping.is_some());
        agreements.extend(change.is_some_and(|it| it.deliberate().any(goes_back)).then_some(agreement));
    }
    for &agreement in &agreements {
        let forget_cookie: LastEdit = Box::new(|entry, _, _| {
            entry.set("sync_cookie", None);
            Ok(())
        });
        merge.last_edits.insert(agreement, forget_cookie);
    }
    Ok(agreements.into_iter().map(|agreement| merge.label(agreement)).collect())
}
