//! Reads one backup from end to end, and verifies its checksums.

use jiff::Timestamp;

use super::{Request, candidate::Candidate, output::Output, store::Store};
use crate::{
    kanidm::backup::{self, Hashed, Inspection, Problem},
    model::{Failure, Reason},
};

pub struct Loaded {
    pub name: String,
    pub taken_at: Timestamp,
    pub inspection: Inspection,
    pub output: Output,
}

pub enum Refusal {
    Backup(Problem),
    Checksum { actual: String, expected: String, by: ChecksumSource },
}

/// Where a backup's expected hash comes from.
#[derive(Clone, Copy)]
pub enum ChecksumSource {
    Manifest,
    Spec,
}

impl Refusal {
    pub fn failure(self, name: &str) -> Failure {
        match self {
            Self::Backup(problem) => problem.failure(name),
            Self::Checksum { actual, expected, by } => {
                let (who, way_out) = match by {
                    ChecksumSource::Manifest => ("its manifest", "The payload is damaged: choose another backup."),
                    ChecksumSource::Spec => ("spec.sha256", "Name the backup that you meant, or correct spec.sha256."),
                };
                let message = format!("The SHA-256 of {name:?} is {actual}, but {who} says {expected:?}. {way_out}");
                Failure::new(Reason::ChecksumMismatch, message)
            }
        }
    }
}

pub fn load(store: &dyn Store, candidate: &Candidate, request: &Request) -> Result<Loaded, Refusal> {
    let mut input = Hashed::new(store.open(candidate).map_err(Refusal::Backup)?);
    let mut output = Output::create(request.folder, request.budget);
    let by_manifest = candidate.manifest().map(|manifest| (manifest.sha256(), ChecksumSource::Manifest));
    let by_spec = request.sha256.map(|sum| (sum, ChecksumSource::Spec));

    match backup::normalise(&mut input, output.writer()) {
        Ok(inspection) => {
            by_manifest.into_iter().chain(by_spec).try_for_each(|sum| verify(&inspection.sha256, sum))?;
            let taken_at = candidate.taken_at.unwrap_or(inspection.last_change);
            Ok(Loaded { name: candidate.name.clone(), taken_at, inspection, output })
        }
        Err(Problem::Empty | Problem::Truncated) if store.is_growing(candidate) => {
            Err(Refusal::Backup(Problem::Growing))
        }
        Err(problem) => {
            // Damage in storage shows first as bad content, but the checksum names the cause.
            let sum = match problem {
                Problem::Damaged(_) => by_manifest.or(by_spec),
                Problem::Foreign(_) | Problem::Truncated => by_manifest,
                _ => None,
            };
            if let Some(sum) = sum {
                verify(&input.finish().map_err(|error| Refusal::Backup(error.into()))?, sum)?;
            }
            Err(Refusal::Backup(problem))
        }
    }
}

fn verify(actual: &str, (expected, by): (&str, ChecksumSource)) -> Result<(), Refusal> {
    if expected.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(actual) {
        return Ok(());
    }
    Err(Refusal::Checksum { actual: actual.to_owned(), expected: expected.chars().take(80).collect(), by })
}
