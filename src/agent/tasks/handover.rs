//! What a stage leaves for its swap. It is written last, so a folder that has it is complete.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    agent::volume::{Folder, Format},
    kanidm::{
        host::{Result, files},
        replication::KeyHandle,
    },
};

const NAME: &str = "staged.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handover {
    pub format: Format,
    /// The identity that was reported as the primary's.
    pub own: Option<KeyHandle>,
    /// The domain of the database that it was read from. Only there is another identity its renewal.
    pub own_domain: Option<Uuid>,
    pub backup: Option<KeyHandle>,
    /// For an undo, the name of the folder in `previous` that was copied.
    pub undoes: Option<PathBuf>,
}

impl Handover {
    pub fn write(&self, folder: &Folder) -> Result<()> {
        files::write_json(&folder.path().join(NAME), self)
    }

    /// Nothing, unless the folder is ready to be swapped in.
    pub fn read(folder: &Folder) -> Result<Option<Self>> {
        if folder.database().exists()? { files::read_json(&folder.path().join(NAME)) } else { Ok(None) }
    }
}
