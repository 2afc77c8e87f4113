//! Brings a backup forward to a moment of the journal, or to its end.

use std::{fs::File, path::Path};

use directory::{
    EntryTable,
    backup::{self, Encoding, Inspection, Problem, Visit},
    journal::{Moment, Overlay, Writer},
};
use jiff::Timestamp;
use kanidmd::host::files;
use model::{Failure, JournalUse, Reason};
use rusqlite::Connection;

use super::{Journal, Segment, reading::broken};
use crate::{
    Error, Fetched, Request, Source, base_name,
    candidate::Candidate,
    dates::time_in_name,
    names::{beside, line_in_name},
    output::Output,
    record::{self, Record},
};

/// The state at one moment, as what has changed since the backup.
#[derive(Default)]
struct Advance {
    /// It has every entry, and takes the backup's place.
    beginning: Option<Segment>,
    overlay: Overlay,
    /// Nothing, if the backup is that state.
    moment: Option<Moment>,
    segments: u32,
    /// The time and the digest of the last segment that it has.
    at: Timestamp,
    digest: Option<String>,
}

/// Why an [`Advance`] has gone no further.
enum Stop {
    /// The next segment is later than was asked for.
    Before(Box<Segment>),
    End,
    Broken(Failure),
}

impl Source<'_> {
    /// Turns the backup into the moment `at`. With none, it does so only where the live data is lost, and goes to the
    /// journal's end.
    ///
    /// That end is then the last that is known of the credentials, and its time is returned. If the result is an earlier
    /// state, `later` makes a database for the end's entries.
    pub fn replay(
        &self,
        fetched: &mut Fetched,
        request: &Request,
        later: Option<&dyn Fn() -> Result<Connection, Failure>>,
    ) -> Result<Option<Timestamp>, Error> {
        let Inspection { domain_uuid, last_change, .. } = fetched.inspection;
        let (is_lost, taken_at) =
            (self.own.installation != Some(domain_uuid), fetched.info.taken_at.unwrap_or(last_change));
        if self.at.is_none() && !is_lost {
            return Ok(None);
        }
        let journal = self.journal(&fetched.key, self.record_of(&fetched.key)?.as_ref(), domain_uuid)?;
        if self.at.is_none() && !journal.goes_on_after(taken_at) {
            fetched.warnings.extend(journal.own.filter(|own| own.at > taken_at).map(|own| {
                format!(
                    "This volume's journal goes on until {:.0}, and is not in this source. For the writes since the backup, restore from where the journal is stored.",
                    own.at
                )
            }));
            return Ok(None);
        }
        let at = match self.at {
            None if self.before.is_none() && !self.is_superseded(&fetched.key)? => None,
            at => Some(at.unwrap_or(taken_at)),
        };
        let to_end = || journal.advance(Timestamp::MAX, taken_at, last_change);
        let advance = match at.map_or_else(
            || Ok(to_end()),
            |at| journal.advance_to(at, taken_at, last_change).map(|it| (it, Stop::End)),
        )? {
            (advance, Stop::Broken(failure)) => return Err(with_nearest(failure, advance.at, None).into()),
            (advance, _) => advance,
        };
        let mut known_until = advance.at;
        if let Some(later) = later.filter(|_| is_lost && at.is_some()) {
            let (end, stop) = to_end();
            if let Stop::Broken(failure) = stop {
                fetched.warnings.push(format!("{failure} So what was revoked after {:.0} works again.", end.at));
            }
            if end.moment.is_some() && end.at > advance.at {
                known_until = end.at;
                end.fill(&fetched.file, &later()?).map_err(|problem| unreplayable(problem, fetched))?;
            }
        }
        fetched.info.journal = Some(JournalUse { at: at.unwrap_or(advance.at), segments: advance.segments });
        advance.rewrite(fetched, request).map(|()| is_lost.then_some(known_until))
    }

    /// Where the journal is to be replayed, drops the newer backups that do not know their place in it, as Kanidm's own do
    /// not. The journal must go beyond them.
    pub(crate) fn prefer_linked(&self, candidates: &mut Vec<Candidate>) -> Result<(), Failure> {
        let is_replayed = |record: &Record| {
            let is_lost = self.before.is_none() && self.own.installation != Some(record.domain_uuid);
            record.journal.is_some() && (self.at.is_some() || is_lost)
        };
        if !candidates.iter().any(|it| it.record.as_deref().is_some_and(is_replayed)) {
            return Ok(());
        }
        self.keep_one_line(candidates)?;
        let eligible = candidates.iter().filter(|it| it.skip.is_none() && it.is_before(self.before));
        let linked = eligible
            .enumerate()
            .find_map(|(newer, it)| Some((newer, it, it.record.as_deref().filter(|it| is_replayed(it))?)));
        let Some((1.., linked, record)) = linked else { return Ok(()) };
        let (journal, since) = (self.journal(&linked.file.key, Some(record), record.domain_uuid)?, linked.time());
        let end =
            journal.chains().last().map(|chain| journal.last_sign_of(*chain)).filter(|_| !journal.files.is_empty());
        candidates.retain(|it| it.time() <= since || Some(it.time()) > end || Some(it.time()) == self.at);
        Ok(())
    }

    fn record_of(&self, key: &str) -> Result<Option<Record>, Failure> {
        if line_in_name(key).is_none() {
            return Ok(None);
        }
        match Record::read(&self.repository, &record::name_for(key)) {
            // Naming a backup is the way past a record that cannot be read.
            Err(failure) if failure.reason != Reason::SourceUnreachable => Ok(None),
            read => read,
        }
    }

    /// Whoever names a backup wants that state, unless it is the last of its line: that is how a line is chosen.
    fn is_superseded(&self, key: &str) -> Result<bool, Failure> {
        if self.path.is_none_or(|path| base_name(path) != base_name(key)) {
            return Ok(false);
        }
        let is_later =
            |other: &str| line_in_name(other) == line_in_name(key) && time_in_name(other) > time_in_name(key);
        let files = self.repository.list(&beside(key, ""))?;
        Ok(line_in_name(key).is_none()
            || files.iter().any(|file| !file.is_nested && !file.key.ends_with(record::ENDING) && is_later(&file.key)))
    }
}

