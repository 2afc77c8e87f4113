//! Backups in an S3 bucket: plain files, and Kaniop repositories.

mod bucket;
mod connection;
mod download;
mod errors;

use std::{cmp::Reverse, collections::BTreeSet, fs, io::Read};

use self::bucket::Object;
pub(super) use self::{bucket::Bucket, errors::Role};
use super::{
    Places,
    candidate::{Candidate, Layout, Listing},
    kaniop::Manifest,
    names::{base_name, not_found},
    passed_over::Why,
    store::{Found, Store},
};
use crate::{
    kanidm::backup::{Problem, Sniffed, sniff},
    model::{Failure, Reason, S3Source},
};

const MANIFEST: &str = "manifest.json";
/// How many objects one prefix may hold.
pub(super) const MOST_OBJECTS: usize = 100_000;
/// How many objects are opened to learn what they are. Those with Kanidm's own names need no opening.
const MOST_OPENED: usize = 2_000;

pub(super) struct Repository<'a> {
    source: &'a S3Source,
    places: &'a Places,
    bucket: Bucket,
}

impl<'a> Repository<'a> {
    pub fn connect(source: &'a S3Source, places: &'a Places) -> Result<Self, Failure> {
        Ok(Self { source, places, bucket: Bucket::connect(source, Role::Source, places)? })
    }

    fn place(&self, prefix: &str) -> String {
        format!("{:?}", format!("s3://{}/{prefix}", self.source.bucket))
    }

    fn listing(&self, prefix: &str, objects: Vec<Object>) -> Result<Listing, Failure> {
        let place = self.place(prefix);
        if objects.len() > MOST_OBJECTS {
            let message = format!("{place} holds more than {MOST_OBJECTS} objects. Give a longer prefix as the path.");
            return Err(Failure::new(Reason::InvalidPath, message));
        }
        let committed: BTreeSet<_> =
            objects.iter().filter_map(|object| Some(object.key.strip_suffix(MANIFEST)?.to_owned())).collect();
        let (mut listing, mut unknown) = (Listing::new(place.clone()), Vec::new());
        for object in objects {
            match payload_folder(&object.key) {
                Some(folder) if committed.contains(folder) => {}
                _ if is_kaniop(&object.key, "/staging/") => {
                    listing.passed_over.push(Candidate::from(object).passed_over(Why::Unfinished));
                }
                Some(_) if is_kaniop(&object.key, "/backups/") => {
                    listing.candidates.push(Candidate { layout: Layout::Uncommitted, ..object.into() });
                }
                _ => match Candidate::from(object) {
                    record if record.is_record() => listing.add_record(&record),
                    known if known.is_known() => listing.candidates.push(known),
                    other => unknown.push(other),
                },
            }
        }

        if unknown.len() > MOST_OPENED {
            unknown.sort_by_key(|candidate| Reverse((is_manifest(&candidate.name), candidate.modified)));
            let left_out = unknown.drain(MOST_OPENED..).count();
            listing
                .warnings
                .push(format!("{left_out} older objects in {place} were not looked at. Give a longer prefix."));
        }
        self.bucket.starts(unknown, |candidate, start| {
            match start {
                Ok(start) if is_manifest(&candidate.name) => {
                    let found = with_manifest(candidate, &start);
                    let is_ours = found.manifest().is_some() || is_kaniop(&found.name, "/backups/");
                    listing.candidates.extend(is_ours.then_some(found));
                }
                Ok(start) => listing.add(candidate, sniff(start.as_slice())),
                // Retention may delete an object between the listing and this read.
                Err(failure) if failure.reason == Reason::BackupNotFound => {}
                // An archived or forbidden object matters only if the search gets as far back as it.
                Err(failure) if failure.reason == Reason::AccessDenied => {
                    listing.candidates.push(Candidate { layout: Layout::Broken(Box::new(failure)), ..candidate });
                }
                Err(failure) => return Err(failure),
            }
            Ok(())
        })?;
        Ok(listing)
    }

    fn one(&self, object: Object) -> Result<Candidate, Failure> {
        let mut candidate = Candidate::from(object);
        if is_manifest(&candidate.name) {
            let start = self.bucket.start(&candidate)?;
            return Ok(with_manifest(candidate, &start));
        }
        if candidate.taken_at.is_none()
            && let Sniffed::Backup { last_change } = sniff(self.bucket.start(&candidate)?.as_slice())
        {
            candidate.taken_at = last_change;
        }
        Ok(candidate)
    }

    fn missing(&self, key: &str) -> Failure {
        let parents = key.rmatch_indices('/').map(|(at, _)| &key[..at]).take(3).chain([""]);
        let mut nearby = parents.map_while(|parent| self.bucket.list(parent, MOST_OPENED).ok());
        let objects = nearby.find(|objects| !objects.is_empty()).unwrap_or_default();
        let names = objects.into_iter().map(|object| object.key).filter(|key| payload_folder(key).is_none());
        not_found(key, &self.place(""), names.collect())
    }

