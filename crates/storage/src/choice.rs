//! Remembers which backup was chosen, so that a retried Job takes the same one though a newer has appeared.

use std::{fs, path::Path};

use kanidmd::host::files;
use model::{Failure, Reason};
use serde::{Deserialize, Serialize};

use super::output::unwritable;

/// It outlives an interrupted attempt: whoever empties the staging folder must spare it.
pub const CHOICE_FILE: &str = "choice.json";

#[derive(Serialize, Deserialize)]
pub struct Choice {
    pub name: String,
    pub sha256: String,
    pub warnings: Vec<String>,
}

impl Choice {
    /// A record that was cut short counts as none: nothing has relied on it yet.
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(CHOICE_FILE)).ok()?).ok()
    }

    pub fn write(&self, folder: &Path) -> Result<(), Failure> {
        let write = || {
            let mut file = fs::File::create(folder.join(CHOICE_FILE))?;
            serde_json::to_writer(&mut file, self)?;
            file.sync_all()
        };
        match write() {
            // The backup will not fit either, and that is the error to report.
            Err(error) if files::is_full(&error) => Ok(()),
            outcome => outcome.map_err(|error| unwritable(folder, &error)),
        }
    }

    /// The warnings of the first attempt, if the backup is still the same.
    pub fn confirm(self, sha256: &str) -> Result<Vec<String>, Failure> {
        if self.sha256 == sha256 {
            return Ok(self.warnings);
        }
        let message = format!("{:?} was overwritten after this restore chose it. Create a new restore.", self.name);
        Err(Failure::new(Reason::ChecksumMismatch, message))
    }
}
