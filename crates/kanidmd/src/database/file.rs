//! The files of one database.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::{Path, PathBuf},
};

use directory::{KeyHandle, Snapshot, Tables};
use model::{Failure, Reason};
use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};
use tracing::debug;

use crate::{PathContext, Result, config::FsType, files};

/// The mode that kanidmd gives a new database.
pub const KANIDMD_MODE: u32 = 0o640;

/// The path of a database, and of the side files that SQLite keeps beside it.
#[derive(Clone, Debug)]
pub struct DbFile(PathBuf);

impl DbFile {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The database in one of the agent's own folders.
    pub fn in_folder(folder: &Path) -> Self {
        Self(folder.join("kanidm.db"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn wal(&self) -> PathBuf {
        self.side_file("-wal")
    }

    pub(super) fn side_file(&self, suffix: &str) -> PathBuf {
        let mut name = self.0.clone().into_os_string();
        name.push(suffix);
        name.into()
    }

    pub fn exists(&self) -> Result<bool> {
        files::exists(&self.0)
    }

    /// Without its WAL. Zero, if it is not there.
    pub fn size(&self) -> Result<u64> {
        files::size(&self.0)
    }

    pub fn has_wal(&self) -> Result<bool> {
        Ok(files::size(&self.wal())? > 0)
    }

    /// To SQLite, a file of no length is the same as none.
    pub fn is_blank(&self) -> Result<bool> {
        Ok(self.size()? == 0)
    }

    pub fn remove(&self) -> Result<()> {
        files::remove(&self.0).and_then(|()| self.remove_side_files())
    }

    pub fn remove_side_files(&self) -> Result<()> {
        ["-wal", "-shm", "-journal"].into_iter().try_for_each(|suffix| files::remove(&self.side_file(suffix)))
    }

    pub fn copy_to(&self, copy: &Self) -> Result<()> {
        files::copy(&self.0, &copy.0)?;
        files::copy(&self.wal(), &copy.wal())
    }

    /// As [`Self::copy_to`] over an earlier copy. It writes only what differs, so that little is left to sync.
    pub fn update(&self, copy: &Self) -> Result<()> {
        copy.remove_side_files()?;
        files::update(&self.0, &copy.0)?;
        files::copy(&self.wal(), &copy.wal())
    }

    /// Opens a database that a server has open, to read it.
    pub fn open_beside_server(&self) -> rusqlite::Result<Connection> {
        // Even a reader deletes the WAL beside an empty file, and that may hold the last writes.
        if self.0.metadata().is_ok_and(|file| file.len() == 0) {
            return Connection::open_in_memory();
        }
        Connection::open_with_flags(&self.0, OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    /// Opens a database that nothing else can be using. SQLite takes no lock, so it does not collide
    /// with a [`ServerLock`], and keeps the WAL's index in memory.
    pub fn open_alone(&self) -> rusqlite::Result<Connection> {
        let connection = Connection::open_with_flags_and_vfs(&self.0, OpenFlags::SQLITE_OPEN_READ_WRITE, "unix-none")?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        Ok(connection)
    }

    /// As [`Self::open_alone`], for a caller to whom a failure is final.
    pub fn open(&self) -> Result<Connection> {
        self.open_alone().map_err(|error| self.failure("open", error))
    }

    /// Nothing, if it is blank or does not open. Opening a blank file would delete its WAL.
    pub fn open_if_filled(&self) -> Result<Option<Connection>> {
        Ok(if self.is_blank()? { None } else { self.open_alone().ok() })
    }

    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T, directory::Error>) -> Result<T> {
        self.open_alone().map_err(Into::into).and_then(|it| read(&it)).map_err(|error| self.failure("read", error))
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::read(self.open()?).map_err(|error| self.failure("read", error))
    }

    /// Moves what the WAL holds into the file, and leaves the WAL empty. A damaged database keeps its WAL.
    pub fn checkpoint(&self) -> Result<()> {
        // SQLite would delete the WAL of a blank file.
        if self.is_blank()? || files::size(&self.wal())? + files::size(&self.side_file("-journal"))? == 0 {
            return Ok(());
        }
        match self.open_alone().and_then(|connection| truncate_wal(&connection)) {
            Err(error) if is_damage(&error) => {
                debug!(%error, "the WAL stays beside its damaged database");
                Ok(())
            }
            other => other.map_err(|error| self.failure("checkpoint the WAL of", error)),
        }
    }

    /// Leaves the database as one file.
    pub fn consolidate(&self) -> Result<()> {
        self.checkpoint().and_then(|()| self.remove_side_files())
    }

    /// Makes a database that holds nothing but an identity, which kanidmd takes for a new one.
    pub fn create(&self, identity: &KeyHandle, fs_type: FsType) -> Result<()> {
        self.create_with(fs_type, |connection| connection.set_identity(Some(identity)))
    }

    /// Makes one to restore into. With no version of its indexes, kanidmd would build them three times, and not twice.
    pub fn create_for_restore(&self, index_version: i64, fs_type: FsType) -> Result<()> {
        self.create_with(fs_type, |connection| {
            connection.execute("CREATE TABLE db_version (id TEXT PRIMARY KEY, version INTEGER)", [])?;
            connection.execute("INSERT INTO db_version VALUES ('indexv', ?1)", [index_version]).map(drop)
        })
    }

    fn create_with(&self, fs_type: FsType, fill: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        files::create(&self.0)?;
        self.rewrite(|connection| {
            if fs_type == FsType::Zfs {
                connection.pragma_update(None, "page_size", 65536)?;
            }
            fill(connection)
        })
    }

    /// Gives a database of ours an identity, or none. It ends as one file, on the disk.
    pub fn set_identity(&self, identity: Option<&KeyHandle>) -> Result<()> {
        self.rewrite(|connection| connection.set_identity(identity))
    }

    /// Makes a copy fit for another member: it gets a server UUID of its own as it starts, and has no trace of a key.
    pub fn disown(&self) -> Result<()> {
        self.rewrite(|connection| {
            connection.pragma_update(None, "secure_delete", true)?;
            connection.execute_batch("DROP TABLE IF EXISTS keyhandles; DELETE FROM db_sid")
        })
    }

    fn rewrite(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<()>) -> Result<()> {
        let changed =
            self.open_alone().and_then(|connection| change(&connection).and_then(|()| truncate_wal(&connection)));
        changed.map_err(|error| self.failure("write", error))?;
        self.remove_side_files()?;
        files::sync(&self.0)
    }

    /// Gives the file the owner and mode of the one that it will replace, or those that kanidmd would.
    pub fn own_like(&self, model: &Self) -> Result<()> {
        let model = files::metadata(&model.0)?;
        if let Some(model) = &model {
            // Only root may give a file away. Anyone else is the server's user already.
            let owner = chown(&self.0, Some(model.uid()), Some(model.gid()));
            if let Err(error) = owner.or_else(|_| chown(&self.0, None, Some(model.gid()))) {
                debug!(%error, "the new database keeps its owner");
            }
        }
        let mode = model.map_or(KANIDMD_MODE, |model| model.mode() & 0o666 | 0o600);
        fs::set_permissions(&self.0, Permissions::from_mode(mode)).context("set the mode of", &self.0)
    }

    pub fn failure(&self, verb: &str, error: impl Into<directory::Error>) -> Failure {
        let error = error.into();
        let (reason, advice) = match error.is_disk_full() {
            true => (Reason::InsufficientSpace, files::MAKE_ROOM),
            false => (Reason::VolumeUnusable, "Check the volume's health, and that the server's user can write to it."),
        };
        Failure::new(reason, format!("Cannot {verb} {}: {error}. {advice}", self.0.display()))
    }
}

fn truncate_wal(connection: &Connection) -> rusqlite::Result<()> {
    match connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        0 => Ok(()),
        _ => Err(rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY), None)),
    }
}

fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}
