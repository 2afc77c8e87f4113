//! One restore's folder, under a lock.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use directory::{Time, replication::Author};
use jiff::Timestamp;
use kanidmd::{DbFile, PathContext, Result, files};
use model::{Format, RestoreId, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
    WriteIfIdle,
}

/// While this lives, no other agent writes to the folder or removes it.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Nothing, if there is no such folder once the lock is granted.
    pub fn open(path: &Path, access: Access) -> Result<Option<Self>> {
        loop {
            let Some(lock) = files::if_present(File::open(path)).context("open", path)? else { return Ok(None) };
            let locked = match access {
                Access::Read => lock.lock_shared(),
                Access::Write => lock.lock(),
                Access::WriteIfIdle => match lock.try_lock() {
                    Err(TryLockError::WouldBlock) => return Ok(None),
                    other => other.map_err(Into::into),
                },
            };
            locked.context("lock", path)?;
            let opened = lock.metadata().context("look at", path)?;
            if !opened.is_dir() || path.is_symlink() {
                return Ok(None);
            }
            if files::is_same_file(path, &opened)? {
                return Ok(Some(Self { path: path.to_owned(), _lock: lock }));
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn database(&self) -> DbFile {
        DbFile::in_folder(&self.path)
    }

    /// Where an exchange gathers the database that this folder's is about to replace.
    pub fn outgoing(&self) -> PathBuf {
        self.path.join("outgoing")
    }

    /// The record goes first: with the database gone, it would say that an exchange took place.
    pub(super) fn remove_outgoing(&self) -> Result<()> {
        let outgoing = self.outgoing();
        if files::exists(&outgoing)? {
            files::remove(&outgoing.join(RECORD))?;
            files::sync(&outgoing)?;
        }
        files::remove_tree(&outgoing)
    }

    /// The database goes before its WAL and its notes, so that a part is never taken for the whole.
    pub fn empty_except(&self, kept: &[&str]) -> Result<()> {
        self.remove_outgoing()?;
        files::remove(self.database().path())?;
        Self::remove_all_in(&self.path, kept)
    }

    /// Looks again until nothing is left, because on a signal another thread may still be writing.
    pub fn remove_all_in(path: &Path, kept: &[&str]) -> Result<()> {
        loop {
            let mut to_remove = files::children(path)?;
            to_remove.retain(|child| !kept.iter().any(|name| child.ends_with(name)));
            if to_remove.is_empty() {
                return Ok(());
            }
            to_remove.iter().try_for_each(|child| files::remove_tree(child))?;
        }
    }

    pub fn remove(self) -> Result<()> {
        self.empty_except(&[])?;
        files::remove_tree(&self.path)
    }
}

pub const RECORD: &str = "record.json";

/// Which restore moved a database, and when.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub(super) format: Format,
    pub restore: RestoreId,
    pub at: Timestamp,
    #[serde(flatten)]
    pub notes: Notes,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notes {
    /// If that restore was an undo, the name of the folder in `previous` that it was made from.
    pub undoes: Option<PathBuf>,
    /// That database has no write that is not elsewhere too.
    pub redundant: bool,
    /// The folders in `previous` that the preview said would go. The swap deletes no other.
    pub deletes: Option<Vec<PathBuf>>,
    /// Nothing, unless the secondaries kept running.
    pub offered: Option<Offered>,
}

/// A change that the secondaries can pull as soon as a server has started on it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offered {
    pub author: Author,
    /// The database's last write at the swap. A server writes as it starts, before it listens.
    pub last_write: Option<Time>,
}
