//! Putting a folder's database in place of the live one, which a swap and a revert both do.
//!
//! One rename is the exchange. Before it, the live database is linked into the folder's `outgoing`, with a
//! record. So a folder that has that record and no database has been exchanged, and any other has not.

use jiff::Timestamp;
use kanidmd::{DbFile, Result, ServerLock, files, shutdown};

use super::{Folder, Notes, Subfolder, Volume, folder::RECORD};

impl Volume {
    /// Leaves the live database whole in one file, unless it is damaged.
    pub fn ready_for_exchange(&self, folder: &Folder, _: &ServerLock) -> Result<()> {
        self.abandon_exchange(folder)?;
        self.live.checkpoint()
    }

    /// Exchanges the databases, keeps the one that was live in the next subfolder, and removes the folder.
    pub fn exchange(&self, folder: Folder, subfolder: Subfolder, lock: ServerLock, notes: Notes) -> Result<Timestamp> {
        let _postponed = shutdown::postpone();
        let outgoing = DbFile::in_folder(&folder.outgoing());
        files::create_folder(&folder.outgoing())?;
        files::link(self.live.path(), outgoing.path())?;
        if self.live.has_wal()? {
            files::link(&self.live.wal(), &outgoing.wal())?;
        }
        let at = self.write_record(&folder.outgoing().join(RECORD), notes)?;
        files::sync(folder.path())?;
        // SQLite would apply the old WAL to the new file.
        self.live.remove_side_files()?;
        files::sync_parent(self.live.path())?;

        files::rename(folder.database().path(), self.live.path())?;

        let settled = files::sync_parent(self.live.path()).and_then(|()| self.finish_exchange(folder, subfolder));
        lock.release_replaced();
        settled.map(|_| at)
    }

    /// Ends a rollback that has left the live file in place: the replaced database can no longer be undone to.
    pub fn reject(&self, previous: Folder) -> Result<Timestamp> {
        let rejected = self.subfolder(Subfolder::Rejected);
        files::create_folder(&rejected)?;
        files::rename(previous.path(), &self.own(Subfolder::Rejected))?;
        files::sync(&rejected)?;
        self.write_record(&self.own(Subfolder::Rejected).join(RECORD), Notes { redundant: true, ..Notes::default() })
    }

    /// Finishes an exchange that got past its rename. Any other folder is handed back.
    pub(super) fn finish_exchange(&self, folder: Folder, subfolder: Subfolder) -> Result<Option<Folder>> {
        let incoming = folder.database();
        if incoming.exists()? || !files::exists(&folder.outgoing().join(RECORD))? {
            return Ok(Some(folder));
        }
        // Only a damaged database still has a WAL.
        if incoming.has_wal()? && !self.live.has_wal()? {
            files::rename(&incoming.wal(), &self.live.wal())?;
        }
        let next = self.subfolder(match subfolder {
            Subfolder::Staging => Subfolder::Previous,
            Subfolder::Previous | Subfolder::Rejected => Subfolder::Rejected,
        });
        files::create_folder(&next)?;
        files::sync(&self.root)?;
        files::rename(&folder.outgoing(), &next.join(folder.path().file_name().unwrap_or_default()))?;
        files::sync(&next)?;
        folder.remove()?;
        self.remove_empty_folders();
        Ok(None)
    }

    /// Undoes an exchange that never reached its rename. It may have taken a damaged database's WAL away.
    pub(super) fn abandon_exchange(&self, folder: &Folder) -> Result<()> {
        let outgoing = DbFile::in_folder(&folder.outgoing());
        let found = (files::metadata(outgoing.path())?, files::metadata(&folder.outgoing().join(RECORD))?);
        if let (Some(database), Some(record)) = found
            && files::is_same_file(self.live.path(), &database)?
            && database.modified().ok() <= record.modified().ok()
            && files::exists(&outgoing.wal())?
            && !self.live.has_wal()?
        {
            files::rename(&outgoing.wal(), &self.live.wal())?;
            files::sync_parent(self.live.path())?;
        }
        folder.remove_outgoing()
    }
}
