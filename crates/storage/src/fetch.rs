//! Chooses a backup, and turns it into a file that kanidmd can restore.

use std::{
    fs,
    path::{Path, PathBuf},
};

use directory::backup::Inspection;
use kanidmd::host::files;
use model::{BackupInfo, Failure, Reason};
use serde::{Deserialize, Serialize};

use super::{
    Ancestor, Error, Source,
    catalog::Looked,
    load::{Loaded, Request, load},
};
use crate::output::unwritable;

pub const GIVE_IDENTITY: &str = "Set spec.ageIdentitySecretRef to a Secret with its private key.";

#[derive(Clone, Debug)]
pub struct Fetched {
    /// The normalised backup, or the database, in the staging folder. It is not encrypted: delete it once it is restored.
    pub file: PathBuf,
    /// Where it came from.
    pub(crate) key: String,
    pub info: BackupInfo,
    pub warnings: Vec<String>,
    pub inspection: Inspection,
    pub ancestor: Option<Ancestor>,
}

impl Source<'_> {
    /// Chooses a backup, checks all of it, and writes it to the staging folder. A second call takes the same one.
    pub fn fetch(&self, request: &Request) -> Result<Fetched, Error> {
        let earlier = Choice::read(request.folder);
        let (loaded, mut warnings) =
            match self.look(earlier.as_ref().map(|choice| choice.name.as_str()).or(self.path))? {
                Looked::One(candidate, warning) => {
                    let needless = self
                        .before
                        .filter(|_| self.at.is_none())
                        .map(|_| "The \"before\" time has no effect, because the source names one backup.".into());
                    let loaded = load(self, &candidate, request).map_err(|refusal| refusal.error(candidate.name()))?;
                    (loaded, warning.into_iter().chain(needless).collect())
                }
                Looked::Many(mut listing) => {
                    self.prefer_linked(&mut listing.candidates)?;
                    self.take_newest(listing, |candidate| load(self, candidate, request))?
                }
            };

        let Loaded { name, key, taken_at, inspection, plain_sha256, ancestor, output, warning } = loaded;
        warnings.extend(warning);
        match earlier {
            Some(choice) => warnings = choice.confirm(&plain_sha256)?,
            None => {
                Choice { name: name.clone(), sha256: plain_sha256, warnings: warnings.clone() }.write(request.folder)?
            }
        }
        let info = BackupInfo {
            name,
            sha256: Some(inspection.sha256.clone()),
            taken_at: Some(taken_at),
            version: Some(inspection.version.clone()),
            domain: inspection.domain.clone(),
            entries: inspection.entries,
            journal: None,
        };
        Ok(Fetched { file: output.keep(&inspection)?, key, info, warnings, inspection, ancestor })
    }
}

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
