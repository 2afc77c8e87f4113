//! What either source hands to the rest of the stage.

use std::path::PathBuf;

use directory::{KeyHandle, Series};
use model::BackupInfo;
use serde::{Deserialize, Serialize};
use storage::Descent;
use uuid::Uuid;

/// A database in the staging folder that has yet to be verified and booted.
#[derive(Serialize, Deserialize)]
pub struct Unverified {
    pub info: BackupInfo,
    pub domain_uuid: Uuid,
    pub identity: Option<KeyHandle>,
    /// The size of its entries as JSON, which is about what a refresh sends.
    pub plain_bytes: u64,
    /// It is a copy of a database, whose indexes came with it.
    pub is_copy: bool,
    pub warnings: Vec<String>,
    /// For an undo, the name of the folder in `previous` that was copied.
    pub undoes: Option<PathBuf>,
    pub descent: Descent,
}

impl Unverified {
    pub fn series(&self) -> Option<Series> {
        Series::find_in(self.info.version.as_deref()?)
    }
}
