//! Makes a server's database from a backup in linear time, as `kanidmd database restore` would.
//!
//! Which tables and indexes there are depends on the release and on the schema. So kanidmd restores a [`skeleton`] of
//! the backup, and [`fill`] then puts in every entry.

use std::{
    borrow::Cow,
    io::{Read, Write},
};

use model::Failure;
use rusqlite::Connection;

use crate::{
    Entry, Error, FIRST_DYNAMIC, Result, Tables,
    backup::{self, Problem},
    indexes::{self, Indexes},
};

/// How many entries are written between two calls of the health check.
const CHECK_EVERY: u32 = 256;
const CACHE_KIB: i64 = 32 << 10;

/// Copies a backup with only the built-in entries and the schema.
pub fn skeleton(backup: impl Read, output: impl Write) -> Result<(), Problem> {
    // What cannot be read here is kanidmd's to judge.
    backup::sift_json(backup::unpack(backup)?, output, &mut |json| {
        Ok(without_members(json).unwrap_or(Some(json.into())))
    })?;
    Ok(())
}

/// Nothing, for an entry that is no part of the skeleton.
fn without_members(json: &str) -> Result<Option<Cow<'_, str>>> {
    let glance = Entry::parse_only(json.as_bytes(), &["class"])?;
    if glance.uuid >= FIRST_DYNAMIC && !glance.is_schema() {
        return Ok(None);
    }
    let mut entry = Entry::parse(json.as_bytes())?;
    if entry.references().all(|(_, target)| target < FIRST_DYNAMIC) {
        return Ok(Some(json.into()));
    }
    for attribute in ["member", "dynmember"] {
        entry.remove_if(attribute, |member| member.target() >= Some(FIRST_DYNAMIC));
    }
    Ok(Some(entry.stored()?.into()))
}

/// Replaces the entries of a restored skeleton with the backup's. After an error, the database is of no use.
pub fn fill(backup: impl Read, database: &Connection, check: &dyn Fn() -> Result<(), Failure>) -> Result<(), Problem> {
    let unwritten = |error: Error| Problem::Source(error.unwritten("restored"));
    let (mut indexes, mut id) = (begin(database).map_err(unwritten)?, 0);
    backup::visit_json(backup::unpack(backup)?, &mut |json| {
        id += 1;
        if id % CHECK_EVERY == 0 {
            check().map_err(Problem::Source)?;
        }
        add(database, &mut indexes, id, json).map_err(unwritten)
    })?;
    indexes.flush_and_rate().and_then(|()| commit(database)).map_err(unwritten)
}

fn begin(database: &Connection) -> Result<Indexes<'_>> {
    // With a journal, every page would be written twice.
    database.pragma_update(None, "journal_mode", "OFF")?;
    database.pragma_update(None, "cache_size", -CACHE_KIB)?;
    database.execute_batch("BEGIN; DELETE FROM id2entry")?;
    let indexes = Indexes::open(database)?;
    indexes.clear().map(|()| indexes)
}

fn add(database: &Connection, indexes: &mut Indexes, id: u32, json: &[u8]) -> Result<()> {
    database.put_entry(Some(id), json)?;
    match Entry::parse(json) {
        Ok(entry) => indexes.update(id, None, Some(&entry)),
        Err(_) => indexes::leave_to_kanidm(database),
    }
}

fn commit(database: &Connection) -> Result<()> {
    database.execute_batch("COMMIT")?;
    Ok(database.pragma_update(None, "journal_mode", "WAL")?)
}
