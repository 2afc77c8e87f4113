//! Reads one backup from end to end, and verifies its checksums.

use std::{io::Read, path::PathBuf};

use jiff::Timestamp;

use super::{
    Error, Identities, Request,
    candidate::Candidate,
    database::{self, Copy},
    output::Output,
    store::Store,
};
use crate::{
    kanidm::backup::{self, Hashed, Inspection, Problem},
    model::{Failure, Reason},
};

pub struct Loaded {
    pub name: String,
    pub taken_at: Timestamp,
    pub inspection: Inspection,
    pub output: Written,
    pub warning: Option<String>,
}

pub enum Written {
    Json(Box<Output>),
    Database(Copy),
}

impl Written {
    pub fn keep(self, inspection: &Inspection) -> Result<PathBuf, Error> {
        match self {
            Self::Json(output) => output.keep(inspection),
            Self::Database(copy) => Ok(copy.keep()),
        }
    }
}

pub enum Refusal {
    Backup(Problem),
    Unwritten(Error),
    Checksum { actual: String, expected: String, by: ChecksumSource },
}

/// Where a backup's expected hash comes from.
#[derive(Clone, Copy)]
pub enum ChecksumSource {
    Manifest,
    Spec,
}

impl Refusal {
    pub fn error(self, name: &str) -> Error {
        match self {
            Self::Backup(problem) => problem.failure(name).into(),
            Self::Unwritten(error) => error,
            Self::Checksum { actual, expected, by } => {
                let (who, way_out) = match by {
                    ChecksumSource::Manifest => ("its manifest", "The payload is damaged: choose another backup."),
                    ChecksumSource::Spec => ("spec.sha256", "Name the backup that you meant, or correct spec.sha256."),
                };
                let message = format!("The SHA-256 of {name:?} is {actual}, but {who} says {expected:?}. {way_out}");
                Failure::new(Reason::ChecksumMismatch, message).into()
            }
        }
    }
}

pub fn load(store: &dyn Store, candidate: &Candidate, request: &Request, keys: &Identities) -> Result<Loaded, Refusal> {
    let mut stored = Hashed::new(store.open(candidate).map_err(Refusal::Backup)?);
    let by_manifest = candidate.manifest().map(|manifest| (manifest.sha256(), ChecksumSource::Manifest));
    let by_spec = request.sha256.map(|sum| (sum, ChecksumSource::Spec));

    let read = keys.open(&mut stored, &candidate.name).and_then(|plain| {
        let mut plain = Hashed::new(plain);
        Ok((read(&mut plain, request)?, plain.finish()?))
    });
    match read.and_then(|read| Ok((read, stored.finish()?))) {
        Ok(((content, sha256), as_stored)) => {
            // An encrypted file has two checksums, and either identifies it.
            let verify = |sum| verify(&sha256, sum).or_else(|_| verify(&as_stored, sum));
            by_manifest.into_iter().chain(by_spec).try_for_each(verify)?;
            let (inspection, warning, output) = match content {
                Content::Json(inspection, output) => (inspection, None, Written::Json(output)),
                Content::Database(mut copy) => {
                    (settle(store, candidate, keys, &mut copy)?, copy.warning(&candidate.name), Written::Database(copy))
                }
            };
            let (name, taken_at) = (candidate.name.clone(), candidate.taken(inspection.last_change));
            Ok(Loaded { name, taken_at, inspection: Inspection { sha256, ..inspection }, output, warning })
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
                verify(&stored.finish().map_err(|error| Refusal::Backup(error.into()))?, sum)?;
            }
            Err(Refusal::Backup(problem))
        }
    }
}

enum Content {
    Json(Inspection, Box<Output>),
    Database(Copy),
}

fn read(input: impl Read, request: &Request) -> Result<Content, Problem> {
    let file = backup::unpack(input)?;
    if file.is_database() {
        return Copy::of(file.stream, file.compression, request.folder, request.budget).map(Content::Database);
    }
    let mut output = Box::new(Output::create(request.folder, request.budget));
    Ok(Content::Json(backup::copy_json(file, output.writer())?, output))
}

fn settle(store: &dyn Store, candidate: &Candidate, keys: &Identities, copy: &mut Copy) -> Result<Inspection, Refusal> {
    let names = database::wal_names(&candidate.name);
    if let Some(wal) = names.iter().find_map(|name| store.open_beside(candidate, name).transpose()) {
        wal.and_then(|wal| copy.add_wal(keys.open(wal, &candidate.name)?)).map_err(Refusal::Backup)?;
    }
    copy.fits().map_err(Refusal::Unwritten)?;
    copy.settle().map_err(Refusal::Backup)
}

fn verify(actual: &str, (expected, by): (&str, ChecksumSource)) -> Result<(), Refusal> {
    if expected.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(actual) {
        return Ok(());
    }
    Err(Refusal::Checksum { actual: actual.to_owned(), expected: expected.chars().take(80).collect(), by })
}
