//! A backup that could be chosen, and the order among them.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::{
    kaniop::Manifest,
    names::{base_name, time_in_name},
};
use crate::{
    kanidm::backup::Sniffed,
    model::{Failure, Reason},
};

pub struct Listing {
    /// Where these are, in words that follow "in".
    pub place: String,
    pub candidates: Vec<Candidate>,
    pub warnings: Vec<String>,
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

    pub fn manifest(&self) -> Option<&Manifest> {
        if let Layout::Kaniop(manifest) = &self.layout { Some(manifest) } else { None }
    }

    pub fn is_uncommitted(&self) -> bool {
        matches!(self.layout, Layout::Uncommitted)
    }

    /// If such a file proves not to be a backup, that is an error. Any other is skipped.
    pub fn is_named_as_backup(&self) -> bool {
        let name = base_name(&self.name).to_lowercase();
        let stem = name.trim_end_matches(".gz").trim_end_matches(".zst");
        !matches!(self.layout, Layout::File) || (stem.starts_with("backup") && stem.ends_with(".json"))
    }

    /// Whether its name alone says what it is and when it was taken.
    pub fn is_known(&self) -> bool {
        self.is_named_as_backup() && self.taken_at.is_some()
    }

    /// Adds what the start of the file says. Nothing, if the file is clearly not a backup.
    pub fn with_sniffed(self, sniff: Sniffed) -> Option<Self> {
        match sniff {
            Sniffed::Backup { last_change } if self.bytes > 0 => {
                Some(Self { taken_at: self.taken_at.or(last_change), ..self })
            }
            _ => self.is_named_as_backup().then_some(self),
        }
    }
}

impl Listing {
    pub fn newest_first(mut self, before: Option<Timestamp>) -> Vec<Candidate> {
        self.candidates.retain(|candidate| before.is_none_or(|limit| candidate.time() < limit));
        self.candidates.sort_by_cached_key(|found| Reverse((found.time(), found.modified, found.name.clone())));
        self.candidates
    }

    /// Leaves out the other clusters of a shared repository, if this domain is among them.
    pub fn prefer_domain(&mut self, domain: Option<&str>) {
        let is_ours = |found: &Candidate| Some(found.manifest()?.domain().eq_ignore_ascii_case(domain?));
        if self.candidates.iter().any(|candidate| is_ours(candidate) == Some(true)) {
            self.candidates.retain(|candidate| is_ours(candidate) != Some(false));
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
