//! Works out which of a repository's files are backups, when each was taken, and which may be taken unasked.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use directory::backup::sniff;
use jiff::Timestamp;
use model::{Failure, Reason, clock};

use super::{
    Source,
    candidate::{Candidate, Layout, PassedOver, Why},
    dates::is_believable,
    kaniop, lines,
    names::may_be_meant,
    record::{self, Record},
    repository::{Attempt, Files, Found, Object},
    retrying,
};

/// How many files are opened to learn what they are. Those with Kanidm's names or ours need no opening.
const MOST_OPENED: usize = 2_000;
/// Two servers that write by turns show within this many. Beyond them, only a change from one to another is looked for.
const READ_IN_TURN: usize = 8;

#[derive(Default)]
pub struct Listing {
    /// It is the one file that was asked for.
    pub is_named: bool,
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
    pub(super) fn look(&self, path: Option<&str>) -> Result<Listing, Failure> {
        let (mut candidate, warnings) = match self.repository.find(path)? {
            Found::One(file, warning) => (Candidate::from(file), Vec::from_iter(warning)),
            Found::Many(files) => return Ok(self.listing(files)?),
        };
        if kaniop::is_manifest(candidate.name()) {
            candidate.set_manifest(&self.repository.start_of(&candidate.file)??);
        } else if candidate.stated_time.is_none() {
            self.read_start(&mut candidate);
        }
        self.check_time(&mut candidate);
        Ok(Listing { is_named: true, candidates: vec![candidate], warnings, ..Listing::default() })
    }

    fn listing(&self, Files { place, objects, passed_over }: Files) -> Attempt<Listing> {
        let mut listing = Listing { place, passed_over, ..Listing::default() };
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
            let left_out = unknown.drain(MOST_OPENED..).count();
            let warning =
                format!("{left_out} older files in {} were not looked at. Give a longer prefix.", listing.place);
            listing.warnings.push(warning);
        }
        let repository = &self.repository;
        let opened = retrying::for_each(&unknown, |file| {
            let mut candidate = Candidate::from(file.clone());
            let is_backup = match repository.start_of(file)? {
                Ok(start) if kaniop::is_manifest(&file.name) => {
                    candidate.set_manifest(&start);
                    candidate.manifest().is_some() || kaniop::is_among_backups(&file.name)
                }
                Ok(start) => candidate.note_start(sniff(start.as_slice())) || candidate.is_named_as_backup(),
                // Retention may delete it between the listing and this read. An archived or forbidden one matters
                // only if the search gets as far back as it.
                Err(failure) => {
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
        if !candidate.is_database()
            && let Ok(sniffed) = self.plain(candidate).map(sniff)
        {
            candidate.note_start(sniffed);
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
                (it.manifest().is_some_and(|manifest| manifest.is_safety_backup), Why::SafetyBackup),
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
