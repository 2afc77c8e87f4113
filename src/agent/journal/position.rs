//! How far the journal on a volume has come. The sidecar keeps this file fresh, for backups and restores to read.

use std::{fs, io::Write, path::PathBuf};

use jiff::SignedDuration;
use kanidmd::{DbFile, PathContext, Result, files};
use storage::journal::Position;

use crate::agent::volume;

/// After a longer one, anything may have happened to the volume, so a new chain begins.
pub const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);

pub fn folder(live: &DbFile) -> PathBuf {
    live.path().with_file_name(volume::ROOT).join("journal")
}

/// Without one, less is known for sure, and nothing wrongly.
pub fn read(live: &DbFile) -> Option<Position> {
    serde_json::from_slice(&fs::read(folder(live).join("position.json")).ok()?).ok()
}

/// It is not synced, since it is written every other second.
pub(super) fn write(live: &DbFile, position: &Position) -> Result<()> {
    let [partial, path] = ["position.part", "position.json"].map(|name| folder(live).join(name));
    let json = serde_json::to_vec(position).context("write", &path)?;
    files::create(&partial)?.write_all(&json).context("write", &partial)?;
    files::rename(&partial, &path)
}
