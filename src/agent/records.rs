//! What a stage leaves for its swap, and a swap for its undo.

use std::path::{Path, PathBuf};

use directory::{KeyHandle, log::Event, watermark::Watermark};
use kanidmd::{Result, files};
use model::Format;
use serde::{Deserialize, Serialize};
use storage::Descent;
use uuid::Uuid;

use super::{Folder, Merging};

const NAME: &str = "staged.json";
/// Its name in a folder that 43ae573 has merged.
const EARLIER_NAME: &str = "merged.json";
const CHANGES: &str = "changes.json";

/// It is written last, so a folder that has it is complete.
#[derive(Default, Serialize, Deserialize)]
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
    pub fn read(folder: Option<&Folder>) -> Result<Option<Self>> {
        let Some(folder) = folder else { return Ok(None) };
        if !folder.database().exists()? {
            return Ok(None);
        }
        [NAME, EARLIER_NAME].iter().find_map(|name| files::read_json(&folder.path().join(name)).transpose()).transpose()
    }
}

/// What a partial restore or a revert did. It lies beside the database that was replaced.
#[derive(Serialize, Deserialize)]
struct Done {
    format: Format,
    events: Vec<Event>,
}

pub fn keep_changes(events: Vec<Event>, folder: &Path) -> Result<()> {
    files::write_json(&folder.join(CHANGES), &Done { format: Format, events })
}

/// Nothing after a whole restore, or one that 43ae573 ran.
pub fn changes(folder: &Path) -> Result<Option<Vec<Event>>> {
    Ok(files::read_json(&folder.join(CHANGES))?.map(|Done { events, .. }| events))
}
