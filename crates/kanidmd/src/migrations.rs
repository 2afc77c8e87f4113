//! Entry migrations: files that a server applies as it starts, unless its database records their hash.

use std::{fs, path::Path};

use directory::{Entry, Tables};
use model::digest;
use rusqlite::Connection;

/// The names of the files in `folder` that would be applied to this database, in order.
pub fn pending(folder: &Path, database: &Connection) -> Result<Vec<String>, directory::Error> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|file| {
        let name = file.file_name().into_string().ok().filter(|name| is_migration(name))?;
        Some((name, digest(fs::read(file.path()).ok()?)))
    });
    let mut files: Vec<_> = files.collect();
    if !files.is_empty() {
        database.for_each_entry(|row| {
            let Ok(entry) = Entry::parse_only(row, &["s256"]) else { return };
            files.retain(|(_, hash)| entry.values("s256").iter().all(|known| known.text().as_ref() != Some(hash)));
        })?;
    }
    files.sort();
    Ok(files.into_iter().map(|(name, _)| name).collect())
}

fn is_migration(name: &str) -> bool {
    matches!(name.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'-', ..])
        && (name.ends_with(".json") || name.ends_with(".hjson"))
}
