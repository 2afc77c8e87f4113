//! Chooses a backup from a volume, a claim or a bucket, and turns it into a file that kanidmd can restore.

mod candidate;
mod choice;
mod folder;
mod names;
mod output;
mod places;
pub mod s3;
mod take;

use std::path::{Path, PathBuf};

use jiff::Timestamp;

pub(super) use self::choice::CHOICE_FILE;
pub use self::places::Places;
use self::{
    candidate::{Found, Listing, Store},
    choice::Choice,
    folder::Folders,
    take::{Refusal, Taken, take},
};
use super::backup::{Inspection, Problem};
use crate::{
    model::{AvailableBackup, BackupInfo, Failure, Reason},
    protocol::Origin,
};

/// How many skipped backups get a warning each.
const SKIPS_NAMED: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub origin: &'a Origin,
    pub places: &'a Places,
    /// This restore's staging folder.
    pub folder: &'a Path,
    /// How many bytes may be written there.
    pub budget: u64,
    pub sha256: Option<&'a str>,
    /// The live domain. It picks among the clusters that share a Kaniop repository, and refuses nothing.
    pub domain: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Fetched {
    /// The normalised backup, in the staging folder. It is not encrypted: delete it once it is restored.
    pub file: PathBuf,
    pub info: BackupInfo,
    pub warnings: Vec<String>,
    pub inspection: Inspection,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("the backup needs {needed} bytes, and {available} are free")]
    OutOfSpace { needed: u64, available: u64 },
}

/// Chooses a backup, checks all of it, and writes it to the staging folder. A second call takes the same one.
pub fn fetch(request: &Request) -> Result<Fetched, Error> {
    let Opened { store, path, before } = open(request.origin, request.places)?;
    let earlier = Choice::recall(request.folder);
    let found = store.look(earlier.as_ref().map(|choice| choice.name.as_str()).or(path))?;
    let (taken, mut warnings) = match found {
        Found::One(candidate, mut warnings) => {
            if before.is_some() {
                warnings.push("`before` has no effect, because the source names one backup.".into());
            }
            (take(&*store, &candidate, request).map_err(|refusal| refusal.failure(&candidate.name))?, warnings)
        }
        Found::Many(listing) => newest(&*store, listing, before, request)?,
    };

    let Taken { name, taken_at, inspection, output } = taken;
    match earlier {
        Some(choice) => warnings = choice.confirm(&inspection.sha256)?,
        None => Choice { name: name.clone(), sha256: inspection.sha256.clone(), warnings: warnings.clone() }
            .record(request.folder)?,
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

/// The origin's backups, newest first. Only the start of each is read, so one may yet prove unfinished.
pub fn list(origin: &Origin, places: &Places) -> Result<Vec<AvailableBackup>, Failure> {
    let Opened { store, path, before } = open(origin, places)?;
    let candidates = match store.look(path)? {
        Found::One(candidate, _) => vec![candidate],
        Found::Many(listing) => listing.newest_first(before),
    };
    let finished = candidates.into_iter().filter(|candidate| candidate.bytes > 0 && !candidate.is_uncommitted());
    Ok(finished.map(|found| AvailableBackup { taken_at: found.time(), name: found.name, bytes: found.bytes }).collect())
}

/// An origin, ready to be looked in.
struct Opened<'a> {
    store: Box<dyn Store + 'a>,
    path: Option<&'a str>,
    before: Option<Timestamp>,
}

fn open<'a>(origin: &'a Origin, places: &'a Places) -> Result<Opened<'a>, Failure> {
    let (store, path, before): (Box<dyn Store>, _, _) = match origin {
        Origin::Local(local) => (Box::new(Folders::of_volume(places)), local.file_name.as_deref(), local.before),
        Origin::Claim(claim) => (Box::new(Folders::of_claim(places, claim)), claim.path.as_deref(), claim.before),
        Origin::S3(s3) => (Box::new(s3::Repository::connect(s3, places)?), s3.path.as_deref(), s3.before),
        Origin::Previous(_) => {
            return Err(Failure::new(Reason::InvalidSpec, "source.previous is a database, and holds no backups."));
        }
    };
    Ok(Opened { store, path, before })
}

/// Takes the newest finished backup. A damaged one stops the search: going further back loses data unasked.
fn newest(
    store: &dyn Store,
    mut listing: Listing,
    before: Option<Timestamp>,
    request: &Request,
) -> Result<(Taken, Vec<String>), Failure> {
    listing.prefer_domain(request.domain);
    let mut warnings = std::mem::take(&mut listing.warnings);
    let nothing = listing.nothing_found(before);
    let mut skipped = Vec::new();
    let mut candidates = listing.newest_first(before).into_iter();
    while let Some(candidate) = candidates.next() {
        match take(store, &candidate, request) {
            Ok(taken) => {
                let unnamed = skipped.len().saturating_sub(SKIPS_NAMED);
                let named = skipped.into_iter().take(SKIPS_NAMED);
                warnings.extend(named.map(|(name, _)| format!("Skipped the newer backup {name:?}: it is unfinished.")));
                warnings.extend((unnamed > 0).then(|| format!("Skipped {unnamed} more unfinished backups.")));
                return Ok((taken, warnings));
            }
            Err(Refusal::Backup(problem)) if problem.is_unfinished() => skipped.push((candidate.name, problem)),
            Err(Refusal::Backup(Problem::Foreign(_))) if !candidate.claims_to_be_backup() => {}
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
