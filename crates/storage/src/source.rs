//! A source of backups, opened for one target.

use std::{fs, io::Read};

use directory::backup::Problem;
use jiff::{SignedDuration, Timestamp};
use model::{ClaimSource, Failure, LocalSource, PreviousSource, Reason, S3Source, Transfer};
use serde::{Deserialize, Serialize};

use super::{
    Identities, OwnLine, Places,
    candidate::{Candidate, Layout},
    database,
    folder::Folders,
    kaniop::{MANIFEST, Manifest},
    names::{base_name, beside},
    repository::{Content, Repository},
    retrying::Retrying,
    s3::{Bucket, Role},
};

pub struct Source<'a> {
    pub(super) repository: Retrying<'a>,
    pub(super) path: Option<&'a str>,
    pub before: Option<Timestamp>,
    /// The moment to restore.
    pub(super) at: Option<Timestamp>,
    pub now: Timestamp,
    pub own: &'a OwnLine,
    pub(super) keys: &'a Identities,
    /// It is the target's own volume.
    pub(super) is_local: bool,
    /// The key of an encrypted Kaniop repository, or why there is none.
    kaniop_key: Result<Vec<u8>, String>,
}

impl<'a> Source<'a> {
    pub fn open(origin: &'a Origin, places: &Places, own: &'a OwnLine, keys: &'a Identities) -> Result<Self, Failure> {
        let live = own.database.as_deref();
        Ok(match origin {
            Origin::Local(local) => Self {
                path: local.file_name.as_deref(),
                before: local.before,
                is_local: true,
                ..Self::new(Folders::of_volume(places, live), own, keys)
            },
            Origin::Claim(claim) => Self {
                path: claim.path.as_deref(),
                before: claim.before,
                ..Self::new(Folders::of_pvc(places, claim, live), own, keys)
            },
            Origin::S3(s3) => Self {
                path: s3.path.as_deref(),
                before: s3.before,
                kaniop_key: kaniop_key(s3, places),
                ..Self::new(Bucket::connect(s3, Role::Source, places)?, own, keys)
            },
            Origin::Previous(_) | Origin::Upload(_) => {
                return Err(Failure::new(Reason::InvalidSpec, "This source is one file, and holds no backups."));
            }
        })
    }

    /// All that the repository's own folder holds.
    pub fn new(repository: impl Repository + 'a, own: &'a OwnLine, keys: &'a Identities) -> Self {
        Self {
            repository: Retrying(Box::new(repository)),
            path: None,
            before: None,
            at: None,
            now: Timestamp::now(),
            own,
            keys,
            is_local: false,
            kaniop_key: Err("and only source.s3 takes the key of a Kaniop repository.".to_owned()),
        }
    }

    /// For restoring this moment, from the last backup that is no later.
    pub fn at(self, at: Option<Timestamp>) -> Self {
        let next = at.and_then(|at| at.checked_add(SignedDuration::from_nanos(1)).ok());
        Self { at, before: next.or(self.before), ..self }
    }

    /// Its bytes. Those of a Kaniop repository are decrypted.
    pub(super) fn content(&self, candidate: &Candidate) -> Result<Box<dyn Read + '_>, Problem> {
        match &candidate.layout {
            Layout::File | Layout::Database => Ok(self.repository.read(&candidate.file.key).map_err(problem)?.body),
            Layout::Kaniop(manifest) => self.payload(candidate, manifest),
            Layout::Broken(failure) => Err(Problem::Source(Failure::clone(failure))),
            Layout::Uncommitted => Err(Problem::Uncommitted),
        }
    }

    /// The same, decrypted if age has encrypted it.
    pub(super) fn plain(&self, candidate: &Candidate) -> Result<Box<dyn Read + '_>, Problem> {
        self.keys.open(self.content(candidate)?, candidate.name())
    }

    /// The WAL that lies beside a database.
    pub(super) fn wal(&self, candidate: &Candidate) -> Result<Option<Box<dyn Read + '_>>, Problem> {
        let open = |name: String| self.repository.open(&beside(&candidate.file.key, &name)).transpose();
        let found = database::wal_names(candidate.name()).into_iter().find_map(open).transpose();
        Ok(found.map_err(problem)?.map(|wal| wal.body))
    }

    fn payload(&self, candidate: &Candidate, manifest: &Manifest) -> Result<Box<dyn Read + '_>, Problem> {
        let name = candidate.name();
        let no_key = |why| problem(Failure::new(Reason::WrongEncryptionKey, format!("{name:?} is encrypted, {why}")));
        let key = manifest.envelope().map(|_| self.kaniop_key.as_ref().map_err(no_key)).transpose()?;

        // A repository that was copied under another prefix still names the old one.
        let folder = candidate.file.key.trim_end_matches(MANIFEST);
        let beside = self.repository.open(&format!("{folder}payload/{}", base_name(&manifest.payload.key)));
        let opened = beside.transpose().unwrap_or_else(|| self.repository.read(&manifest.payload.key));
        let Content { bytes, body, .. } = opened.map_err(problem)?;
        let plain: Box<dyn Read> = match manifest.envelope().zip(key) {
            Some((envelope, key)) => Box::new(envelope.open(key, body, name).map_err(problem)?),
            None => body,
        };
        if bytes < manifest.stored_bytes() { Err(Problem::Truncated) } else { Ok(plain) }
    }
}

fn problem(error: impl Into<Failure>) -> Problem {
    Problem::Source(error.into())
}

fn kaniop_key(s3: &S3Source, places: &Places) -> Result<Vec<u8>, String> {
    let secret = s3.encryption_key_secret_ref.as_ref();
    let secret = secret.ok_or("and no key is given. Set source.s3.encryptionKeySecretRef.")?;
    fs::read(&places.mounts.encryption_key).map_err(|_| {
        let (name, key) = (&secret.name, secret.encryption_key());
        format!("and the Secret {name:?} is missing or has no key {key:?}. Create it in this namespace.")
    })
}

/// A source that a Job can read. A `backupRef` has become one of these by now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Local(LocalSource),
    Claim(ClaimSource),
    S3(Box<S3Source>),
    Previous(PreviousSource),
    /// What the plugin sends. Once it has arrived, it is read as a folder.
    Upload(Transfer),
}
