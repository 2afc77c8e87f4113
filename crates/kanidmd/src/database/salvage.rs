//! Finding the identity in a damaged database.

use std::{fs::File, io::Read, path::Path};

use directory::{KeyHandle, REPLICATION_KEY, Tables};
use serde_json::value::RawValue;

use super::DbFile;
use crate::host::{
    Result,
    files::{self, PathContext},
};

const CHUNK: u64 = 1 << 20;
/// More than a row's length, so that a row cut by one chunk is whole in the next.
const OVERLAP: usize = 4096;

/// Asks SQLite, and failing that looks for the row's bytes. The certificates that peers trust show if it is right.
pub fn identity(file: &DbFile) -> Result<Option<KeyHandle>> {
    if let Ok(Some(identity)) = file.open_alone().and_then(|connection| connection.identity()) {
        return Ok(Some(identity));
    }
    match last_in(&file.wal())? {
        Some(newest) => Ok(Some(newest)),
        None => last_in(file.path()),
    }
}

fn last_in(path: &Path) -> Result<Option<KeyHandle>> {
    let Some(file) = files::if_present(File::open(path)).context("read", path)? else { return Ok(None) };
    let (mut window, mut found) = (Vec::new(), None);
    while (&file).take(CHUNK).read_to_end(&mut window).context("read", path)? > 0 {
        // A row's columns lie end to end, so the value follows the key.
        let rows = (0..window.len()).filter_map(|start| window[start..].strip_prefix(REPLICATION_KEY));
        found = rows.filter_map(leading_key_handle).next_back().or(found);
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(found)
}

fn leading_key_handle(bytes: &[u8]) -> Option<KeyHandle> {
    let value = serde_json::Deserializer::from_slice(bytes).into_iter::<&RawValue>().next()?.ok()?;
    KeyHandle::parse(value.get().as_bytes())
}
