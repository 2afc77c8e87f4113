//! What is asked of a source besides a restore: its list, one backup as it is stored, and the entries of all.

use std::{io::Read, path::Path};

use directory::backup::{Inspection, Problem, Visit};
use model::{AvailableBackup, Failure, Reason};

use super::{Error, Source, candidate::Candidate, catalog::Looked, inspect::describe, load::Refusal, passed_over::Why};

pub struct AsStored<'a> {
    pub backup: AvailableBackup,
    pub content: Box<dyn Read + 'a>,
    pub wal: Option<Box<dyn Read + 'a>>,
    pub warnings: Vec<String>,
}

/// Checks one backup, and gives each of its entries to a visitor.
pub type ReadEntries<'a> = &'a dyn Fn(Visit) -> Result<Inspection, Failure>;

impl Source<'_> {
    /// The newest first. Only the start of each is read, so one may yet prove unfinished.
    pub fn list(&self) -> Result<Vec<AvailableBackup>, Failure> {
        Ok(self.finished(self.all()?).map(|backup| backup.available()).collect())
    }

    /// The same, with the size of each line's newest.
    pub fn list_with_sizes(&self) -> Result<Vec<AvailableBackup>, Failure> {
        let mut candidates = self.all()?;
        self.measure_lines(&mut candidates);
        Ok(self.finished(candidates).map(|backup| backup.available()).collect())
    }

    /// The backup that is named, or else the newest.
    pub fn as_stored(&self) -> Result<AsStored<'_>, Failure> {
        let open = |it: &Candidate| {
            let content = if it.file.bytes == 0 { Err(Problem::Empty) } else { self.content(it) }?;
            let wal = if it.is_named_as_backup() { None } else { self.wal(it)? };
            Ok(AsStored { backup: it.available(), content, wal, warnings: Vec::new() })
        };
        let (stored, warnings) = match self.look(self.path)? {
            Looked::One(it, warning) => {
                (open(&it).map_err(|why: Problem| why.failure(it.name()))?, Vec::from_iter(warning))
            }
            Looked::Many(listing) => {
                self.take_newest(listing, |it| open(it).map_err(Refusal::Backup)).map_err(|error| match error {
                    Error::Failed(failure) => failure,
                    other => Failure::new(Reason::InsufficientSpace, other.to_string()),
                })?
            }
        };
        Ok(AsStored { warnings, ..stored })
    }

    /// Offers `take` each backup of the target's line, the oldest first. A database is checked in a copy in `scratch`.
    ///
    /// Where no line can be chosen, it offers them all, and returns a warning.
    pub fn for_each(
        &self,
        scratch: &Path,
        mut take: impl FnMut(AvailableBackup, ReadEntries),
    ) -> Result<Option<String>, Failure> {
        let mut candidates = self.all()?;
        let is_mixed = self.keep_one_line(&mut candidates).is_err();
        for it in self.finished(candidates).rev().filter(|it| it.skip != Some(Why::OtherLine)) {
            take(it.available(), &|visit| {
                let input = self.content(&it);
                let read =
                    input.and_then(|input| describe(input, || self.wal(&it), it.name(), self.keys, scratch, visit));
                read.map(|(inspection, _)| inspection).map_err(|problem| problem.failure(it.name()))
            });
        }
        Ok(is_mixed
            .then(|| "These backups are of several lines, such as a clone's, and all have been read.".to_owned()))
    }

    fn all(&self) -> Result<Vec<Candidate>, Failure> {
        Ok(match self.look(self.path)? {
            Looked::One(candidate, _) => vec![*candidate],
            Looked::Many(listing) => {
                listing.candidates.into_iter().filter(|it| !(self.is_local && it.is_database())).collect()
            }
        })
    }

    fn finished(&self, candidates: Vec<Candidate>) -> impl DoubleEndedIterator<Item = Candidate> {
        candidates.into_iter().filter(|it| !it.is_unfinished() && it.is_before(self.before))
    }
}
