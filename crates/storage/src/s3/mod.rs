//! An S3 bucket as a repository.

mod connection;
mod errors;

use std::{
    io::Read,
    time::{Duration, Instant},
};

use directory::backup::Problem;
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use kanidmd::{PathContext, files};
use model::{Failure, Reason, S3Source};
use object_store::{
    GetOptions, GetRange, GetResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, aws::AmazonS3,
    path::Path,
};
use tokio::{
    runtime::{self, Runtime},
    time::timeout,
};

pub(super) use self::errors::Role;
use self::errors::{Context, STALL_LIMIT, Verb};
use super::{
    Places, chunks, journal,
    kaniop::payload_folder,
    names::not_found,
    record,
    repository::{Attempt, Content, Files, Found, Object, Part, Repository, Rewindable, answer},
    retrying::LEAST_PROGRESS,
};

/// How many objects one prefix may hold.
const MOST_OBJECTS: usize = 100_000;
/// Among how many a mistyped name is looked for.
const MOST_NEARBY: usize = 2_000;
/// The least that S3 allows. One part is in memory at a time.
const PART_BYTES: usize = 5 << 20;
/// A server is silent while it is being sent to, so an upload has the time that it takes at this many bytes a second.
const SLOWEST_LINK: usize = 4 << 10;

trait Request<T>: Future<Output = object_store::Result<T>> {}
impl<T, F: Future<Output = object_store::Result<T>>> Request<T> for F {}

pub(super) struct Bucket {
    store: AmazonS3,
    context: Context,
    runtime: Runtime,
    /// Its own, with no slash at either end.
    folder: String,
}

impl Bucket {
    pub fn connect(s3: &S3Source, role: Role, places: &Places) -> Result<Self, Failure> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| Failure::new(Reason::JobFailed, format!("Cannot start I/O: {error}.")))?;
        let (store, context) = connection::open(s3, role, places)?;
        let folder = context.key_of(s3.path.as_deref().unwrap_or_default()).trim_matches('/').to_owned();
        Ok(Self { store, context, runtime, folder })
    }

    fn ask<T>(&self, verb: Verb, key: &str, request: impl Request<T>) -> Attempt<T> {
        self.ask_within(STALL_LIMIT, verb, key, request)
    }

    fn send<T>(&self, key: &str, bytes: usize, request: impl Request<T>) -> Attempt<T> {
        self.ask_within(STALL_LIMIT + Duration::from_secs((bytes / SLOWEST_LINK) as u64), Verb::Write, key, request)
    }

    fn ask_within<T>(&self, limit: Duration, verb: Verb, key: &str, request: impl Request<T>) -> Attempt<T> {
        let answer = self.runtime.block_on(async { timeout(limit, request).await });
        answer.map_err(|_| self.context.stall(verb, key))?.map_err(|error| self.context.failure(verb, key, &error))
    }

    /// The first objects under a folder, at any depth. A journal in it is stepped over, however large that is.
    fn first(&self, folder: &str, most: usize) -> Attempt<Vec<Object>> {
        let (prefix, mut objects) = (path(folder)?, Vec::new());
        let (mut listed, journal) = (self.store.list(Some(&prefix)), format!("/{}/", journal::FOLDER));
        let mut skipped = None;
        while objects.len() < most
            && let Some(meta) = self.ask(Verb::List, folder, listed.try_next())?
        {
            let key = format!("/{}", meta.location);
            if let Some(at) = key.find(&journal).filter(|at| *at >= prefix.as_ref().len()) {
                // The character after the slash. Not every server starts where it is told to.
                let past = path(&format!("{}0", &key[1..at + journal.len() - 1]))?;
                if skipped.replace(past.clone()).as_ref() != Some(&past) {
                    listed = self.store.list_with_offset(Some(&prefix), &past);
                }
                continue;
            }
            let is_nested = meta.location.parts().count() > prefix.parts().count() + 1;
            objects.push(Object { is_nested, ..object(meta) });
        }
        Ok(objects)
    }

    fn files(&self, folder: &str) -> Attempt<Files> {
        let (place, objects) = (self.context.url(folder), self.first(folder, MOST_OBJECTS + 1)?);
        if objects.len() > MOST_OBJECTS {
            let message = format!("{place} holds more than {MOST_OBJECTS} objects. Give a longer prefix as the path.");
            return Err(Failure::new(Reason::InvalidPath, message).into());
        }
        Ok(Files { place, objects, passed_over: Vec::new() })
    }

    fn missing(&self, key: &str) -> Failure {
        let parents = key.rmatch_indices('/').map(|(at, _)| &key[..at]).take(3).chain([""]);
        let mut nearby = parents.map_while(|parent| self.first(parent, MOST_NEARBY).ok());
        let objects = nearby.find(|objects| !objects.is_empty()).unwrap_or_default();
        let names = objects.into_iter().map(|object| object.key);
        let names = names.filter(|key| payload_folder(key).is_none() && !key.ends_with(record::ENDING));
        not_found(key, &self.context.url(""), names.collect())
    }

    /// Only time spent waiting counts, however long the reader takes between chunks.
    fn body(&self, answer: GetResult) -> impl Read {
        let (key, mut stream) = (answer.meta.location.to_string(), answer.into_stream().fuse());
        // What has arrived since the wait was last renewed, and how long that took. A server that drips has stalled too.
        let (mut bytes, mut waited) = (0, Duration::ZERO);
        chunks::reader(move || {
            let start = Instant::now();
            let chunk = self.ask_within(STALL_LIMIT.saturating_sub(waited), Verb::Download, &key, stream.try_next());
            let chunk = chunk.map_err(|error| Problem::Source(error.into()))?;
            bytes += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
            (bytes, waited) =
                if bytes >= LEAST_PROGRESS { Default::default() } else { (bytes, waited + start.elapsed()) };
            Ok(chunk)
        })
    }

    fn abort(&self, key: &str, mut upload: Box<dyn MultipartUpload>) {
        files::or_warn(self.ask(Verb::Abort, key, upload.abort()).map_err(Failure::from));
    }
}

