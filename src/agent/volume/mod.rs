//! `.kanidm-restore`, the agent's folder beside the database. `docs/architecture.md` describes it.

mod exchange;
mod folder;
mod kept;
pub mod space;

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use kanidmd::{DbFile, Result, files};
use model::{Failure, Format, Reason, RestoreId};
use tracing::info;

use self::folder::RECORD;
pub use self::{
    folder::{Access, Folder, Notes, Offered, Record},
    kept::{Kept, Limits},
};

pub const ROOT: &str = ".kanidm-restore";

/// One restore's view of a member's volume.
#[derive(Clone)]
pub struct Volume {
    pub live: DbFile,
    root: PathBuf,
    restore: RestoreId,
}

/// The folders under the root. Each holds one folder per restore.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Subfolder {
    /// Databases being built.
    Staging,
    /// Databases that a restore replaced.
    Previous,
    /// The restored database that was last rolled back.
    Rejected,
}

impl Volume {
    pub fn new(live: DbFile, restore: RestoreId) -> Self {
        Self { root: live.path().with_file_name(ROOT), live, restore }
    }

    fn subfolder(&self, subfolder: Subfolder) -> PathBuf {
        self.root.join(<&str>::from(subfolder))
    }

    /// This restore's folder in a subfolder.
    pub fn own(&self, subfolder: Subfolder) -> PathBuf {
        self.subfolder(subfolder).join(self.restore.slug())
    }

    /// The record that this restore left in a subfolder.
    pub fn own_record(&self, subfolder: Subfolder) -> Result<Option<Record>> {
        files::read_json(&self.own(subfolder).join(RECORD))
    }

    /// The record of the last seed, which stays after its folder has gone.
    pub fn seed_record(&self) -> PathBuf {
        self.root.join("seeded.json")
    }

    pub fn write_record(&self, path: &Path, notes: Notes) -> Result<Timestamp> {
        let record = Record { format: Format, restore: self.restore.clone(), at: Timestamp::now(), notes };
        files::write_json(path, &record)?;
        Ok(record.at)
    }

    /// Removes whichever of our folders are empty.
    pub fn remove_empty_folders(&self) {
        let subfolders =
            [Subfolder::Staging, Subfolder::Previous, Subfolder::Rejected].map(|subfolder| self.subfolder(subfolder));
        // A folder that is not empty cannot be removed, and stays.
        subfolders.iter().chain([&self.root]).for_each(|folder| drop(fs::remove_dir(folder)));
    }

    /// Takes this restore's folder in a subfolder, if it has one, once no other agent is in it.
    pub fn open(&self, subfolder: Subfolder) -> Result<Option<Folder>> {
        let folder = Folder::open(&self.own(subfolder), Access::Write)?;
        folder.map_or(Ok(None), |folder| self.finish_exchange(folder, subfolder))
    }

    /// Takes this restore's staging folder, and makes it if need be.
    pub fn staging(&self) -> Result<Folder> {
        let path = self.own(Subfolder::Staging);
        for _ in 0..3 {
            // Another agent may remove the folder, or its empty parents, before we hold it.
            files::create_folder(&path).or_else(|_| files::create_folder(&path))?;
            if let Some(folder) = self.open(Subfolder::Staging)? {
                return Ok(folder);
            }
        }
        Err(Failure::new(Reason::VolumeUnusable, format!("{} is not a plain folder. Remove it.", path.display())))
    }

    /// Removes other restores' staging folders, unless an agent is using them.
    pub fn remove_stale_staging(&self) -> Result<()> {
        let own = self.own(Subfolder::Staging);
        for path in files::children(&self.subfolder(Subfolder::Staging))?.into_iter().filter(|path| *path != own) {
            let Some(folder) = Folder::open(&path, Access::WriteIfIdle)? else { continue };
            if let Some(folder) = self.finish_exchange(folder, Subfolder::Staging)? {
                info!(folder = %path.display(), "removing what an earlier restore left");
                self.discard(folder)?;
            }
        }
        Ok(())
    }

    /// Removes a folder whose database will never be put in place.
    pub fn discard(&self, folder: Folder) -> Result<()> {
        self.abandon_exchange(&folder)?;
        folder.remove()?;
        files::remove(&self.restores_file().with_extension("part"))?;
        self.remove_empty_folders();
        Ok(())
    }
}
