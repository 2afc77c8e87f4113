//! Works out which of a repository's files are backups, when each was taken, and which may be taken unasked.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use directory::backup::{Sniffed, sniff};
use jiff::Timestamp;
use model::{Failure, Reason, clock};

use super::{
    Source,
    candidate::{Candidate, Layout},
    dates::is_believable,
    kaniop::Manifest,
    lines,
    passed_over::{PassedOver, Why, may_be_meant},
    record::{self, Record},
    repository::{Attempt, Files, Found, Object, RequestError},
    retrying,
};
use crate::kaniop;

/// Holds any real manifest, and the first fields of a backup.
const START_BYTES: u64 = 64 << 10;
/// How many files are opened to learn what they are. Those with Kanidm's names or ours need no opening.
const MOST_OPENED: usize = 2_000;
/// Two servers that write by turns show within this many. Beyond them, only a change from one to another is looked for.
const READ_IN_TURN: usize = 8;

pub enum Looked {
    /// With any warning.
    One(Box<Candidate>, Option<String>),
    Many(Listing),
}

pub struct Listing {
    /// Where these are, in words that follow "in".
    pub place: String,
    /// The newest first.
    pub candidates: Vec<Candidate>,
    /// What is no backup, and may have been meant for one.
    pub passed_over: Vec<PassedOver>,
    pub warnings: Vec<String>,
}

impl Source<'_> {
    /// The backup at `path`, or those under it.
    pub(super) fn look(&self, path: Option<&str>) -> Result<Looked, Failure> {
        Ok(match self.repository.find(path)? {
            Found::One(file, warning) => Looked::One(self.one(file)?.into(), warning),
            Found::Many(files) => Looked::Many(self.listing(files)?),
        })
    }

    fn one(&self, file: Object) -> Attempt<Candidate> {
        let mut candidate = Candidate::from(file);
        if kaniop::is_manifest(candidate.name()) {
            let start = self.repository.first_bytes(&candidate.file, START_BYTES)?;
            read_manifest(&mut candidate, &start);
        } else if candidate.stated_time.is_none() {
            self.read_start(&mut candidate);
        }
        self.check_time(&mut candidate);
        Ok(candidate)
    }

    fn listing(&self, Files { place, objects, passed_over }: Files) -> Attempt<Listing> {
        let mut listing = Listing { place, candidates: Vec::new(), passed_over, warnings: Vec::new() };
        let (records, others) = objects.into_iter().partition(|file: &Object| file.name.ends_with(record::ENDING));
        let unknown = listing.sort_by_name(others);
        self.open_unknown(&mut listing, unknown)?;
        self.add_records(&mut listing.candidates, records)?;

        let candidates = &mut listing.candidates;
        candidates.iter_mut().for_each(|candidate| self.check_time(candidate));
        candidates.sort_by_cached_key(|found| Reverse((found.time(), found.file.modified, found.name().to_owned())));
        self.mark_skipped(candidates);
        let mut unrecorded: Vec<_> = (candidates.iter_mut())
            .filter(|it| it.installation.is_none() && it.skip.is_none() && matches!(it.layout, Layout::File))
            .filter(|it| it.is_before(self.before) && !it.is_unfinished())
            .collect();
        self.find_installations(&mut unrecorded);
        lines::assign(candidates, self.own, self.is_local);
        Ok(listing)
    }

    fn open_unknown(&self, listing: &mut Listing, mut unknown: Vec<Object>) -> Attempt<()> {
        if unknown.len() > MOST_OPENED {
            unknown.sort_by_key(|file| Reverse((kaniop::is_manifest(&file.name), file.modified)));
            let (left_out, place) = (unknown.drain(MOST_OPENED..).count(), &listing.place);
            listing
                .warnings
                .push(format!("{left_out} older files in {place} were not looked at. Give a longer prefix."));
        }
        let repository = &self.repository;
        let opened = retrying::for_each(&unknown, |file| {
            let mut candidate = Candidate::from(file.clone());
            let is_backup = match repository.first_bytes(file, START_BYTES) {
                Ok(start) if kaniop::is_manifest(&file.name) => {
                    read_manifest(&mut candidate, &start);
                    candidate.manifest().is_some() || kaniop::is_among_backups(&file.name)
                }
                Ok(start) => note_start(&mut candidate, sniff(start.as_slice())) || candidate.is_named_as_backup(),
                Err(error @ RequestError::Transient(_)) => return Err(error),
                // Retention may delete it between the listing and this read. An archived or forbidden one matters
                // only if the search gets as far back as it.
                Err(error) => {
                    let failure = Failure::from(error);
                    let may_be_one = failure.reason == Reason::AccessDenied;
                    candidate.layout = Layout::Broken(failure.into());
                    may_be_one
                }
            };
            Ok((candidate, is_backup))
        })?;
        for (candidate, is_backup) in opened {
            if is_backup {
                listing.candidates.push(candidate);
            } else if may_be_meant(candidate.name()) {
                listing.passed_over.push(candidate.passed_over(Why::Unusable));
            }
        }
        Ok(())
    }

    fn add_records(&self, candidates: &mut [Candidate], mut records: Vec<Object>) -> Attempt<()> {
        let mut by_key: BTreeMap<_, _> = candidates.iter_mut().map(|it| (record::name_for(&it.file.key), it)).collect();
        records.retain(|file| by_key.contains_key(&file.key));
        for (file, reading) in records.iter().zip(Record::read_all(&self.repository, &records)?) {
            let Some(candidate) = by_key.get_mut(&file.key) else { continue };
            match reading {
                Ok(record) => record.into_iter().for_each(|record| candidate.set_record(record)),
                Err(Failure { reason, message, .. }) => {
                    let message = format!(
                        "{:?} may be a safety backup or a clone's, since its record cannot be read. {message} To restore it all the same, name it.",
                        candidate.name()
                    );
                    (candidate.layout, candidate.line) = (Layout::Broken(Failure::new(reason, message).into()), None);
                }
            }
        }
        Ok(())
    }

    /// What cannot be read shows when it is restored.
    fn read_start(&self, candidate: &mut Candidate) {
        if candidate.is_database() {
            return;
        }
        let plain = self.content(candidate).and_then(|content| self.keys.open(content, candidate.name()));
        if let Ok(sniffed) = plain.map(sniff) {
            note_start(candidate, sniffed);
        }
    }

    /// A time that cannot be true counts as none, where the backup has another to go by.
    fn check_time(&self, candidate: &mut Candidate) {
        let is_past = |time: &Timestamp| !clock::is_after(*time, self.now);
        let stored = Some(candidate.file.modified).filter(|time| is_believable(*time)).unwrap_or(self.now);
        let Some(stated) = candidate.stated_time.filter(|time| clock::is_after(*time, stored.min(self.now))) else {
            return;
        };
        self.read_start(candidate);
        if candidate.last_change.as_ref().map_or(is_past(&stated), is_past) {
            candidate.stated_time = None;
        }
    }

    fn mark_skipped(&self, candidates: &mut [Candidate]) {
        let is_ours = |it: &Candidate| Some(it.domain()?.eq_ignore_ascii_case(self.own.domain.as_deref()?));
        let has_ours = candidates.iter().any(|it| is_ours(it) == Some(true));
        // A database among backups, or beside the live one, may be a copy of the broken state.
        let is_copy_of_volume = !self.is_local && candidates.iter().all(Candidate::is_database);
        for it in candidates {
            it.skip = [
                (it.manifest().is_some_and(Manifest::is_safety_backup), Why::SafetyBackup),
                (it.record.as_ref().is_some_and(|record| record.safety), Why::OwnSafetyBackup),
                (has_ours && is_ours(it) == Some(false), Why::OtherDomain),
                (it.is_database() && !is_copy_of_volume, Why::Database),
                (clock::is_after(it.time(), self.now), Why::Future),
            ]
            .into_iter()
            .find_map(|(applies, why)| applies.then_some(why));
        }
    }

    /// Reads the newest few and the oldest. Between two of one installation, all are taken to be of that.
    fn find_installations(&self, files: &mut [&mut Candidate]) {
        let (recent, last) = (READ_IN_TURN.min(files.len()), files.len().saturating_sub(1));
        for (_, file) in files.iter_mut().enumerate().filter(|(index, _)| *index < recent || *index == last) {
            self.read_start(file);
        }
        let mut spans = vec![(recent.saturating_sub(1), last)];
        while let Some((newer, older)) = spans.pop() {
            if older <= newer + 1 {
                continue;
            }
            let (installation, middle) = (files[newer].installation, newer.midpoint(older));
            if installation == files[older].installation {
                files[newer..older].iter_mut().for_each(|file| file.installation = installation);
            } else {
                self.read_start(files[middle]);
                spans.extend([(newer, middle), (middle, older)]);
            }
        }
    }
}

