//! Writes a graft's entries into its base, in one transaction, as one change of that server's.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{
    conflict::Rules,
    directory::{Directory, unknown_form, unreadable},
    draft::Draft,
    graft::{Graft, Outcome},
    indexes::{self, Indexes},
    kept::Kept,
    memberships::{Memberships, Regrouping},
};
use crate::{
    kanidm::{
        Series,
        backup::entry::{Cid, Time},
    },
    model::{Failure, Reason},
};

/// What a graft comes to. Making it writes nothing.
struct Plan {
    entries: BTreeSet<Uuid>,
    memberships: Memberships,
    dropped: Vec<String>,
    /// The latest change in an entry that is involved.
    latest: Timestamp,
}

fn plan(graft: &Graft) -> Result<Plan, Failure> {
    let (mut rules, mut regrouping) = (Rules::new(graft)?, Regrouping::new(graft));
    let (mut entries, mut dropped, mut latest) = (graft.involved()?, Vec::new(), Timestamp::UNIX_EPOCH);
    for &uuid in &entries {
        let outcome = graft.outcome(uuid)?;
        rules.check(&outcome)?;
        regrouping.note(uuid, outcome.entry.as_ref());
        let Some(entry) = outcome.entry else { continue };
        latest = entry.changes.values().chain([&entry.made]).map(|change| change.at).fold(latest, Timestamp::max);
        for lost in outcome.dropped {
            dropped.push(describe_dropped(&graft.label(lost.target)?, &lost.attribute, &entry));
        }
    }
    rules.verdict()?;
    let memberships = regrouping.finish();
    entries.extend(memberships.concerned().chain(graft.with_new_credentials()));
    Ok(Plan { entries, memberships, dropped, latest })
}

pub fn describe_dropped(target: &str, attribute: &str, entry: &Draft) -> String {
    format!("{target} in {attribute} of {}", entry.label())
}

pub struct Applied {
    /// How many entries were written or removed.
    pub written: usize,
    /// The references that were left out, in words.
    pub dropped: Vec<String>,
    pub kept: Vec<Kept>,
}

pub fn apply(graft: &Graft) -> Result<Applied, Failure> {
    let Plan { entries, memberships, dropped, latest } = plan(graft)?;
    let mut all_kept = Vec::new();
    let written = rewrite(graft.base, entries, latest, |uuid| {
        let Outcome { mut entry, kept, .. } = graft.outcome(uuid)?;
        all_kept.extend(kept);
        entry.iter_mut().for_each(|entry| memberships.derive(entry));
        Ok(entry)
    })?;
    Ok(Applied { written, dropped, kept: all_kept })
}

/// Gives each of `entries` its `next` version, or no row. The change is later than `latest`. Returns how many differed.
pub fn rewrite(
    base: &Directory,
    entries: BTreeSet<Uuid>,
    latest: Timestamp,
    mut next: impl FnMut(Uuid) -> Result<Option<Draft>, Failure>,
) -> Result<usize, Failure> {
    let database = base.database;
    let transaction = database.unchecked_transaction().map_err(unwritable)?;
    let (now, mut written) = (next_change(database, latest)?, 0);
    let is_tested = base.series.is_none_or(Series::is_tested);
    let mut indexes = is_tested.then(|| Indexes::open(database)).transpose().map_err(unwritable)?;
    let mut next_id = base.rows.iter().map(|row| row.id).max().unwrap_or(0);
    for uuid in entries {
        let stored = base.get(uuid)?;
        let entry = match next(uuid)? {
            Some(entry) if entry.has_class("tombstone") => continue,
            Some(entry) => match entry.into_change_of(stored.as_ref(), now) {
                None => continue,
                changed => changed,
            },
            None if stored.is_none() => continue,
            None => None,
        };
        let id = base.find(uuid).map(|row| row.id).unwrap_or_else(|| {
            next_id += 1;
            next_id
        });
        write(database, id, entry.as_ref())?;
        indexes.iter_mut().try_for_each(|it| it.update(id, stored.as_ref(), entry.as_ref())).map_err(unwritable)?;
        written += 1;
    }
    if written > 0 {
        indexes.map_or_else(|| indexes::leave_to_kanidm(database), |mut it| it.flush()).map_err(unwritable)?;
        record(database, now)?;
    }
    transaction.commit().map(|()| written).map_err(unwritable)
}

fn write(database: &Connection, id: u32, entry: Option<&Draft>) -> Result<(), Failure> {
    let written = match entry.map(Draft::to_json).transpose().map_err(|_| unknown_form())? {
        Some(json) => database.execute("INSERT OR REPLACE INTO id2entry (id, data) VALUES (?1, ?2)", params![id, json]),
        None => database.execute("DELETE FROM id2entry WHERE id = ?1", [id]),
    };
    written.map(drop).map_err(unwritable)
}

/// Later than every change that it builds on, whatever this node's clock says.
pub fn next_change(database: &Connection, latest: Timestamp) -> Result<Cid, Failure> {
    let server = only_row(database, "db_sid")?.ok_or_else(|| unreadable("it has no server UUID"))?;
    let latest = only_row::<Time>(database, "db_op_ts")?.map_or(latest, |last| last.0.max(latest));
    let after = latest.checked_add(SignedDuration::from_nanos(1)).map_err(unreadable)?;
    Ok(Cid { at: after.max(Timestamp::now()), server })
}

fn only_row<T: DeserializeOwned>(database: &Connection, table: &str) -> Result<Option<T>, Failure> {
    let query = format!("SELECT data FROM {table}");
    let row = database.query_row(&query, [], |row| Ok(serde_json::from_slice(row.get_ref(0)?.as_bytes()?).ok()));
    Ok(row.optional().map_err(unreadable)?.flatten())
}

fn record(database: &Connection, now: Cid) -> Result<(), Failure> {
    let time: Duration = Time(now.at).into();
    let (change, time) =
        (serde_json::to_string(&now).map_err(unreadable)?, serde_json::to_vec(&time).map_err(unreadable)?);
    database.execute("INSERT OR REPLACE INTO ruv (cid) VALUES (?1)", [change]).map_err(unwritable)?;
    database.execute("INSERT OR REPLACE INTO db_op_ts (id, data) VALUES (1, ?1)", [time]).map(drop).map_err(unwritable)
}

fn unwritable(error: rusqlite::Error) -> Failure {
    let is_full = error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull);
    let reason = if is_full { Reason::InsufficientSpace } else { Reason::VolumeUnusable };
    Failure::new(
        reason,
        format!("Cannot write the merged database: {error}. Check the volume's health and free space."),
    )
}
