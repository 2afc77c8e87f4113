//! Chooses a backup, and turns it into a file that kanidmd can restore.

use std::path::{Path, PathBuf};

use super::{
    Error, Identities, Request,
    choice::Choice,
    load::{Loaded, load},
    newest::load_newest,
    origin::{Opened, open},
    store::Found,
};
use crate::{kanidm::backup::Inspection, model::BackupInfo};

pub const GIVE_IDENTITY: &str = "Set spec.ageIdentitySecretRef to a Secret with its private key.";

#[derive(Clone, Debug)]
pub struct Fetched {
    /// The normalised backup, or the database, in the staging folder. It is not encrypted: delete it once it is restored.
    pub file: PathBuf,
    pub info: BackupInfo,
    pub warnings: Vec<String>,
    pub inspection: Inspection,
}

/// Chooses a backup, checks all of it, and writes it to the staging folder. A second call takes the same one.
pub fn fetch(request: &Request) -> Result<Fetched, Error> {
    fetch_beside(request, None, &Identities::none(GIVE_IDENTITY))
}

/// `live` is the server's own database, which is no source.
pub(crate) fn fetch_beside(request: &Request, live: Option<&Path>, keys: &Identities) -> Result<Fetched, Error> {
    let Opened { store, path, before } = open(request.origin, request.places, live)?;
    let earlier = Choice::read(request.folder);
    let found = store.look(earlier.as_ref().map(|choice| choice.name.as_str()).or(path))?;
    let (loaded, mut warnings) = match found {
        Found::One(candidate, mut warnings) => {
            if before.is_some() {
                warnings.push("The \"before\" time has no effect, because the source names one backup.".into());
            }
            (load(&*store, &candidate, request, keys).map_err(|refusal| refusal.error(&candidate.name))?, warnings)
        }
        Found::Many(listing) => load_newest(&*store, listing, before, request, keys)?,
    };

    let Loaded { name, taken_at, inspection, output, warning } = loaded;
    warnings.extend(warning);
    match earlier {
        Some(choice) => warnings = choice.confirm(&inspection.sha256)?,
        None => Choice { name: name.clone(), sha256: inspection.sha256.clone(), warnings: warnings.clone() }
            .write(request.folder)?,
    }
    let info = BackupInfo {
        name,
        sha256: Some(inspection.sha256.clone()),
        taken_at: Some(taken_at),
        version: Some(inspection.version.clone()),
        domain: inspection.domain.clone(),
        entries: inspection.entries,
    };
    Ok(Fetched { file: output.keep(&inspection)?, info, warnings, inspection })
}
