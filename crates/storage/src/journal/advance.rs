//! Follows the journal from a backup to a moment, and says why it cannot.

use std::{fs::File, path::Path};

use directory::{
    backup::{self, Problem, Visit},
    journal::{Moment, Overlay},
};
use jiff::Timestamp;
use model::{Failure, Reason};

use super::{Header, Journal, Segment};

/// The state at one moment, as what has changed since the backup.
#[derive(Default)]
pub(super) struct Advance {
    /// It has every entry, and takes the backup's place.
    beginning: Option<Segment>,
    overlay: Overlay,
    /// Nothing, if the backup is that state.
    pub moment: Option<Moment>,
    pub segments: u32,
    /// The time and the digest of the last segment that it has.
    pub at: Timestamp,
    digest: Option<String>,
}

/// Why an [`Advance`] has gone no further.
pub(super) enum Stop {
    /// The next segment is later than was asked for.
    Before(Box<Header>),
    End,
    Broken(Failure),
}

impl Journal<'_> {
    pub(super) fn goes_on_after(&self, taken_at: Timestamp) -> bool {
        let is_later = |chain: &Timestamp| self.link.is_some() || self.last_sign_of(*chain) >= taken_at;
        !self.files.is_empty() && self.chains().last().is_some_and(is_later)
    }

    /// As far as it can go, up to `until`.
    pub(super) fn advance(&self, until: Timestamp, taken_at: Timestamp, last_write: Timestamp) -> (Advance, Stop) {
        let (chains, mut advance) = (self.chains(), Advance { at: taken_at, ..Advance::default() });
        let begun = chains.partition_point(|chain| *chain <= until);
        let current = chains[..begun].last().copied();
        advance.digest = self.link.as_ref().filter(|link| Some(link.chain) == current).map(|link| link.digest.clone());
        let mut segments = current.into_iter().chain(chains.get(begun).copied()).flat_map(|chain| self.segments(chain));
        let stop = loop {
            let segment = match segments.next() {
                None => break Stop::End,
                Some(Err(failure)) => break Stop::Broken(failure),
                Some(Ok(segment)) if segment.header.at > until => break Stop::Before(segment.header.into()),
                Some(Ok(segment)) => segment,
            };
            let header = segment.header.clone();
            (advance.at, advance.digest) = (header.at.max(taken_at), Some(segment.digest.clone()));
            if header.beginning.is_some() {
                advance.beginning = Some(segment);
            } else if advance.beginning.is_none() && header.moment.last_write.0 <= last_write {
                continue;
            } else if let Err(problem) = segment.patches().map(|patches| advance.overlay.extend(patches)) {
                return (Advance { at: taken_at, ..Advance::default() }, Stop::Broken(problem.failure("the journal")));
            }
            (advance.moment, advance.segments) = (Some(header.moment), advance.segments + 1);
        };
        (advance.unless_before(last_write), stop)
    }

    /// It refuses a time of which the journal does not know for sure.
    pub(super) fn advance_to(
        &self,
        at: Timestamp,
        taken_at: Timestamp,
        last_write: Timestamp,
    ) -> Result<Advance, Failure> {
        let outside = |why: &str| Failure::new(Reason::TimeNotInJournal, format!("{at} {why}"));
        if at == taken_at {
            return Ok(Advance { at, ..Advance::default() });
        }
        if at < taken_at {
            let why = format!("is before this backup, which is of {taken_at}. Name an earlier one, or none.");
            return Err(outside(&why));
        }
        let (advance, stop) = self.advance(at, taken_at, last_write);
        let checked = self.link.iter().chain(self.own).filter(|it| Some(&it.digest) == advance.digest.as_ref());
        let known = checked.map(|position| position.checked_at).fold(advance.at, Timestamp::max);
        let next_chain = self.chains().into_iter().find(|chain| *chain > at);
        let (failure, before, after) = match stop {
            _ if at <= known => return Ok(advance),
            Stop::Before(next) if next.previous == advance.digest && advance.digest.is_some() => {
                let Some(since) = next.gap_since.filter(|since| *since < at) else { return Ok(advance) };
                let why = "is in a gap of the journal, when its sidecar could not record.";
                (outside(why), since.max(known), Some(next.at))
            }
            Stop::Before(next) => (outside("is in a time of which the journal has nothing."), known, Some(next.at)),
            Stop::End if self.chains().is_empty() => {
                (outside("is no backup's time, and there is no journal beside the backups."), known, None)
            }
            Stop::End => (outside("is after the journal's end."), known, None),
            Stop::Broken(failure) => (failure, known, next_chain),
        };
        let later_backups = self.source.later_than(at);
        Err(with_nearest(failure, before, after.into_iter().chain(later_backups).min()))
    }
}

impl Advance {
    /// A chain that was given up, or is broken, before the backup has nothing to add to that.
    fn unless_before(self, last_write: Timestamp) -> Self {
        match self.moment.filter(|moment| moment.last_write.0 <= last_write) {
            Some(_) => Self { at: self.at, digest: self.digest, ..Self::default() },
            None => self,
        }
    }

    pub fn for_each_entry(self, backup: &Path, visit: Visit) -> Result<(), Problem> {
        let mut overlay = self.overlay;
        let mut over = |row: &[u8]| overlay.over(row)?.map_or(Ok(()), |row| visit(&row));
        match self.beginning {
            Some(all) => all.for_each_entry(&mut over)?,
            None => drop(backup::visit_json(backup::unpack(File::open(backup)?)?, &mut over)?),
        }
        overlay.rest().try_for_each(|row| visit(&row?))
    }
}

pub(super) fn with_nearest(failure: Failure, before: Timestamp, after: Option<Timestamp>) -> Failure {
    if !matches!(failure.reason, Reason::JournalBroken | Reason::TimeNotInJournal) {
        return failure;
    }
    let nearest = match after {
        Some(after) => format!("The nearest times that can be had are {before} and {after}. Give one as source.at."),
        None => format!("The nearest time that can be had is {before}. Give that as source.at."),
    };
    Failure::new(failure.reason, format!("{failure} {nearest}"))
}