impl Journal<'_> {
    fn goes_on_after(&self, taken_at: Timestamp) -> bool {
        let is_later = |chain: &Timestamp| self.link.is_some() || self.last_sign_of(*chain) >= taken_at;
        !self.files.is_empty() && self.chains().last().is_some_and(is_later)
    }

    /// As far as it can go, up to `until`.
    fn advance(&self, until: Timestamp, taken_at: Timestamp, last_write: Timestamp) -> (Advance, Stop) {
        let (chains, mut advance) = (self.chains(), Advance { at: taken_at, ..Advance::default() });
        let begun = chains.partition_point(|chain| *chain <= until);
        let current = chains[..begun].last().copied();
        advance.digest = self.link.as_ref().filter(|link| Some(link.chain) == current).map(|link| link.digest.clone());
        for segment in current.into_iter().chain(chains.get(begun).copied()).flat_map(|chain| self.segments(chain)) {
            let segment = match segment {
                Ok(segment) if segment.header.at > until => {
                    return (advance.unless_before(last_write), Stop::Before(segment.into()));
                }
                Ok(segment) => segment,
                Err(failure) => return (advance.unless_before(last_write), Stop::Broken(failure)),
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
        }
        (advance.unless_before(last_write), Stop::End)
    }

    /// It refuses a time of which the journal does not know for sure.
    fn advance_to(&self, at: Timestamp, taken_at: Timestamp, last_write: Timestamp) -> Result<Advance, Failure> {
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
            Stop::Before(next) if next.header.previous == advance.digest && advance.digest.is_some() => {
                let Some(since) = next.header.gap_since.filter(|since| *since < at) else { return Ok(advance) };
                (
                    outside("is in a gap of the journal, when its sidecar could not record."),
                    since.max(known),
                    Some(next.header.at),
                )
            }
            Stop::Before(next) => {
                (outside("is in a time of which the journal has nothing."), known, Some(next.header.at))
            }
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

    fn for_each_entry(self, backup: &Path, visit: Visit) -> Result<(), Problem> {
        let mut overlay = self.overlay;
        let mut over = |row: &[u8]| overlay.over(row)?.map_or(Ok(()), |row| visit(&row));
        match self.beginning {
            Some(all) => all.for_each(|patch| patch.apply(None)?.map_or(Ok(()), |row| over(&row)))?,
            None => drop(backup::visit_json(backup::unpack(File::open(backup)?)?, &mut over)?),
        }
        overlay.rest().try_for_each(|row| visit(&row?))
    }

    fn fill(self, backup: &Path, database: &Connection) -> Result<(), Problem> {
        let mut table = EntryTable::create(database).map_err(directory::Error::from)?;
        self.for_each_entry(backup, &mut |row| Ok(table.add(row).map_err(directory::Error::from)?))?;
        Ok(table.finish().map_err(directory::Error::from)?)
    }

    fn rewrite(self, fetched: &mut Fetched, request: &Request) -> Result<(), Error> {
        let Some(moment) = self.moment else { return Ok(()) };
        // Making the output clears the folder's backups away.
        let backup = request.folder.join("unreplayed");
        files::rename(&fetched.file, &backup)?;
        let budget = request.budget.saturating_sub(files::size(&backup)?);
        let mut output = Output::create(request.folder, budget);
        let mut writer = Writer::new(output.writer());
        let written = self.for_each_entry(&backup, &mut |row| Ok(writer.add(row)?));
        files::remove(&backup)?;
        let (entries, plain_bytes) = (writer.entries, writer.bytes);
        written.and_then(|()| Ok(writer.finish(&moment)?)).map_err(|problem| unreplayable(problem, fetched))?;

        let Fetched { file, info, inspection, .. } = fetched;
        (inspection.entries, inspection.plain_bytes) = (entries, plain_bytes);
        (inspection.version, inspection.form.encoding) = (moment.series.to_string(), Encoding::Utf8);
        (info.entries, info.version) = (entries, Some(inspection.version.clone()));
        *file = output.keep(inspection)?;
        Ok(())
    }
}

fn unreplayable(problem: Problem, Fetched { info, .. }: &Fetched) -> Failure {
    match problem {
        Problem::Source(failure) if failure.reason != Reason::JournalBroken => failure,
        _ => broken(format!(
            "The journal does not fit {:?}. Name an earlier backup, and give the time as source.at.",
            info.name
        )),
    }
}

fn with_nearest(failure: Failure, before: Timestamp, after: Option<Timestamp>) -> Failure {
    if !matches!(failure.reason, Reason::JournalBroken | Reason::TimeNotInJournal) {
        return failure;
    }
    let nearest = match after {
        Some(after) => format!("The nearest times that can be had are {before} and {after}. Give one as source.at."),
        None => format!("The nearest time that can be had is {before}. Give that as source.at."),
    };
    Failure::new(failure.reason, format!("{failure} {nearest}"))
}
