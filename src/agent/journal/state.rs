//! The sidecar's own database. The shadow and the queue share it, so both move on in one transaction.

use std::path::Path;

use kanidmd::{DbFile, Result, files};
use rusqlite::{Connection, Error, ErrorCode, Params, Row};
use tracing::warn;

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

pub fn run(state: &Connection, statement: &str, values: impl Params) -> Result<()> {
    state.prepare_cached(statement).and_then(|mut it| it.execute(values)).map(drop).map_err(unwritable)
}

pub fn rows<T>(state: &Connection, query: &str, values: impl Params) -> Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a Row<'a>, Error = Error>,
{
    let read = state.prepare_cached(query).and_then(|mut it| it.query_map(values, |row| row.try_into())?.collect());
    read.map_err(unwritable)
}

pub fn row<T>(state: &Connection, query: &str, values: impl Params) -> Result<T>
where
    T: for<'a> TryFrom<&'a Row<'a>, Error = Error>,
{
    rows(state, query, values)?.pop().ok_or_else(|| unwritable(Error::QueryReturnedNoRows))
}
