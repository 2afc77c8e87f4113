//! Chooses a backup, and turns it into a file that kanidmd can restore.

use std::path::PathBuf;

use directory::backup::Inspection;
use model::BackupInfo;

use super::{
    Ancestor, Error, Source,
    catalog::Looked,
    choice::Choice,
    load::{Loaded, Request, load},
};

pub const GIVE_IDENTITY: &str = "Set spec.ageIdentitySecretRef to a Secret with its private key.";

#[derive(Clone, Debug)]
pub struct Fetched {
    /// The normalised backup, or the database, in the staging folder. It is not encrypted: delete it once it is restored.
    pub file: PathBuf,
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
                        .map(|_| "The \"before\" time has no effect, because the source names one backup.".into());
                    let loaded = load(self, &candidate, request).map_err(|refusal| refusal.error(candidate.name()))?;
                    (loaded, warning.into_iter().chain(needless).collect())
                }
                Looked::Many(listing) => self.take_newest(listing, |candidate| load(self, candidate, request))?,
            };

        let Loaded { name, taken_at, inspection, plain_sha256, ancestor, output, warning } = loaded;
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
        };
        Ok(Fetched { file: output.keep(&inspection)?, info, warnings, inspection, ancestor })
    }
}
