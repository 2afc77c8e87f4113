//! The entries as the journal last had them.

use directory::journal::Moment;
use kanidmd::Result;
use model::{Counts, EntryKind};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use storage::journal::Position;
use uuid::Uuid;

use super::{
    state::{row, rows, run},
    unwritable,
};

/// The last segment, and the database that it was made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub position: Position,
    pub moment: Moment,
    /// A restore puts another file in place.
    pub inode: u64,
}

/// One row of Kanidm's.
pub struct Row<Json> {
    pub uuid: Uuid,
    /// If it counts as a live entry.
    pub kind: Option<EntryKind>,
    pub json: Json,
}

pub fn head(state: &Connection) -> Result<Option<Head>> {
    let later = |_| unwritable("a later release has written its state");
    let found: Option<(String,)> = rows(state, "SELECT json FROM head", [])?.pop();
    found.map(|(json,)| serde_json::from_str(&json).map_err(later)).transpose()
}

pub fn set_head(state: &Connection, head: &Head) -> Result<()> {
    run(state, "INSERT OR REPLACE INTO head VALUES (1, ?1)", [serde_json::to_string(head).map_err(unwritable)?])
}

/// Each row's ID and checksum, in order.
pub fn checksums(state: &Connection) -> Result<Vec<(i64, i64)>> {
    rows(state, "SELECT id, checksum FROM entries", [])
}

pub fn get(state: &Connection, id: i64) -> Result<Row<Vec<u8>>> {
    let (uuid, kind, packed): (String, Option<String>, Vec<u8>) =
        row(state, "SELECT uuid, kind, data FROM entries WHERE id = ?1", [id])?;
    let bytes = zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten().unwrap_or_default();
    let json = zstd::bulk::decompress(&packed, bytes as usize).map_err(unwritable)?;
    Ok(Row { uuid: uuid.parse().map_err(unwritable)?, kind: kind.and_then(|it| serde_json::from_str(&it).ok()), json })
}

pub fn put(state: &Connection, id: i64, checksum: i64, Row { uuid, kind, json }: Row<&[u8]>) -> Result<()> {
    let kind = kind.map(|kind| serde_json::to_string(&kind)).transpose().map_err(unwritable)?;
    let values = params![id, checksum, uuid.to_string(), kind, zstd::bulk::compress(json, 1).map_err(unwritable)?];
    run(state, "INSERT OR REPLACE INTO entries VALUES (?1, ?2, ?3, ?4, ?5)", values)
}

pub fn remove(state: &Connection, ids: std::ops::RangeInclusive<i64>) -> Result<()> {
    run(state, "DELETE FROM entries WHERE id BETWEEN ?1 AND ?2", ids.into_inner())
}

pub fn counts(state: &Connection) -> Result<Counts> {
    let query = "SELECT kind, count(*) FROM entries WHERE kind IS NOT NULL GROUP BY kind";
    let counts: Vec<(String, u32)> = rows(state, query, [])?;
    Ok(counts.into_iter().filter_map(|(kind, count)| Some((serde_json::from_str(&kind).ok()?, count))).collect())
}