    fn open_payload(&self, name: &str, manifest: &Manifest) -> Result<Box<dyn Read + '_>, Problem> {
        let envelope = manifest.envelope().map(|envelope| Ok((envelope, self.encryption_key(name)?)));
        let envelope = envelope.transpose().map_err(Problem::Source)?;
        // A repository that was copied under another prefix still names the old one.
        let file = manifest.payload_key().rsplit('/').next().unwrap_or_default();
        let beside = format!("{}payload/{file}", name.trim_end_matches(MANIFEST));
        let opened = self.bucket.get(&beside).or_else(|failure| match failure.reason {
            Reason::BackupNotFound if beside != manifest.payload_key() => self.bucket.get(manifest.payload_key()),
            _ => Err(failure),
        });
        let (stored_bytes, body) = opened.map_err(Problem::Source)?;
        let plain: Box<dyn Read> = match envelope {
            Some((envelope, key)) => Box::new(envelope.open(&key, body, name).map_err(Problem::Source)?),
            None => Box::new(body),
        };
        if stored_bytes < manifest.stored_bytes() { Err(Problem::Truncated) } else { Ok(plain) }
    }

    fn encryption_key(&self, name: &str) -> Result<Vec<u8>, Failure> {
        let refuse = |why: String| Failure::new(Reason::WrongEncryptionKey, format!("{name:?} is encrypted, {why}"));
        let Some(secret) = &self.source.encryption_key_secret_ref else {
            return Err(refuse("and no key is given. Set source.s3.encryptionKeySecretRef.".into()));
        };
        fs::read(&self.places.encryption_key).map_err(|_| {
            let (name, key) = (&secret.name, secret.encryption_key());
            refuse(format!("and the Secret {name:?} is missing or has no key {key:?}. Create it in this namespace."))
        })
    }
}

impl Store for Repository<'_> {
    fn look(&self, path: Option<&str>) -> Result<Found, Failure> {
        let path = key_of(self.source, path.unwrap_or_default());
        let key = path.trim_matches('/');
        // A policy that is scoped to a prefix denies the prefix's own name, so a refusal here is not final.
        let exact = match (!key.is_empty() && !path.ends_with('/')).then(|| self.bucket.head(key)) {
            Some(Ok(object)) if object.bytes > 0 => return Ok(Found::One(self.one(object)?, Vec::new())),
            Some(Err(failure)) if failure.reason == Reason::SourceUnreachable => return Err(failure),
            other => other,
        };
        let objects = self.bucket.list(key, MOST_OBJECTS + 1)?;
        match exact {
            _ if key.is_empty() || !objects.is_empty() => self.listing(key, objects).map(Found::Many),
            Some(Ok(empty)) => Ok(Found::One(empty.into(), Vec::new())),
            Some(Err(failure)) if failure.reason != Reason::BackupNotFound => Err(failure),
            _ => Err(self.missing(key)),
        }
    }

    fn open(&self, candidate: &Candidate) -> Result<Box<dyn Read + '_>, Problem> {
        match &candidate.layout {
            Layout::File | Layout::Database => {
                Ok(Box::new(self.bucket.get(&candidate.name).map_err(Problem::Source)?.1))
            }
            Layout::Kaniop(manifest) => self.open_payload(&candidate.name, manifest),
            Layout::Broken(failure) => Err(Problem::Source(Failure::clone(failure))),
            Layout::Uncommitted => Err(Problem::Uncommitted),
        }
    }

    fn open_beside(&self, candidate: &Candidate, sibling: &str) -> Result<Option<Box<dyn Read + '_>>, Problem> {
        let folder = candidate.name.strip_suffix(base_name(&candidate.name)).unwrap_or_default();
        match self.bucket.get(&format!("{folder}{sibling}")) {
            Ok((_, body)) => Ok(Some(Box::new(body))),
            Err(failure) if failure.reason == Reason::BackupNotFound => Ok(None),
            Err(failure) => Err(Problem::Source(failure)),
        }
    }
}

impl From<Object> for Candidate {
    fn from(object: Object) -> Self {
        Self::file(object.key, object.bytes, object.modified)
    }
}

/// People paste the whole URL.
pub(super) fn key_of<'a>(s3: &S3Source, path: &'a str) -> &'a str {
    path.strip_prefix(&format!("s3://{}/", s3.bucket)).unwrap_or(path)
}

fn with_manifest(candidate: Candidate, json: &[u8]) -> Candidate {
    match Manifest::parse(json, &candidate.name) {
        Ok(manifest) => Candidate {
            bytes: manifest.stored_bytes(),
            taken_at: Some(manifest.created_at()),
            layout: Layout::Kaniop(Box::new(manifest)),
            ..candidate
        },
        Err(failure) => Candidate { layout: Layout::Broken(Box::new(failure)), ..candidate },
    }
}

fn is_manifest(key: &str) -> bool {
    key.rsplit('/').next() == Some(MANIFEST)
}

/// Whether `key` lies in this part of a cluster's folder in a Kaniop repository.
fn is_kaniop(key: &str, part: &str) -> bool {
    let cluster = key.split_once("v1/tenants/").and_then(|(_, tenant)| tenant.split_once("/clusters/"));
    cluster.is_some_and(|(_, rest)| rest.contains(part))
}

/// The folder, with its slash, whose manifest would describe the payload at `key`.
fn payload_folder(key: &str) -> Option<&str> {
    key.rsplit_once('/')?.0.strip_suffix("payload").filter(|folder| folder.is_empty() || folder.ends_with('/'))
}
