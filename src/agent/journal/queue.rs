//! The segments on the volume. Each is stored at once, and stays until it has been stored again in a pack with others.

use jiff::{Timestamp, tz::TimeZone};
use kanidmd::Result;
use rusqlite::{Connection, params};
use storage::journal::{Position, Span};

use super::{
    state::{row, rows, run},
    unwritable,
};

const MOST_SEGMENTS: u32 = 256;
const MOST_BYTES: i64 = 4 << 20;

/// Successive segments of one chain and one day, which make one file.
pub struct Batch {
    folder: String,
    span: Span,
    first_id: i64,
    last_id: i64,
    size: i64,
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
    let (bytes, since): (i64, Option<String>) = row(state, query, [])?;
    Ok(Backlog { bytes: bytes.unsigned_abs(), since: since.and_then(|time| time.parse().ok()) })
}

pub fn unstored(state: &Connection) -> Result<Option<Batch>> {
    batch(state, false)
}

pub fn pack(state: &Connection) -> Result<Option<Batch>> {
    Ok(batch(state, true)?.filter(|batch| batch.is_complete))
}

/// It reads none of their data, since most often no pack is due.
fn batch(state: &Connection, is_stored: bool) -> Result<Option<Batch>> {
    let query = "SELECT id, position, length(data) FROM segments WHERE is_stored = ?1 ORDER BY id LIMIT ?2";
    let (mut batch, day) = (None::<Batch>, |time: Timestamp| time.to_zoned(TimeZone::UTC).date());
    for (id, position, size) in rows::<(i64, String, i64)>(state, query, (is_stored, MOST_SEGMENTS))? {
        let Position { owner, chain, number, at, .. } = serde_json::from_str(&position).map_err(unwritable)?;
        let span = Span { chain, first: number, last: number, at };
        let first = || Batch { folder: owner.folder(), span, first_id: id, last_id: id, size: 0, is_complete: false };
        let batch = batch.get_or_insert_with(first);
        let fits = batch.span.chain == chain && day(batch.span.at) == day(at);
        if fits {
            (batch.span.last, batch.span.at, batch.last_id) = (number, at, id);
            batch.size += size;
        }
        // A chain's first has every entry, and is a file of its own.
        let is_full =
            number == 0 || number - batch.span.first >= u64::from(MOST_SEGMENTS) - 1 || batch.size >= MOST_BYTES;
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

    pub fn read(&self, state: &Connection) -> Result<Vec<u8>> {
        let query = "SELECT data FROM segments WHERE id BETWEEN ?1 AND ?2 ORDER BY id";
        let segments: Vec<(Vec<u8>,)> = rows(state, query, [self.first_id, self.last_id])?;
        Ok(Vec::from_iter(segments.into_iter().map(|(data,)| data)).concat())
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
    row(state, "SELECT EXISTS (SELECT 1 FROM parts WHERE name = ?1)", [name]).map(|(exists,)| exists)
}

/// A file whose segments are in a pack by now.
pub fn surplus(state: &Connection) -> Result<Option<String>> {
    Ok(rows(state, "SELECT name FROM parts WHERE is_packed LIMIT 1", [])?.pop().map(|(name,)| name))
}

pub fn forget(state: &Connection, name: &str) -> Result<()> {
    run(state, "DELETE FROM parts WHERE name = ?1", [name])
}
