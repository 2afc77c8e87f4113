//! What lies where in the agent's folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use kanidmd::{
    database::DbFile,
    host::{Result, files},
};
use model::{Format, RestoreId};

use super::record::{Notes, RECORD, Record};

const ROOT: &str = ".kanidm-restore";

/// One restore's view of a member's volume.
#[derive(Clone)]
pub struct Volume {
    pub live: DbFile,
    pub(super) root: PathBuf,
    pub(super) restore: RestoreId,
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

    pub(super) fn subfolder(&self, subfolder: Subfolder) -> PathBuf {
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
}
