//! What is asked of a source besides a restore: its list, one backup as it is stored, and the entries of all.

use std::{io::Read, path::Path};

use directory::backup::{Inspection, Problem, Visit};
use jiff::Timestamp;
use model::{AvailableBackup, Failure, lines};
use uuid::Uuid;

use super::{
    Source, base_name,
    candidate::{Candidate, Why},
    inspect::describe,
    journal::{Journal, Position},
};

pub struct AsStored<'a> {
    pub backup: AvailableBackup,
    pub content: Box<dyn Read + 'a>,
    pub wal: Option<Box<dyn Read + 'a>>,
    pub warnings: Vec<String>,
}

/// One of a source's backups, to be read as a state of the directory.
pub struct State<'a> {
    pub backup: AvailableBackup,
    source: &'a Source<'a>,
    candidate: Candidate,
}

pub struct States<'a> {
    /// The newest first.
    pub all: Vec<State<'a>>,
    /// The source names one file.
    pub is_one: bool,
    /// No line can be chosen, so these are of every line.
    pub ambiguity: Option<Failure>,
}

impl<'a> State<'a> {
    /// Checks it, and gives each of its entries to `visit`. A database is checked in a copy in `scratch`.
    pub fn read(&self, scratch: &Path, visit: Visit) -> Result<Inspection, Failure> {
        let Self { source, candidate, .. } = self;
        let wal = || source.wal(candidate);
        let read =
            source.content(candidate).and_then(|it| describe(it, wal, candidate.name(), source.keys, scratch, visit));
        read.map(|(inspection, _)| inspection).map_err(|problem| problem.failure(candidate.name()))
    }

    /// The journal beside it.
    pub fn journal(&self, installation: Uuid) -> Result<Journal<'a>, Failure> {
        self.source.journal(&self.candidate.file.key, self.candidate.record.as_deref(), installation)
    }

    pub fn link(&self) -> Option<&Position> {
        self.candidate.record.as_ref()?.journal.as_ref()
    }

    pub fn is_of(&self, source: &Source) -> bool {
        std::ptr::addr_eq(self.source, source)
    }
}

impl Source<'_> {
    /// The time of the next backup.
    pub(super) fn later_than(&self, time: Timestamp) -> Option<Timestamp> {
        let mut all = self.all().ok()?;
        self.keep_one_line(&mut all).ok()?;
        all.retain(|it| it.skip.is_none() && !it.is_unfinished() && it.time() > time);
        all.iter().map(Candidate::time).min()
    }

    /// The newest first. Only the start of each is read, so one may yet prove unfinished.
    pub fn list(&self) -> Result<Vec<AvailableBackup>, Failure> {
        Ok(self.finished(self.all()?).map(|backup| backup.available()).collect())
    }

    /// The same, with the size of each line's newest, and the journal's end if a restore may go on to it.
    pub fn list_with_sizes(&self) -> Result<Vec<AvailableBackup>, Failure> {
        let mut candidates = self.all()?;
        self.measure_lines(&mut candidates);
        let candidates: Vec<_> = self.finished(candidates).collect();
        let mut backups: Vec<_> = candidates.iter().map(Candidate::available).collect();
        let line = lines::choose(&backups, None, self.now).ok().flatten().cloned();
        let is_of_line = |backup: &AvailableBackup| line.as_ref().is_some_and(|line| backup.may_share_line_with(line));
        let mut eligible = backups.iter_mut().zip(&candidates).filter(|(it, _)| !it.only_by_name && is_of_line(it));
        if let Some((last, Candidate { file, record: Some(record), .. })) = eligible.find(|(_, it)| it.record.is_some())
        {
            last.journal_until = self.replayed_until(&file.key, record)?;
        }
        Ok(backups)
    }

    /// The backup that is named, or else the newest.
    pub fn as_stored(&self) -> Result<AsStored<'_>, Failure> {
        let (candidate, (content, wal), warnings) = self.choose(self.look(self.path)?, |it| {
            let content = if it.file.bytes == 0 { Err(Problem::Empty) } else { self.content(it) }?;
            Ok((content, if it.is_named_as_backup() { None } else { self.wal(it)? }))
        })?;
        Ok(AsStored { backup: candidate.available(), content, wal, warnings })
    }

    /// Each backup of the target's line.
    pub fn states(&self) -> Result<States<'_>, Failure> {
        let mut candidates = self.all()?;
        let is_one =
            matches!(&candidates[..], [only] if self.path.is_some_and(|it| base_name(it) == base_name(only.name())));
        let ambiguity = self.keep_one_line(&mut candidates).err();
        let own = self.finished(candidates).filter(|it| it.skip != Some(Why::OtherLine));
        let all = own.map(|candidate| State { backup: candidate.available(), source: self, candidate }).collect();
        Ok(States { all, is_one, ambiguity })
    }

    fn all(&self) -> Result<Vec<Candidate>, Failure> {
        let listing = self.look(self.path)?;
        Ok(listing
            .candidates
            .into_iter()
            .filter(|it| listing.is_named || !(self.is_local && it.is_database()))
            .collect())
    }

    fn finished(&self, candidates: Vec<Candidate>) -> impl Iterator<Item = Candidate> {
        candidates.into_iter().filter(|it| !it.is_unfinished() && it.is_before(self.before))
    }
}
