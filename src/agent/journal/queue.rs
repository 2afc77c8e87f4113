//! The segments on the volume. Each is stored at once, and stays until it has been stored again in a pack with others.

use jiff::{Timestamp, tz::TimeZone};
use kanidmd::host::Result;
use rusqlite::{Connection, OptionalExtension, Params, params};
use storage::journal::{Position, Span};

use super::unwritable;

const MOST_SEGMENTS: usize = 256;
const MOST_BYTES: usize = 4 << 20;

/// Successive segments of one chain and one day, which make one file.
pub struct Batch {
    folder: String,
    span: Span,
    last_id: i64,
    pub bytes: Vec<u8>,
    /// No further segment can join it.
    is_complete: bool,
}

/// What has yet to be stored.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub bytes: u64,
    pub since: Option<Timestamp>,
}

pub fn add(state: &Connection, position: &Position, segment: &[u8]) -> Result<()> {
    let position = serde_json::to_string(position).map_err(unwritable)?;
    run(state, "INSERT INTO segments VALUES (NULL, 0, ?1, ?2)", params![position, segment])
}

pub fn backlog(state: &Connection) -> Result<Backlog> {
    let query = "SELECT coalesce(sum(length(data)), 0), position ->> 'at', min(id) FROM segments WHERE NOT is_stored";
    let read = || state.prepare_cached(query)?.query_row([], |row| Ok((row.get(0)?, row.get(1)?)));
    let (bytes, since): (i64, Option<String>) = read().map_err(unwritable)?;
    Ok(Backlog { bytes: bytes.unsigned_abs(), since: since.and_then(|time| time.parse().ok()) })
}

pub fn unstored(state: &Connection) -> Result<Option<Batch>> {
    batch(state, false)
}

pub fn pack(state: &Connection) -> Result<Option<Batch>> {
    Ok(batch(state, true)?.filter(|batch| batch.is_complete))
}

fn batch(state: &Connection, is_stored: bool) -> Result<Option<Batch>> {
    let query = "SELECT id, position, data FROM segments WHERE is_stored = ?1 ORDER BY id";
    let mut statement = state.prepare_cached(query).map_err(unwritable)?;
    let (mut batch, day) = (None::<Batch>, |time: Timestamp| time.to_zoned(TimeZone::UTC).date());
    for row in statement.query_map([is_stored], |row| row.try_into()).map_err(unwritable)? {
        let (last_id, position, bytes): (i64, String, Vec<u8>) = row.map_err(unwritable)?;
        let Position { owner, chain, number, at, .. } = serde_json::from_str(&position).map_err(unwritable)?;
        let span = Span { chain, first: number, last: number, at };
        let batch =
            batch.get_or_insert(Batch { folder: owner.folder(), span, last_id, bytes: Vec::new(), is_complete: false });
        let fits = batch.span.chain == chain && day(batch.span.at) == day(at);
        if fits {
            (batch.span.last, batch.span.at, batch.last_id) = (number, at, last_id);
            batch.bytes.extend(bytes);
        }
        // A chain's first has every entry, and is a file of its own.
        let is_full =
            number == 0 || number - batch.span.first >= MOST_SEGMENTS as u64 - 1 || batch.bytes.len() >= MOST_BYTES;
        batch.is_complete = !fits || is_full;
        if batch.is_complete {
            break;
        }
    }
    Ok(batch)
}

impl Batch {
    pub fn name(&self, is_encrypted: bool) -> String {
        format!("{}/{}", self.folder, self.span.name(is_encrypted))
    }

    pub fn stored(&self, state: &Connection, name: &str) -> Result<()> {
        let transaction = state.unchecked_transaction().map_err(unwritable)?;
        run(state, "UPDATE segments SET is_stored = 1 WHERE id <= ?1 AND NOT is_stored", [self.last_id])?;
        run(state, "INSERT OR REPLACE INTO parts VALUES (?1, ?2, 0)", params![name, self.last_id])?;
        transaction.commit().map_err(unwritable)
    }

    pub fn packed(&self, state: &Connection, name: &str) -> Result<()> {
        let transaction = state.unchecked_transaction().map_err(unwritable)?;
        run(state, "DELETE FROM segments WHERE id <= ?1", [self.last_id])?;
        forget(state, name)?;
        run(state, "UPDATE parts SET is_packed = 1 WHERE last <= ?1", [self.last_id])?;
        transaction.commit().map_err(unwritable)
    }
}

pub fn is_stored(state: &Connection, name: &str) -> Result<bool> {
    state.query_row("SELECT EXISTS (SELECT 1 FROM parts WHERE name = ?1)", [name], |row| row.get(0)).map_err(unwritable)
}

/// A file whose segments are in a pack by now.
pub fn surplus(state: &Connection) -> Result<Option<String>> {
    state
        .query_row("SELECT name FROM parts WHERE is_packed LIMIT 1", [], |row| row.get(0))
        .optional()
        .map_err(unwritable)
}

pub fn forget(state: &Connection, name: &str) -> Result<()> {
    run(state, "DELETE FROM parts WHERE name = ?1", [name])
}

fn run(state: &Connection, statement: &str, values: impl Params) -> Result<()> {
    state.prepare_cached(statement).and_then(|mut it| it.execute(values)).map(drop).map_err(unwritable)
}
