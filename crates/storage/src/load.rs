//! Reads one backup from end to end, and verifies its checksums.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use directory::backup::{self, Hashed, Inspection, Problem};
use jiff::Timestamp;
use model::{Failure, Reason};

use super::{Ancestor, Error, Source, candidate::Candidate, database::Copy, output::Output};

/// Where to put the backup, and what it must be.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// This restore's staging folder.
    pub folder: &'a Path,
    /// How many bytes may be written there.
    pub budget: u64,
    pub sha256: Option<&'a str>,
}

pub struct Loaded {
    pub name: String,
    pub key: String,
    pub taken_at: Timestamp,
    pub inspection: Inspection,
    /// Its SHA-256 once it is decrypted.
    pub plain_sha256: String,
    pub ancestor: Option<Ancestor>,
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

pub fn load(source: &Source, candidate: &Candidate, request: &Request) -> Result<Loaded, Refusal> {
    let mut stored = Hashed::new(source.content(candidate).map_err(Refusal::Backup)?);
    let by_manifest = candidate.manifest().map(|manifest| (manifest.sha256(), ChecksumSource::Manifest));
    let by_spec = request.sha256.map(|sum| (sum, ChecksumSource::Spec));

    let read = source.keys.open(&mut stored, candidate.name()).and_then(|plain| {
        let mut plain = Hashed::new(plain);
        Ok((read(&mut plain, request)?, plain.finish()?))
    });
    match read.and_then(|read| Ok((read, stored.finish()?))) {
        Ok(((content, plain_sha256), sha256)) => {
            // An encrypted file has two checksums, and either identifies it.
            let verify = |sum| verify(&plain_sha256, sum).or_else(|_| verify(&sha256, sum));
            by_manifest.into_iter().chain(by_spec).try_for_each(verify)?;
            let (inspection, warning, output) = match content {
                Content::Json(inspection, output) => (inspection, None, Written::Json(output)),
                Content::Database(mut copy) => {
                    (settle(source, candidate, &mut copy)?, copy.warning(candidate.name()), Written::Database(copy))
                }
            };
            let (name, taken_at) = (candidate.name().to_owned(), candidate.taken(inspection.last_change));
            let ancestor = candidate.line.clone().map(|line| Ancestor { line, taken_at: candidate.time() });
            Ok(Loaded {
                name,
                key: candidate.file.key.clone(),
                taken_at,
                inspection: Inspection { sha256, ..inspection },
                plain_sha256,
                ancestor,
                output,
                warning,
            })
        }
        Err(Problem::Empty | Problem::Truncated) if source.repository.0.is_growing(&candidate.file) => {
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

fn settle(source: &Source, candidate: &Candidate, copy: &mut Copy) -> Result<Inspection, Refusal> {
    if let Some(wal) = source.wal(candidate).transpose() {
        wal.and_then(|wal| copy.add_wal(source.keys.open(wal, candidate.name())?)).map_err(Refusal::Backup)?;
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
