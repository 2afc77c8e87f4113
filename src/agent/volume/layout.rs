//! What lies where in the agent's folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;

use super::record::{Format, RECORD, Record};
use crate::{
    kanidm::{
        database::DbFile,
        host::{Result, files},
    },
    model::RestoreId,
};

const ROOT: &str = ".kanidm-restore";

/// One restore's view of a member's volume.
#[derive(Clone)]
pub struct Volume {
    pub live: DbFile,
    pub(super) root: PathBuf,
    pub(super) restore: RestoreId,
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

impl Volume {
    pub fn new(live: DbFile, restore: RestoreId) -> Self {
        Self { root: live.path().with_file_name(ROOT), live, restore }
    }

    pub(super) fn shelf(&self, shelf: Shelf) -> PathBuf {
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

    /// Removes whichever of our folders are empty.
    pub fn tidy(&self) {
        let shelves = [Shelf::Staging, Shelf::Previous, Shelf::Rejected].map(|shelf| self.shelf(shelf));
        // Removing a folder that is in use fails, which is the test.
        shelves.iter().chain([&self.root]).for_each(|folder| drop(fs::remove_dir(folder)));
    }
}
