//! The one place in which requests to a repository are tried again.

use std::{
    io::{self, Read},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use backon::{BlockingRetryable, ExponentialBuilder};
use directory::backup::Problem;
use kanidmd::PathContext;
use model::{Failure, Reason};
use tracing::info;

use super::repository::{Attempt, Content, Found, Object, Part, Repository, RequestError, Rewindable, answer};

const TRIES: usize = 5;
/// An upload has cost a whole backup, so it outlasts a short outage.
const TRIES_TO_WRITE: usize = 30;
/// No new try begins later than this. A connection that has stalled is replaced once.
const PATIENCE: Duration = Duration::from_secs(45);
/// A download that has brought this much since it was last cut is worth resuming.
pub const LEAST_PROGRESS: u64 = 4 << 10;
pub const REQUESTS_AT_ONCE: usize = 16;
/// Holds any real record or manifest, and the first fields of a backup.
pub const START_BYTES: u64 = 64 << 10;

pub struct Retrying<'a>(pub Box<dyn Repository + 'a>);

impl Retrying<'_> {
    pub fn find(&self, path: Option<&str>) -> Attempt<Found> {
        retry(TRIES, || self.0.find(path))
    }

    pub fn list(&self, folder: &str) -> Attempt<Vec<Object>> {
        retry(TRIES, || self.0.list(folder))
    }

    /// Nothing, if it is not there.
    pub fn open(&self, key: &str) -> Attempt<Option<Content<'_>>> {
        match self.read(key) {
            Err(RequestError::Final(failure)) if failure.reason == Reason::BackupNotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Its body comes over as many connections as it takes.
    pub fn read(&self, key: &str) -> Attempt<Content<'_>> {
        let Content { bytes, version, body } = retry(TRIES, || self.0.read(key, Part::From(0)))?;
        let (repository, key, first) = (&*self.0, key.to_owned(), version.clone());
        let download = Download { repository, key, version: first, body: Ok(body), received: 0, mark: 0, cuts: 0 };
        Ok(Content { bytes, version, body: Box::new(download) })
    }

    /// The first [`START_BYTES`], as an [`answer`].
    pub fn start_of(&self, file: &Object) -> Attempt<Result<Vec<u8>, Failure>> {
        let count = START_BYTES.min(file.bytes);
        answer(retry(TRIES, || {
            let mut start = Vec::new();
            if count > 0 {
                let read = self.0.read(&file.key, Part::First(count))?.body.take(count).read_to_end(&mut start);
                read.map_err(|error| RequestError::Transient(Problem::from(error).failure(&file.name)))?;
            }
            Ok(start)
        }))
    }

    pub fn write(&self, name: &str, content: &mut dyn Rewindable) -> Attempt<String> {
        retry(TRIES_TO_WRITE, || {
            content.rewind().context("read", name.as_ref())?;
            self.0.write(name, content)
        })
    }

    pub fn try_writing(&self) -> Attempt<()> {
        retry(TRIES, || self.0.try_writing())
    }

    pub fn remove(&self, key: &str) -> Attempt<()> {
        retry(TRIES, || self.0.remove(key))
    }
}

fn retry<T>(tries: usize, request: impl FnMut() -> Attempt<T>) -> Attempt<T> {
    let (began, pauses) = (Instant::now(), ExponentialBuilder::new().with_factor(3.).with_max_times(tries - 1));
    request
        .retry(pauses.with_min_delay(Duration::from_millis(100)).with_max_delay(Duration::from_secs(3)))
        .when(|error| matches!(error, RequestError::Transient(_)) && began.elapsed() < PATIENCE)
        .call()
}

/// Makes a small request for each item, several at once. It stops at the first error.
pub fn for_each<T: Sync, U: Send>(items: &[T], request: impl Fn(&T) -> Attempt<U> + Sync) -> Attempt<Vec<U>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let answers = indexes.map_while(|index| Some(request(items.get(index)?).map(|answer| (index, answer))));
        answers.collect::<Attempt<Vec<_>>>().inspect_err(|_| next.store(items.len(), Ordering::Relaxed))
    };
    let mut answers = Vec::new();
    thread::scope(|scope| {
        let workers: Vec<_> = (1..REQUESTS_AT_ONCE.min(items.len())).map(|_| scope.spawn(work)).collect();
        let joined = workers.into_iter().map(|worker| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
        [work()].into_iter().chain(joined).try_for_each(|some| some.map(|some| answers.extend(some)))
    })?;
    answers.sort_by_key(|(index, _)| *index);
    Ok(answers.into_iter().map(|(_, answer)| answer).collect())
}

struct Download<'a> {
    repository: &'a dyn Repository,
    key: String,
    version: String,
    /// A failure stays, so that no later read takes it for the end of the file.
    body: Result<Box<dyn Read + 'a>, Problem>,
    received: u64,
    /// What had been received when it was last cut.
    mark: u64,
    /// How often in a row it was cut without progress.
    cuts: usize,
}

impl<'a> Download<'a> {
    fn resume(&mut self, cause: io::Error) -> Result<Box<dyn Read + 'a>, Problem> {
        self.cuts = if self.received >= self.mark + LEAST_PROGRESS { 0 } else { self.cuts + 1 };
        self.mark = self.received;
        if self.cuts >= TRIES {
            return Err(cause.into());
        }
        info!(received = self.received, "resuming the download");
        let repository = self.repository;
        let content = retry(TRIES, || repository.read(&self.key, Part::From(self.received)));
        let content = content.map_err(|error| Problem::Source(error.into()))?;
        if content.version != self.version {
            let message = format!("{:?} was overwritten while it was read. Try again.", self.key);
            return Err(Problem::Source(Failure::new(Reason::ChecksumMismatch, message)));
        }
        Ok(content.body)
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.body.as_mut().map_err(|problem| problem.clone())?.read(buffer) {
                Ok(count) => {
                    self.received += count as u64;
                    return Ok(count);
                }
                Err(cause) => self.body = self.resume(cause),
            }
        }
    }
}
