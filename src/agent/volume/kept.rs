//! The databases that restores have moved aside.

use std::{
    cmp::Reverse,
    num::NonZeroU8,
    path::{Path, PathBuf},
};

use tracing::{info, warn};

use super::{Access, Folder, Record, Subfolder, Volume, record::RECORD};
use crate::kanidm::{
    database::{DbFile, ServerLock},
    host::{Result, files},
};

pub struct Kept {
    pub folder: PathBuf,
    pub record: Record,
}

impl Kept {
    pub fn database(&self) -> DbFile {
        DbFile::in_folder(&self.folder)
    }
}

impl Volume {
    /// The databases in a subfolder: this restore's own, then the newest first.
    pub fn kept(&self, subfolder: Subfolder) -> Result<Vec<Kept>> {
        let mut kept = self.recorded(subfolder)?;
        kept.retain(|kept| kept.database().path().exists());
        Ok(kept)
    }

    /// A folder with no record that we can read is not ours to use or remove.
    fn recorded(&self, subfolder: Subfolder) -> Result<Vec<Kept>> {
        let read = |folder: PathBuf| {
            let record = files::read_json(&folder.join(RECORD)).inspect_err(|failure| warn!("{failure}"));
            Some(Kept { folder, record: record.ok()?? })
        };
        let mut kept: Vec<_> = files::children(&self.subfolder(subfolder))?.into_iter().filter_map(read).collect();
        kept.sort_by_key(|kept| (kept.record.restore != self.restore, Reverse(kept.record.at)));
        Ok(kept)
    }

    /// Keeps the newest `keep` in a subfolder, and also `spared` and any that another agent is reading.
    pub fn prune(&self, subfolder: Subfolder, keep: NonZeroU8, spared: Option<&Path>) -> Result<()> {
        let mut room = keep.get();
        for kept in self.recorded(subfolder)? {
            let database = kept.database();
            // A blank file stands for a database that was missing. It must not push out a real one.
            if room > 0 && !database.is_blank()? {
                room -= 1;
                continue;
            }
            let is_own = kept.record.restore == self.restore && database.exists()?;
            if is_own || spared.is_some_and(|name| kept.folder.ends_with(name)) {
                continue;
            }
            let Some(folder) = Folder::open(&kept.folder, Access::WriteIfIdle)? else { continue };
            if let Some(folder) = self.finish_exchange(folder, subfolder)? {
                info!(folder = %kept.folder.display(), "removing an old database");
                folder.remove()?;
            }
        }
        Ok(())
    }

    /// Moves a stopped member's database to `previous`, and leaves none at its path.
    pub fn set_aside(&self) -> Result<()> {
        if !self.live.exists()? {
            return self.live.remove_side_files();
        }
        let _lock = ServerLock::of_stopped(&self.live)?;
        self.live.checkpoint()?;
        let mut folder = self.own(Subfolder::Previous);
        while DbFile::in_folder(&folder).exists()? {
            folder.as_mut_os_string().push("-again");
        }
        let kept = DbFile::in_folder(&folder);
        files::create_folder(&folder)?;
        self.write_record(&folder.join(RECORD), None)?;
        if files::size(&self.live.wal())? > 0 {
            files::rename(&self.live.wal(), &kept.wal())?;
        }
        self.live.remove_side_files()?;
        files::rename(self.live.path(), kept.path())?;
        [&folder, &self.subfolder(Subfolder::Previous), &self.root]
            .into_iter()
            .try_for_each(|path| files::sync(path))?;
        files::sync_parent(self.live.path())
    }
}
