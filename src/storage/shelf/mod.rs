//! Where our own backups are put.

mod bucket;
mod folder;
mod retention;

use std::{io::Read, path::Path};

pub use self::{bucket::BucketShelf, folder::FolderShelf, retention::prune};
use super::record::{self, Record};
use crate::{
    kanidm::host::{Result, files},
    model::{Failure, Reason},
};

/// One folder or prefix. Its files go by their bare names.
pub trait Shelf {
    /// Fails as `put` would, and leaves no file.
    fn try_writing(&self) -> Result<()>;

    /// The file has its name only once it is whole.
    fn put(&self, name: &str, content: &mut dyn Read) -> Result<()>;

    fn names(&self) -> Result<Vec<String>>;

    fn open(&self, name: &str) -> Result<Option<Box<dyn Read + '_>>>;

    fn remove(&self, name: &str) -> Result<()>;

    /// What a source calls that file.
    fn address(&self, name: &str) -> String;
}

/// The record goes first: one without its file is harmless, and a file without one would never be deleted.
pub fn store(shelf: &dyn Shelf, file: &Path, record: &Record) -> Result<()> {
    let (name, record_name) = (&record.file.name, record::name_for(&record.file.name));
    let text =
        serde_json::to_vec_pretty(record).map_err(|error| Failure::new(Reason::BackupFailed, error.to_string()))?;
    shelf.put(&record_name, &mut text.as_slice())?;
    let stored = shelf.put(name, &mut files::open(file)?);
    // A request that got no answer may have stored it.
    if stored.as_ref().is_err_and(|failure| failure.reason != Reason::DestinationUnreachable) {
        files::or_warn(shelf.remove(&record_name));
    }
    stored
}
