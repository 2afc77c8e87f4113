//! What a stage leaves for its swap. It is written last, so a folder that has it is complete.

use std::path::PathBuf;

use directory::{KeyHandle, watermark::Watermark};
use kanidmd::host::{Result, files};
use model::Format;
use serde::{Deserialize, Serialize};
use storage::Descent;
use uuid::Uuid;

use crate::agent::{merging::Merging, volume::Folder};

const NAME: &str = "staged.json";
/// Its name in a folder that 43ae573 has merged.
const EARLIER_NAME: &str = "merged.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedRecord {
    pub format: Format,
    /// The identity that was reported as the primary's.
    pub own: Option<KeyHandle>,
    /// The domain of the database that it was read from. A different identity in that domain is a renewal.
    pub own_domain: Option<Uuid>,
    pub backup: Option<KeyHandle>,
    /// For an undo, the name of the folder in `previous` that was copied.
    pub undoes: Option<PathBuf>,
    /// How far the live data had come at the preview.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previewed: Option<Watermark>,
    /// Nothing in a whole restore that 43ae573 or 965e109 has staged, which goes in as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merging: Option<Merging>,
    #[serde(default)]
    pub descent: Descent,
    /// The folders in `previous` that the preview said would go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletes: Option<Vec<PathBuf>>,
}

impl StagedRecord {
    pub fn write(&self, folder: &Folder) -> Result<()> {
        files::write_json(&folder.path().join(NAME), self)
    }

    /// Nothing, unless the folder is ready to be swapped in.
    pub fn read(folder: &Folder) -> Result<Option<Self>> {
        if !folder.database().exists()? {
            return Ok(None);
        }
        [NAME, EARLIER_NAME].iter().find_map(|name| files::read_json(&folder.path().join(name)).transpose()).transpose()
    }
}