impl Repository for Bucket {
    fn find(&self, wanted: Option<&str>) -> Attempt<Found> {
        let Some(wanted) = wanted.map(|it| self.context.key_of(it)) else {
            return self.files(&self.folder).map(Found::Many);
        };
        let key = wanted.trim_matches('/');
        let head = || self.ask(Verb::Read, key, self.store.head(&path(key)?)).map(object);
        // A policy that is scoped to a prefix denies the prefix's own name, so a refusal here is not final.
        let exact = match (!key.is_empty() && !wanted.ends_with('/')).then(head).map(answer).transpose()? {
            Some(Ok(object)) if object.bytes > 0 => return Ok(Found::One(object, None)),
            other => other,
        };
        let files = self.files(key)?;
        match exact {
            _ if key.is_empty() || !files.objects.is_empty() => Ok(Found::Many(files)),
            Some(Ok(empty)) => Ok(Found::One(empty, None)),
            Some(Err(failure)) if failure.reason != Reason::BackupNotFound => Err(failure.into()),
            _ => Err(self.missing(key).into()),
        }
    }

    fn list(&self, folder: &str) -> Attempt<Vec<Object>> {
        self.first(folder, usize::MAX)
    }

    fn key(&self, name: &str) -> String {
        if self.folder.is_empty() { name.to_owned() } else { format!("{}/{name}", self.folder) }
    }

    fn read(&self, key: &str, part: Part) -> Attempt<Content<'_>> {
        let (verb, range) = match part {
            Part::From(0) => (Verb::Read, None),
            Part::From(offset) => (Verb::Download, Some(GetRange::Offset(offset))),
            Part::First(count) => (Verb::Read, Some(GetRange::Bounded(0..count))),
        };
        let answer =
            self.ask(verb, key, self.store.get_opts(&path(key)?, GetOptions { range, ..Default::default() }))?;
        let ObjectMeta { size, last_modified, e_tag, .. } = &answer.meta;
        let (bytes, version) = (*size, format!("{size} {last_modified} {e_tag:?}"));
        Ok(Content { bytes, version, body: Box::new(self.body(answer)) })
    }

    fn write(&self, name: &str, content: &mut dyn Rewindable) -> Attempt<String> {
        let mut next_part = || {
            let mut part = Vec::new();
            (&mut *content).take(PART_BYTES as u64).read_to_end(&mut part).map(|_| part).context("read", name.as_ref())
        };
        let key = self.key(name);
        let (path, mut part) = (path(&key)?, next_part()?);
        if part.len() < PART_BYTES {
            return self.send(&key, part.len(), self.store.put(&path, part.into())).map(|_| key);
        }
        let mut upload = self.ask(Verb::Write, &key, self.store.put_multipart(&path))?;
        let send = || {
            while !part.is_empty() {
                self.send(&key, part.len(), upload.put_part(part.into()))?;
                part = next_part()?;
            }
            self.send(&key, PART_BYTES, upload.complete())
        };
        send().inspect_err(|_| self.abort(&key, upload)).map(|_| key)
    }

    /// Beginning an upload takes the right to write, and makes no object.
    fn try_writing(&self) -> Attempt<()> {
        let key = self.key("trial");
        self.ask(Verb::Write, &key, self.store.put_multipart(&path(&key)?)).map(|upload| self.abort(&key, upload))
    }

    fn remove(&self, key: &str) -> Attempt<()> {
        self.ask(Verb::Delete, key, self.store.delete(&path(key)?))
    }
}

fn object(meta: ObjectMeta) -> Object {
    let modified = Timestamp::from_millisecond(meta.last_modified.timestamp_millis()).unwrap_or_default();
    let key = String::from(meta.location);
    Object { name: key.clone(), key, bytes: meta.size, modified, ..Object::default() }
}

fn path(key: &str) -> Result<Path, Failure> {
    Path::parse(key).map_err(|_| {
        let why =
            "has a control character, or a part that is empty, \".\" or \"..\". Give the key as the bucket lists it.";
        Failure::new(Reason::InvalidPath, format!("{key:?} {why}"))
    })
}
