//! What a partial restore or a revert did. It lies beside the database that was replaced, for the undo.

use std::path::Path;

use api::Format;
use directory::log::Event;
use kanidmd::host::{Result, files};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Done {
    format: Format,
    events: Vec<Event>,
}

const DONE: &str = "changes.json";

pub fn keep(events: Vec<Event>, folder: &Path) -> Result<()> {
    files::write_json(&folder.join(DONE), &Done { format: Format, events })
}

/// Nothing after a whole restore, or one that 43ae573 ran.
pub fn read(folder: &Path) -> Result<Option<Vec<Event>>> {
    Ok(files::read_json(&folder.join(DONE))?.map(|Done { events, .. }| events))
}
