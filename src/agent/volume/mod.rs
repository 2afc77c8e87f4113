//! `.kanidm-restore`, the agent's folder beside the database. `docs/volumes.md` describes it.

mod exchange;
mod folder;
mod kept;
pub mod space;

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::info;

pub use self::folder::{Access, Folder};
use super::{Result, database::DbFile, files};
use crate::model::{Failure, Reason, RestoreId};

const ROOT: &str = ".kanidm-restore";
const RECORD: &str = "record.json";

/// One restore's view of a member's volume.
#[derive(Clone)]
pub struct Volume {
    pub live: DbFile,
    root: PathBuf,
    restore: RestoreId,
}

/// The folders under the root. Each holds one folder a restore.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Shelf {
    /// Databases being built.
    Staging,
    /// Databases that a restore replaced.
    Previous,
    /// The restored database that was last rolled back.
    Rejected,
}

/// Every JSON file of ours names its format, so that no release misreads a later one's.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format;

impl From<Format> for u32 {
    fn from(_: Format) -> Self {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = &'static str;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number == u32::from(Self) { Ok(Self) } else { Err("unknown format") }
    }
}

/// Which restore moved a database, and when.
#[derive(Serialize, Deserialize)]
pub struct Record {
    format: Format,
    pub restore: RestoreId,
    pub at: Timestamp,
    /// If that restore was an undo, the name of the folder in `previous` that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<PathBuf>,
}

impl Volume {
    pub fn new(live: DbFile, restore: RestoreId) -> Self {
        Self { root: live.path().with_file_name(ROOT), live, restore }
    }

    fn shelf(&self, shelf: Shelf) -> PathBuf {
        self.root.join(<&str>::from(shelf))
    }

    /// This restore's folder on a shelf.
    pub fn own(&self, shelf: Shelf) -> PathBuf {
        self.shelf(shelf).join(self.restore.slug())
    }

    /// The record that this restore left on a shelf.
    pub fn own_record(&self, shelf: Shelf) -> Result<Option<Record>> {
        files::read_json(&self.own(shelf).join(RECORD))
    }

    /// The record of the last seed, which stays after its folder has gone.
    pub fn seed_record(&self) -> PathBuf {
        self.root.join("seeded.json")
    }

    pub fn write_record(&self, path: &Path, undoes: Option<PathBuf>) -> Result<Timestamp> {
        let record = Record { format: Format, restore: self.restore.clone(), at: Timestamp::now(), undoes };
        files::write_json(path, &record)?;
        Ok(record.at)
    }

    /// Takes this restore's folder on a shelf, if it has one, once no other agent is in it.
    pub fn open(&self, shelf: Shelf) -> Result<Option<Folder>> {
        let folder = Folder::open(&self.own(shelf), Access::Write)?;
        folder.map_or(Ok(None), |folder| self.settle(folder, shelf))
    }

    /// Takes this restore's staging folder, and makes it if need be.
    pub fn staging(&self) -> Result<Folder> {
        let path = self.own(Shelf::Staging);
        for _ in 0..3 {
            // Another agent may sweep the folder, or remove its empty parents, before we hold it.
            files::create_folder(&path).or_else(|_| files::create_folder(&path))?;
            if let Some(folder) = self.open(Shelf::Staging)? {
                return Ok(folder);
            }
        }
        Err(Failure::new(Reason::VolumeUnusable, format!("{} is not a plain folder. Remove it.", path.display())))
    }

    /// Removes other restores' staging folders, unless an agent is using them.
    pub fn sweep(&self) -> Result<()> {
        let own = self.own(Shelf::Staging);
        for path in files::children(&self.shelf(Shelf::Staging))?.into_iter().filter(|path| *path != own) {
            let Some(folder) = Folder::open(&path, Access::WriteIfIdle)? else { continue };
            if let Some(folder) = self.settle(folder, Shelf::Staging)? {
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
        self.tidy();
        Ok(())
    }

    /// Removes whichever of our folders are empty.
    pub fn tidy(&self) {
        let shelves = [Shelf::Staging, Shelf::Previous, Shelf::Rejected].map(|shelf| self.shelf(shelf));
        // Removing a folder that is in use fails, which is the test.
        shelves.iter().chain([&self.root]).for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
