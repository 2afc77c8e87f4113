//! Finds the segments that follow a backup, and checks that none is missing.

use std::{collections::VecDeque, io::Read, sync::Arc};

use directory::backup::Problem;
use jiff::Timestamp;
use model::{Failure, Reason};
use uuid::Uuid;

use super::{
    Header, Owner, Position, Segment,
    file::{self, Span},
};
use crate::{
    Source,
    names::beside,
    record::Record,
    repository::Object,
    retrying::{self, REQUESTS_AT_ONCE},
};

#[derive(Clone)]
pub struct Journal<'a> {
    pub(super) source: &'a Source<'a>,
    folder: String,
    pub(super) files: Arc<[(Span, Object)]>,
    /// How far it had come when the backup was taken.
    pub link: Option<Position>,
    /// How far it has come on the target's own volume.
    pub(super) own: Option<&'a Position>,
}

impl Source<'_> {
    /// The journal that lies beside the backup `key`. It may be empty.
    pub(crate) fn journal(&self, key: &str, record: Option<&Record>, domain: Uuid) -> Result<Journal<'_>, Failure> {
        let own = Owner { namespace: self.own.namespace.clone(), target: self.own.name.clone(), domain_uuid: domain };
        let owner = record.map_or(own.clone(), |record| record.journal_owner(&own));
        let (folder, link) = (beside(key, &owner.folder()), record.and_then(|record| record.journal.clone()));
        let files = match file::list(&self.repository, &folder).map_err(Failure::from) {
            // The right to read one object is enough for a backup that knows of no journal.
            Err(failure) if failure.reason == Reason::AccessDenied && link.is_none() && self.at.is_none() => Vec::new(),
            listed => listed?,
        };
        let own = self.own.journal.as_ref().filter(|position| position.owner == owner);
        Ok(Journal { source: self, folder, files: files.into(), link, own })
    }
}

impl<'a> Journal<'a> {
    /// The same, as another backup in its folder links to it. Nothing, if that is of another journal.
    pub fn linked(&self, link: Option<&Position>) -> Option<Self> {
        let is_ours = link.is_none_or(|link| self.folder.ends_with(&link.owner.folder()));
        is_ours.then(|| Self { link: link.cloned(), ..self.clone() })
    }

    /// The chains that the directory has gone through, in order. One that began while another went on is a copy's.
    pub fn chains(&self) -> Vec<Timestamp> {
        let mut route = Vec::from_iter(self.link.as_ref().map(|link| link.chain));
        let mut end = route.last().map(|chain| self.last_sign_of(*chain));
        for (Span { chain, .. }, _) in &*self.files {
            if Some(*chain) > end {
                route.push(*chain);
                end = Some(self.last_sign_of(*chain));
            }
        }
        route
    }

    pub fn last_sign_of(&self, chain: Timestamp) -> Timestamp {
        let positions = self.link.iter().chain(self.own).filter(|it| it.chain == chain).map(|it| it.checked_at);
        let files = self.files.iter().filter(|(span, _)| span.chain == chain).map(|(span, _)| span.at);
        positions.chain(files).fold(chain, Timestamp::max)
    }

    /// From the backup on, if that links to this chain, and else from its beginning. It ends after an error.
    pub fn segments(&self, chain: Timestamp) -> Segments<'a> {
        let link = self.link.as_ref().filter(|link| link.chain == chain);
        let (next, previous) = link.map_or((0, None), |link| (link.number + 1, Some(link.digest.clone())));
        let files = self.files.iter().filter(|(span, _)| span.chain == chain && span.last >= next).cloned().collect();
        Segments { journal: self.clone(), chain, files, read: VecDeque::new(), next, previous, may_list_again: true }
    }

    fn download(&self, file: &Object) -> Result<Vec<Segment>, Failure> {
        let Source { repository, keys, .. } = self.source;
        let stored = repository.read(&file.key)?.body;
        let read = || -> Result<Vec<_>, Problem> {
            let mut bytes = Vec::new();
            keys.open(stored, &file.name)?.read_to_end(&mut bytes)?;
            let mut rest = &bytes[..];
            std::iter::from_fn(|| (!rest.is_empty()).then(|| Segment::take(&mut rest))).collect()
        };
        read().map_err(|problem| match problem {
            Problem::Source(failure) => failure,
            _ => broken(format!("The journal's file {:?} is damaged, or a later release has written it.", file.name)),
        })
    }
}

pub struct Segments<'a> {
    journal: Journal<'a>,
    chain: Timestamp,
    /// Those that have yet to be read. A pack and its parts overlap until the parts are deleted.
    files: VecDeque<(Span, Object)>,
    read: VecDeque<Result<Segment, Failure>>,
    next: u64,
    previous: Option<String>,
    may_list_again: bool,
}

impl Segments<'_> {
    fn read_ahead(&mut self) {
        let (mut batch, mut wanted) = (Vec::new(), self.next);
        while batch.len() < REQUESTS_AT_ONCE && !self.files.is_empty() {
            let begun = self.files.iter().take_while(|(span, _)| span.first <= wanted).count().max(1);
            let Some((span, file)) = self.files.drain(..begun).max_by_key(|(span, _)| span.last) else { break };
            batch.extend((span.last >= wanted).then_some(file));
            wanted = wanted.max(span.last + 1);
        }
        for file in retrying::for_each(&batch, |file| Ok(self.journal.download(file))).into_iter().flatten() {
            match file {
                Ok(segments) => self.read.extend(segments.into_iter().map(Ok)),
                Err(failure) => self.read.push_back(Err(failure)),
            }
        }
    }

    fn advance(&mut self) -> Result<Option<Segment>, Failure> {
        loop {
            if self.read.is_empty() {
                self.read_ahead();
            }
            let follows = |it: &Header| {
                (it.chain, it.number) == (self.chain, self.next) && (self.next == 0 || it.previous == self.previous)
            };
            let problem = match self.read.pop_front() {
                None if self.files.is_empty() => return Ok(None),
                None => continue,
                Some(Ok(segment)) if segment.header.number < self.next => continue,
                Some(Ok(segment)) if follows(&segment.header) => {
                    (self.next, self.previous) = (self.next + 1, Some(segment.digest.clone()));
                    self.may_list_again = true;
                    return Ok(Some(segment));
                }
                Some(Err(failure)) if failure.reason != Reason::BackupNotFound => return Err(failure),
                Some(_) => {
                    broken(format!("Segment {} of the journal in {:?} is missing.", self.next, self.journal.folder))
                }
            };
            // The sidecar may have packed it since it was listed.
            if !std::mem::take(&mut self.may_list_again) {
                return Err(problem);
            }
            let listed = file::list(&self.journal.source.repository, &self.journal.folder)?.into_iter();
            self.files = listed.filter(|(span, _)| span.chain == self.chain && span.last >= self.next).collect();
            self.read.clear();
            if self.files.is_empty() {
                return Err(problem);
            }
        }
    }
}

impl Iterator for Segments<'_> {
    type Item = Result<Segment, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().inspect_err(|_| (self.files, self.read) = Default::default()).transpose()
    }
}

pub(super) fn broken(message: String) -> Failure {
    Failure::new(Reason::JournalBroken, message)
}
