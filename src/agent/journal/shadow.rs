//! The entries as the journal last had them. They share a database with the queue, so both move on in one transaction.

use std::path::Path;

use directory::journal::Moment;
use kanidmd::{
    database::DbFile,
    host::{Result, files},
};
use model::{Counts, EntryKind};
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use storage::journal::Position;
use tracing::warn;
use uuid::Uuid;

use super::unwritable;

const TABLES: &str = "
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 1048576; PRAGMA wal_autocheckpoint = 256; PRAGMA cache_size = -1024;
    PRAGMA temp_store = MEMORY; -- The container has no folder for temporary files.
    CREATE TABLE IF NOT EXISTS head (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS entries (
        id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, uuid TEXT NOT NULL, kind TEXT, data BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS kinds ON entries (kind);
    CREATE TABLE IF NOT EXISTS segments (
        id INTEGER PRIMARY KEY AUTOINCREMENT, is_stored INTEGER NOT NULL, position TEXT NOT NULL, data BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS parts (name TEXT PRIMARY KEY, last INTEGER NOT NULL, is_packed INTEGER NOT NULL);";

/// The last segment, and the database that it was made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub position: Position,
    pub moment: Moment,
    /// A restore puts another file in place.
    pub inode: u64,
}

/// One row of Kanidm's.
pub struct Row<'a> {
    pub id: i64,
    pub checksum: i64,
    pub uuid: Uuid,
    /// If it counts as a live entry.
    pub kind: Option<EntryKind>,
    pub json: &'a [u8],
}

/// A damaged one is made afresh, and the journal then begins a new chain.
pub fn open(folder: &Path) -> Result<Connection> {
    let file = DbFile::new(folder.join("state.db"));
    let open = || {
        files::create_folder(folder)?;
        if !file.exists()? {
            files::create(file.path())?;
        }
        let checked = |state: Connection| {
            state.execute_batch(TABLES)?;
            let verdict: String = state.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            Ok((verdict == "ok").then_some(state))
        };
        Connection::open(file.path()).and_then(checked).or_else(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Ok(None),
            _ => Err(unwritable(error)),
        })
    };
    if let Some(state) = open()? {
        return Ok(state);
    }
    warn!("the journal's state on the volume is damaged, and is made afresh");
    file.remove()?;
    open()?.ok_or_else(|| unwritable("its state is damaged"))
}

pub fn head(state: &Connection) -> Result<Option<Head>> {
    let json = state.query_row("SELECT json FROM head", [], |row| row.get::<_, String>(0)).optional();
    let later = |_| unwritable("a later release has written its state");
    json.map_err(unwritable)?.map(|json| serde_json::from_str(&json).map_err(later)).transpose()
}

pub fn set_head(state: &Connection, head: &Head) -> Result<()> {
    let json = serde_json::to_string(head).map_err(unwritable)?;
    state.execute("INSERT OR REPLACE INTO head VALUES (1, ?1)", [json]).map(drop).map_err(unwritable)
}

/// Each row's ID and checksum, in order.
pub fn checksums(state: &Connection) -> Result<Vec<(i64, i64)>> {
    let read = || state.prepare("SELECT id, checksum FROM entries")?.query_map([], |row| row.try_into())?.collect();
    rusqlite::Result::map_err(read(), unwritable)
}

pub fn get(state: &Connection, id: i64) -> Result<(Uuid, Vec<u8>)> {
    let read =
        || state.prepare_cached("SELECT uuid, data FROM entries WHERE id = ?1")?.query_row([id], |it| it.try_into());
    let (uuid, packed): (String, Vec<u8>) = read().map_err(unwritable)?;
    let bytes = zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten().unwrap_or_default();
    Ok((uuid.parse().map_err(unwritable)?, zstd::bulk::decompress(&packed, bytes as usize).map_err(unwritable)?))
}

pub fn put(state: &Connection, Row { id, checksum, uuid, kind, json }: &Row) -> Result<()> {
    let kind = kind.map(|kind| serde_json::to_string(&kind)).transpose().map_err(unwritable)?;
    let row = params![id, checksum, uuid.to_string(), kind, zstd::bulk::compress(json, 1).map_err(unwritable)?];
    let write = || state.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?1, ?2, ?3, ?4, ?5)")?.execute(row);
    write().map(drop).map_err(unwritable)
}

pub fn remove(state: &Connection, ids: std::ops::RangeInclusive<i64>) -> Result<()> {
    state.execute("DELETE FROM entries WHERE id BETWEEN ?1 AND ?2", ids.into_inner()).map(drop).map_err(unwritable)
}

pub fn counts(state: &Connection) -> Result<Counts> {
    let query = "SELECT kind, count(*) FROM entries WHERE kind IS NOT NULL GROUP BY kind";
    let read = || state.prepare_cached(query)?.query_map([], |row| row.try_into())?.collect();
    let rows: Vec<(String, u32)> = rusqlite::Result::map_err(read(), unwritable)?;
    Ok(rows.into_iter().filter_map(|(kind, count)| Some((serde_json::from_str(&kind).ok()?, count))).collect())
}
