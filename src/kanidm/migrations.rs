//! Entry migrations: files that a server applies as it starts, unless its database records their hash.

use std::{fs, path::Path};

use rusqlite::Connection;

use super::{backup::entry::Entry, database::Tables};
use crate::model::digest;

/// The names of the files in `folder` that would be applied to this database, in order.
pub fn pending(folder: &Path, database: &Connection) -> rusqlite::Result<Vec<String>> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| {
        let name = file.file_name().into_string().ok().filter(|name| is_migration(name))?;
        Some((name, digest(fs::read(file.path()).ok()?)))
    });
    let mut files: Vec<_> = files.collect();
    if !files.is_empty() {
        database.for_each_entry(|row| {
            let recorded = Entry::parse(row).map(|entry| entry.values::<[u8; 32]>("s256")).unwrap_or_default();
            files.retain(|(_, hash)| recorded.iter().all(|known| hex::encode(known) != *hash));
        })?;
    }
    files.sort();
    Ok(files.into_iter().map(|(name, _)| name).collect())
}

fn is_migration(name: &str) -> bool {
    matches!(name.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'-', ..])
        && (name.ends_with(".json") || name.ends_with(".hjson"))
}
