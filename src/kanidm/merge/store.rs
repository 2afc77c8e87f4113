//! Writes a graft's entries into its base, in one transaction, as one change of that server's.

use std::{collections::BTreeSet, time::Duration};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use super::{
    conflict::Rules,
    directory::{unknown_form, unreadable},
    draft::Draft,
    graft::Graft,
    indexes::Indexes,
    memberships::{Memberships, Regrouping},
};
use crate::{
    kanidm::backup::entry::{Cid, Time},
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
            dropped.push(format!("{} in {} of {}", graft.label(lost.target)?, lost.attribute, entry.label()));
        }
    }
    rules.verdict()?;
    let memberships = regrouping.finish();
    entries.extend(memberships.concerned().chain(graft.with_new_credentials()));
    Ok(Plan { entries, memberships, dropped, latest })
}

#[derive(Debug, Default, PartialEq)]
pub struct Merged {
    /// How many entries were written or removed.
    pub written: usize,
    /// The references that were left out, in words.
    pub dropped: Vec<String>,
}

pub fn apply(graft: &Graft) -> Result<Merged, Failure> {
    let Plan { entries, memberships, dropped, latest } = plan(graft)?;
    let database = graft.base.database;
    let transaction = database.unchecked_transaction().map_err(unwritable)?;
    let now = next_change(database, latest)?;
    let (mut indexes, mut written) = (Indexes::open(database).map_err(unwritable)?, 0);
    let mut next_id = graft.base.rows.iter().map(|row| row.id).max().unwrap_or(0);
    for uuid in entries {
        let stored = graft.base.get(uuid)?;
        let entry = match graft.outcome(uuid)?.entry {
            Some(mut entry) => {
                memberships.derive(&mut entry);
                let is_tombstone = entry.has_class("tombstone");
                let Some(entry) = entry.into_change_of(stored.as_ref(), now).filter(|_| !is_tombstone) else {
                    continue;
                };
                Some(entry)
            }
            None if stored.is_none() => continue,
            None => None,
        };
        let id = graft.base.find(uuid).map(|row| row.id).unwrap_or_else(|| {
            next_id += 1;
            next_id
        });
        write(database, id, entry.as_ref())?;
        indexes.update(id, stored.as_ref(), entry.as_ref()).map_err(unwritable)?;
        written += 1;
    }
    if written > 0 {
        indexes.flush().map_err(unwritable)?;
        record(database, now)?;
    }
    transaction.commit().map_err(unwritable)?;
    Ok(Merged { written, dropped })
}

fn write(database: &Connection, id: u32, entry: Option<&Draft>) -> Result<(), Failure> {
    let written = match entry.map(Draft::to_json).transpose().map_err(|_| unknown_form())? {
        Some(json) => database.execute("INSERT OR REPLACE INTO id2entry (id, data) VALUES (?1, ?2)", params![id, json]),
        None => database.execute("DELETE FROM id2entry WHERE id = ?1", [id]),
    };
    written.map(drop).map_err(unwritable)
}

/// Later than every change that it builds on, whatever this node's clock says.
fn next_change(database: &Connection, latest: Timestamp) -> Result<Cid, Failure> {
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
