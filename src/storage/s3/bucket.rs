//! The few S3 requests that restores and backups make, as blocking calls.

use std::io::Read;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::{MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt, aws::AmazonS3, path::Path};
use tokio::{
    runtime::{self, Runtime},
    time::timeout,
};

use super::{
    connection,
    download::Download,
    errors::{Context, Role, STALL_LIMIT},
};
use crate::{
    kanidm::host::files,
    model::{Failure, Reason, S3Source},
    storage::{Places, candidate::Candidate},
};

/// Holds any real manifest, and the first fields of a backup.
const START_BYTES: u64 = 64 << 10;
/// The least that S3 allows. One part is in memory at a time.
const PART_BYTES: usize = 5 << 20;
const REQUESTS_AT_ONCE: usize = 8;

pub struct Object {
    pub key: String,
    pub bytes: u64,
    pub modified: Timestamp,
}

pub struct Bucket {
    store: AmazonS3,
    context: Context,
    runtime: Runtime,
}

impl Bucket {
    pub fn connect(source: &S3Source, role: Role, places: &Places) -> Result<Self, Failure> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| Failure::new(Reason::JobFailed, format!("Cannot start I/O: {error}.")))?;
        let (store, context) = connection::open(source, role, places)?;
        Ok(Self { store, context, runtime })
    }

    pub fn head(&self, key: &str) -> Result<Object, Failure> {
        self.runtime.block_on(self.ask("read", key, self.store.head(&path(key)?))).map(Object::from)
    }

    /// The first objects under the folder `prefix`, over as many pages as it takes.
    pub fn list(&self, prefix: &str, most: usize) -> Result<Vec<Object>, Failure> {
        let folder = path(prefix)?;
        self.runtime.block_on(async {
            let (mut listed, mut objects) = (self.store.list(Some(&folder)).take(most), Vec::new());
            while let Some(meta) = self.ask("list", prefix, listed.try_next()).await? {
                objects.push(meta.into());
            }
            Ok(objects)
        })
    }

    /// The object's size, and its bytes as they arrive.
    pub fn get(&self, key: &str) -> Result<(u64, Download<'_>), Failure> {
        let answer = self.runtime.block_on(self.ask("read", key, self.store.get(&path(key)?)))?;
        let download = Download::new(&self.store, &self.context, &self.runtime, answer);
        Ok((download.size(), download))
    }

    pub fn start(&self, candidate: &Candidate) -> Result<Vec<u8>, Failure> {
        self.runtime.block_on(self.read_start(candidate))
    }

    /// Hands the start of each candidate to `each`.
    pub fn starts(
        &self,
        candidates: Vec<Candidate>,
        mut each: impl FnMut(Candidate, Result<Vec<u8>, Failure>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let reads = stream::iter(candidates).map(|candidate| async { (self.read_start(&candidate).await, candidate) });
        let mut reads = reads.buffer_unordered(REQUESTS_AT_ONCE);
        while let Some((start, candidate)) = self.runtime.block_on(reads.next()) {
            each(candidate, start)?;
        }
        Ok(())
    }

    /// The object appears whole or not at all.
    pub fn put(&self, key: &str, content: &mut dyn Read) -> Result<(), Failure> {
        let mut next_part = || {
            let mut part = Vec::with_capacity(PART_BYTES);
            let read = (&mut *content).take(PART_BYTES as u64).read_to_end(&mut part);
            read.map(|_| part)
                .map_err(|error| Failure::new(Reason::BackupFailed, format!("Cannot read {key:?}: {error}.")))
        };
        let (path, mut part) = (path(key)?, next_part()?);
        self.runtime.block_on(async {
            if part.len() < PART_BYTES {
                return self.ask("write", key, self.store.put(&path, part.into())).await.map(drop);
            }
            let mut upload = self.ask("write", key, self.store.put_multipart(&path)).await?;
            let sent = async {
                while !part.is_empty() {
                    self.ask("write", key, upload.put_part(part.into())).await?;
                    part = next_part()?;
                }
                self.ask("write", key, upload.complete()).await.map(drop)
            };
            let sent = sent.await;
            if sent.is_err() {
                self.abort(key, upload).await;
            }
            sent
        })
    }

    /// Beginning an upload takes the right to write, and makes no object.
    pub fn try_writing(&self, key: &str) -> Result<(), Failure> {
        let upload = self.runtime.block_on(self.ask("write", key, self.store.put_multipart(&path(key)?)))?;
        self.runtime.block_on(self.abort(key, upload));
        Ok(())
    }

    pub fn delete(&self, key: &str) -> Result<(), Failure> {
        self.runtime.block_on(self.ask("delete", key, self.store.delete(&path(key)?)))
    }

    async fn abort(&self, key: &str, mut upload: Box<dyn MultipartUpload>) {
        files::or_warn(self.ask("abort the upload of", key, upload.abort()).await);
    }

    async fn read_start(&self, candidate: &Candidate) -> Result<Vec<u8>, Failure> {
        if candidate.bytes == 0 {
            return Ok(Vec::new());
        }
        let (key, range) = (&candidate.name, 0..candidate.bytes.min(START_BYTES));
        self.ask("read", key, self.store.get_range(&path(key)?, range)).await.map(Vec::from)
    }

    async fn ask<T>(
        &self,
        verb: &str,
        key: &str,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, Failure> {
        let answer = timeout(STALL_LIMIT, request).await.map_err(|_| self.context.stall(verb, key))?;
        answer.map_err(|error| self.context.failure(verb, key, &error))
    }
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        let modified = Timestamp::from_millisecond(meta.last_modified.timestamp_millis()).unwrap_or_default();
        Self { key: meta.location.into(), bytes: meta.size, modified }
    }
}

fn path(key: &str) -> Result<Path, Failure> {
    Path::parse(key).map_err(|_| {
        let why =
            "has a control character, or a part that is empty, \".\" or \"..\". Give the key as the bucket lists it.";
        Failure::new(Reason::InvalidPath, format!("{key:?} {why}"))
    })
}
