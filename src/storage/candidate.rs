//! A backup that could be chosen, and the order among them.

use std::{cmp::Reverse, collections::BTreeSet};

use jiff::Timestamp;

use super::{
    age,
    dates::{time_in_name, time_near_name},
    kaniop::Manifest,
    names::base_name,
    passed_over::{PassedOver, Why, may_be_meant},
    record,
};
use crate::{
    kanidm::backup::Sniffed,
    model::{Failure, Reason},
};

pub struct Listing {
    /// Where these are, in words that follow "in".
    pub place: String,
    pub candidates: Vec<Candidate>,
    pub passed_over: Vec<PassedOver>,
    pub warnings: Vec<String>,
    /// The names of the backups that have a record beside them.
    pub recorded: BTreeSet<String>,
}

pub struct Candidate {
    /// Given back to its store, it finds this backup.
    pub name: String,
    pub bytes: u64,
    pub modified: Timestamp,
    /// From its name or manifest, else its last change. Copying a file alters neither.
    pub taken_at: Option<Timestamp>,
    pub layout: Layout,
}

pub enum Layout {
    File,
    /// A SQLite file.
    Database,
    Kaniop(Box<Manifest>),
    /// An object that cannot be read, or a Kaniop manifest that cannot be used.
    Broken(Box<Failure>),
    /// A Kaniop payload whose manifest, which is written last, is not there.
    Uncommitted,
}

impl Candidate {
    pub fn file(name: String, bytes: u64, modified: Timestamp) -> Self {
        Self { taken_at: time_in_name(&name), name, bytes, modified, layout: Layout::File }
    }

    pub fn time(&self) -> Timestamp {
        self.taken_at.unwrap_or(self.modified)
    }

    /// When it was taken. A directory can be idle for long, so its last change only bounds that.
    pub fn taken(&self, last_change: Timestamp) -> Timestamp {
        let exact = self.manifest().map(Manifest::created_at).or_else(|| time_in_name(&self.name));
        exact.unwrap_or_else(|| time_near_name(&self.name, self.modified).map_or(last_change, |it| it.max(last_change)))
    }

    pub fn passed_over(&self, why: Why) -> PassedOver {
        PassedOver { name: self.name.clone(), time: self.time(), why }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        if let Layout::Kaniop(manifest) = &self.layout { Some(manifest) } else { None }
    }

    pub fn is_database(&self) -> bool {
        matches!(self.layout, Layout::Database)
    }

    pub fn is_uncommitted(&self) -> bool {
        matches!(self.layout, Layout::Uncommitted)
    }

    /// If such a file proves not to be a backup, that is an error. Any other is skipped.
    pub fn is_named_as_backup(&self) -> bool {
        let name = base_name(&self.name).to_lowercase();
        let stem = name.trim_end_matches(age::ENDING).trim_end_matches(".gz").trim_end_matches(".zst");
        !matches!(self.layout, Layout::File | Layout::Database)
            || (stem.starts_with("backup") && stem.ends_with(".json"))
    }

    pub fn is_record(&self) -> bool {
        self.name.ends_with(record::ENDING)
    }

    /// Whether its name alone says what it is and when it was taken.
    pub fn is_known(&self) -> bool {
        self.is_named_as_backup() && self.taken_at.is_some()
    }
}

impl Listing {
    pub fn new(place: String) -> Self {
        Self { place, candidates: Vec::new(), passed_over: Vec::new(), warnings: Vec::new(), recorded: BTreeSet::new() }
    }

    pub fn add_record(&mut self, record: &Candidate) {
        self.recorded.extend(record.name.strip_suffix(record::ENDING).map(str::to_owned));
    }

    /// Adds a file, going by what its start says.
    pub fn add(&mut self, file: Candidate, sniffed: Sniffed) {
        match sniffed {
            Sniffed::Backup { last_change } if file.bytes > 0 => {
                self.candidates.push(Candidate { taken_at: file.taken_at.or(last_change), ..file });
            }
            Sniffed::Database => self.candidates.push(Candidate { layout: Layout::Database, ..file }),
            _ if file.is_named_as_backup() => self.candidates.push(file),
            _ => self.passed_over.extend(may_be_meant(&file.name).then(|| file.passed_over(Why::Unusable))),
        }
    }

    pub fn pass_over(&mut self, why: Why, chosen: impl Fn(&Candidate) -> bool) {
        let passed = self.candidates.extract_if(.., |candidate| chosen(candidate));
        self.passed_over.extend(passed.map(|candidate| candidate.passed_over(why)));
    }

    pub fn newest_first(mut self, before: Option<Timestamp>) -> Vec<Candidate> {
        self.candidates.retain(|candidate| before.is_none_or(|limit| candidate.time() < limit));
        self.candidates.sort_by_cached_key(|found| Reverse((found.time(), found.modified, found.name.clone())));
        self.candidates
    }

    /// Leaves what may be taken unasked.
    pub fn narrow(&mut self, domain: Option<&str>) {
        self.pass_over(Why::SafetyBackup, |candidate| candidate.manifest().is_some_and(Manifest::is_safety_backup));
        let is_ours = |found: &Candidate| Some(found.manifest()?.domain().eq_ignore_ascii_case(domain?));
        if self.candidates.iter().any(|candidate| is_ours(candidate) == Some(true)) {
            self.pass_over(Why::OtherDomain, |candidate| is_ours(candidate) == Some(false));
        }
        // A database among backups may be a copy of the broken state, and its file's time says little.
        if !self.candidates.iter().all(Candidate::is_database) {
            self.pass_over(Why::Database, Candidate::is_database);
        }
    }

    pub fn nothing_found(&self, before: Option<Timestamp>) -> Failure {
        let place = &self.place;
        let message = match before.zip(self.candidates.iter().min_by_key(|candidate| candidate.time())) {
            Some((limit, oldest)) => format!(
                "There is no backup from before {limit} in {place}. The oldest is {:?}, from {}. Give a later time.",
                oldest.name,
                oldest.time()
            ),
            None => format!("There is no backup in {place}. Give the path of one, or of the folder that holds them."),
        };
        Failure::new(Reason::BackupNotFound, message)
    }
}
