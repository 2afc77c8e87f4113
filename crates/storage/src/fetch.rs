//! Chooses a backup, and turns it into a file that kanidmd can restore.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use directory::backup::{self, Hashed, Inspection, Problem};
use kanidmd::files;
use model::{BackupInfo, Failure, Reason};
use serde::{Deserialize, Serialize};

use super::{
    Ancestor, Error, Source,
    candidate::Candidate,
    database::Copy,
    output::{Output, unwritable},
};

pub const GIVE_IDENTITY: &str = "Set spec.ageIdentitySecretRef to a Secret with its private key.";

/// Where to put the backup, and what it must be.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// This restore's staging folder.
    pub folder: &'a Path,
    /// How many bytes may be written there.
    pub budget: u64,
    pub sha256: Option<&'a str>,
}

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
        let mut listing = self.look(earlier.as_ref().map(|it| it.name.as_str()).or(self.path))?;
        if listing.is_named && self.before.is_some() && self.at.is_none() {
            listing.warnings.push("The \"before\" time has no effect, because the source names one backup.".into());
        }
        self.prefer_linked(&mut listing.candidates)?;
        let (candidate, loaded, mut warnings) = self.choose(listing, |candidate| self.load(candidate, request))?;
        let (name, (written, inspection, sha256)) = (candidate.name().to_owned(), loaded?);
        if let Written::Database(copy) = &written {
            warnings.extend(copy.warning(&name));
        }
        let mut choice = Choice { name: name.clone(), sha256, warnings };
        match earlier {
            Some(earlier) => choice = earlier.confirm(&choice.sha256)?,
            None => choice.write(request.folder)?,
        }
        let info = BackupInfo {
            name,
            sha256: Some(inspection.sha256.clone()),
            taken_at: Some(candidate.taken(inspection.last_change)),
            version: Some(inspection.version.clone()),
            domain: inspection.domain.clone(),
            entries: inspection.entries,
            journal: None,
        };
        let file = match written {
            Written::Json(output, _) => output.keep(&inspection)?,
            Written::Database(copy) => copy.keep(),
        };
        let ancestor = candidate.line.clone().map(|line| Ancestor { line, taken_at: candidate.time() });
        Ok(Fetched { file, key: candidate.file.key, info, warnings: choice.warnings, inspection, ancestor })
    }

    /// Reads it from end to end, and verifies its checksums. The inner error is no fault of the backup's.
    fn load(&self, candidate: &Candidate, request: &Request) -> Result<Result<Loaded, Error>, Problem> {
        let (name, mut stored) = (candidate.name(), Hashed::new(self.content(candidate)?));
        let by_manifest = candidate.manifest().map(|manifest| Checksum::Manifest(&manifest.payload.sha256));
        let by_spec = request.sha256.map(Checksum::Spec);

        let plain = self.keys.open(&mut stored, name).map(Hashed::new);
        let read = plain.and_then(|mut plain| Ok((Written::of(&mut plain, request)?, plain.finish()?)));
        let ((mut written, plain_sha256), sha256) = match read.and_then(|read| Ok((read, stored.finish()?))) {
            Ok(read) => read,
            Err(Problem::Empty | Problem::Truncated) if self.repository.0.is_growing(&candidate.file) => {
                return Err(Problem::Growing);
            }
            Err(problem) => {
                // Damage in storage shows first as bad content, but the checksum names the cause.
                let sum = match problem {
                    Problem::Damaged(_) => by_manifest.or(by_spec),
                    Problem::Foreign(_) | Problem::Truncated => by_manifest,
                    _ => None,
                };
                return sum.map_or(Ok(()), |sum| sum.verify(name, &stored.finish()?)).and(Err(problem));
            }
        };
        // An encrypted file has two checksums, and either identifies it.
        for sum in by_manifest.into_iter().chain(by_spec) {
            sum.verify(name, &plain_sha256).or_else(|_| sum.verify(name, &sha256))?;
        }
        let inspection = match &mut written {
            Written::Json(_, inspection) => Inspection::clone(inspection),
            Written::Database(copy) => {
                self.wal(candidate)?.map_or(Ok(()), |wal| copy.add_wal(self.keys.open(wal, name)?))?;
                if let Err(unwritten) = copy.fits() {
                    return Ok(Err(unwritten));
                }
                copy.settle()?
            }
        };
        Ok(Ok((written, Inspection { sha256, ..inspection }, plain_sha256)))
    }
}

/// With its SHA-256 once it is decrypted.
type Loaded = (Written, Inspection, String);

enum Written {
    Json(Box<Output>, Box<Inspection>),
    Database(Copy),
}

impl Written {
    fn of(input: impl Read, request: &Request) -> Result<Self, Problem> {
        let file = backup::unpack(input)?;
        if file.is_database() {
            return Copy::of(file.stream, file.compression, request.folder, request.budget).map(Self::Database);
        }
        let mut output = Output::create(request.folder, request.budget);
        backup::copy_json(file, &mut output.writer).map(|inspection| Self::Json(output.into(), inspection.into()))
    }
}

/// The hash that a backup should have, by where that comes from.
#[derive(Clone, Copy)]
enum Checksum<'a> {
    Manifest(&'a str),
    Spec(&'a str),
}

impl Checksum<'_> {
    fn verify(self, name: &str, actual: &str) -> Result<(), Problem> {
        let (expected, who, way_out) = match self {
            Self::Manifest(sum) => (sum, "its manifest", "The payload is damaged: choose another backup."),
            Self::Spec(sum) => (sum, "spec.sha256", "Name the backup that you meant, or correct spec.sha256."),
        };
        if expected.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(actual) {
            return Ok(());
        }
        let message =
            format!("The SHA-256 of {name:?} is {actual}, but {who} says {:?}. {way_out}", format!("{expected:.80}"));
        Err(Problem::Source(Failure::new(Reason::ChecksumMismatch, message)))
    }
}

/// It outlives an interrupted attempt: whoever empties the staging folder must spare it.
pub const CHOICE_FILE: &str = "choice.json";

#[derive(Serialize, Deserialize)]
struct Choice {
    name: String,
    sha256: String,
    warnings: Vec<String>,
}

impl Choice {
    /// A record that was cut short counts as none: nothing has relied on it yet.
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(CHOICE_FILE)).ok()?).ok()
    }

    fn write(&self, folder: &Path) -> Result<(), Failure> {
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

    /// It stands, with the warnings of the first attempt, if the backup is still the same.
    fn confirm(self, sha256: &str) -> Result<Self, Failure> {
        if self.sha256 == sha256 {
            return Ok(self);
        }
        let message = format!("{:?} was overwritten after this restore chose it. Create a new restore.", self.name);
        Err(Failure::new(Reason::ChecksumMismatch, message))
    }
}
