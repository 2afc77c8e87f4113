//! What a stage leaves for its swap. It is written last, so a folder that has it is complete.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    agent::volume::Folder,
    kanidm::{
        host::{Result, files},
        replication::KeyHandle,
    },
    model::Format,
};

const NAME: &str = "staged.json";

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
}

impl StagedRecord {
    pub fn write(&self, folder: &Folder) -> Result<()> {
        files::write_json(&folder.path().join(NAME), self)
    }

    /// Nothing, unless the folder is ready to be swapped in.
    pub fn read(folder: &Folder) -> Result<Option<Self>> {
        if folder.database().exists()? { files::read_json(&folder.path().join(NAME)) } else { Ok(None) }
    }
}
