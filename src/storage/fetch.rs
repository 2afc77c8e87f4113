//! Chooses a backup, and turns it into a file that kanidmd can restore.

use std::path::PathBuf;

use jiff::Timestamp;

use super::{
    Error, Request,
    candidate::Listing,
    choice::Choice,
    load::{Loaded, Refusal, load},
    origin::{Opened, open},
    store::{Found, Store},
};
use crate::{
    kanidm::backup::{Inspection, Problem},
    model::{BackupInfo, Failure, Reason},
};

/// How many skipped backups get a warning each.
const SKIPS_NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Fetched {
    /// The normalised backup, in the staging folder. It is not encrypted: delete it once it is restored.
    pub file: PathBuf,
    pub info: BackupInfo,
    pub warnings: Vec<String>,
    pub inspection: Inspection,
}

/// Chooses a backup, checks all of it, and writes it to the staging folder. A second call takes the same one.
pub fn fetch(request: &Request) -> Result<Fetched, Error> {
    let Opened { store, path, before } = open(request.origin, request.places)?;
    let earlier = Choice::read(request.folder);
    let found = store.look(earlier.as_ref().map(|choice| choice.name.as_str()).or(path))?;
    let (loaded, mut warnings) = match found {
        Found::One(candidate, mut warnings) => {
            if before.is_some() {
                warnings.push("The \"before\" time has no effect, because the source names one backup.".into());
            }
            (load(&*store, &candidate, request).map_err(|refusal| refusal.failure(&candidate.name))?, warnings)
        }
        Found::Many(listing) => newest(&*store, listing, before, request)?,
    };

    let Loaded { name, taken_at, inspection, output } = loaded;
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

/// Takes the newest finished backup. A damaged one stops the search: going further back loses data unasked.
fn newest(
    store: &dyn Store,
    mut listing: Listing,
    before: Option<Timestamp>,
    request: &Request,
) -> Result<(Loaded, Vec<String>), Failure> {
    listing.prefer_domain(request.domain);
    let mut warnings = std::mem::take(&mut listing.warnings);
    let nothing = listing.nothing_found(before);
    let mut skipped = Vec::new();
    let mut candidates = listing.newest_first(before).into_iter();
    while let Some(candidate) = candidates.next() {
        match load(store, &candidate, request) {
            Ok(loaded) => {
                let unnamed = skipped.len().saturating_sub(SKIPS_NAMED);
                let named = skipped.into_iter().take(SKIPS_NAMED);
                warnings.extend(named.map(|(name, _)| format!("Skipped the newer backup {name:?}: it is unfinished.")));
                warnings.extend((unnamed > 0).then(|| format!("Skipped {unnamed} more unfinished backups.")));
                return Ok((loaded, warnings));
            }
            Err(Refusal::Backup(problem)) if problem.is_unfinished() => skipped.push((candidate.name, problem)),
            Err(Refusal::Backup(Problem::Foreign(_))) if !candidate.is_named_as_backup() => {}
            Err(refusal) => {
                let mut failure = refusal.failure(&candidate.name);
                if let (Reason::BackupInvalid, Some(older)) = (failure.reason, candidates.next()) {
                    failure.message += &format!(" The next older one is {:?}.", older.name);
                }
                return Err(failure);
            }
        }
    }
    Err(skipped.into_iter().next().map_or(nothing, |(name, problem)| {
        let failure = problem.failure(&name);
        Failure::new(failure.reason, format!("There is no finished backup. {failure}"))
    }))
}
