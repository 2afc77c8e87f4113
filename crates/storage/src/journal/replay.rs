//! Decides which moment a restore gets, and rewrites its backup as that.

use std::path::Path;

use directory::{
    EntryTable,
    backup::{Encoding, Inspection, Problem},
    journal::Writer,
};
use jiff::Timestamp;
use kanidmd::files;
use model::{Failure, JournalUse, Reason};
use rusqlite::Connection;

use super::{
    advance::{Advance, Stop, with_nearest},
    reading::broken,
};
use crate::{
    Error, Fetched, Request, Source, base_name,
    candidate::Candidate,
    dates::time_in_name,
    names::{beside, line_in_name},
    output::Output,
    record::{self, Record},
};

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
        let advance = match at {
            Some(at) => journal.advance_to(at, taken_at, last_change)?,
            None => match to_end() {
                (advance, Stop::Broken(failure)) => return Err(with_nearest(failure, advance.at, None).into()),
                (advance, _) => advance,
            },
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

    /// The time of the last stored change, if a restore of this backup may go on to it.
    pub(crate) fn replayed_until(&self, key: &str, record: &Record) -> Result<Option<Timestamp>, Failure> {
        if self.before.is_some() || self.own.installation == Some(record.domain_uuid) {
            return Ok(None);
        }
        let journal = self.journal(key, Some(record), record.domain_uuid)?;
        let chain = journal.chains().pop();
        let stored = journal.files.iter().filter(|(span, _)| Some(span.chain) == chain).map(|(span, _)| span.at);
        Ok(stored.max().filter(|end| *end > record.file.taken_at))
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

impl Advance {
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
        let mut writer = Writer::new(&mut output.writer);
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