impl Listing {
    /// Adds the files whose names say what they are, and returns the rest.
    fn sort_by_name(&mut self, files: Vec<Object>) -> Vec<Object> {
        let committed: BTreeSet<_> =
            files.iter().filter_map(|file| Some(file.key.strip_suffix(kaniop::MANIFEST)?.to_owned())).collect();
        let mut unknown = Vec::new();
        for file in files.into_iter().map(Candidate::from) {
            let key = &file.file.key;
            match kaniop::payload_folder(key) {
                Some(folder) if committed.contains(folder) => {}
                _ if kaniop::is_being_uploaded(key) => self.passed_over.push(file.passed_over(Why::Unfinished)),
                Some(_) if kaniop::is_among_backups(key) => {
                    self.candidates.push(Candidate { layout: Layout::Uncommitted, ..file });
                }
                _ if file.is_database() || (file.is_named_as_backup() && file.stated_time.is_some()) => {
                    self.candidates.push(file);
                }
                _ => unknown.push(file.file),
            }
        }
        unknown
    }
}

/// Whether it is a backup or a database.
fn note_start(candidate: &mut Candidate, sniffed: Sniffed) -> bool {
    match sniffed {
        Sniffed::Backup { last_change, installation } if candidate.file.bytes > 0 => {
            (candidate.last_change, candidate.installation) = (last_change, candidate.installation.or(installation));
        }
        Sniffed::Database => candidate.layout = Layout::Database,
        _ => return false,
    }
    true
}

fn read_manifest(candidate: &mut Candidate, json: &[u8]) {
    candidate.layout = match Manifest::parse(json, candidate.name()) {
        Ok(manifest) => {
            (candidate.file.bytes, candidate.stated_time) = (manifest.stored_bytes(), Some(manifest.created_at()));
            Layout::Kaniop(manifest.into())
        }
        Err(failure) => Layout::Broken(failure.into()),
    };
}
