//! The few S3 requests that a restore makes, as blocking calls. It only ever reads.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use jiff::Timestamp;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, aws::AmazonS3, path::Path};
use tokio::runtime::{self, Runtime};

use super::{connection, errors::Context};
use crate::{
    kanidm::backup::Problem,
    model::{Failure, Reason, S3Source},
    storage::{Places, candidate::Candidate},
};

/// Holds any real manifest, and the first fields of a backup.
const START_BYTES: u64 = 64 << 10;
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
    pub fn connect(source: &S3Source, places: &Places) -> Result<Self, Failure> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|error| Failure::new(Reason::JobFailed, format!("Cannot start I/O: {error}.")))?;
        let (store, context) = connection::open(source, places)?;
        Ok(Self { store, context, runtime })
    }

    pub fn head(&self, key: &str) -> Result<Object, Failure> {
        let meta = self.runtime.block_on(self.store.head(&path(key)?));
        meta.map(Object::from).map_err(|error| self.context.failure("read", key, &error))
    }

    /// The first objects under the folder `prefix`, over as many pages as it takes.
    pub fn list(&self, prefix: &str, most: usize) -> Result<Vec<Object>, Failure> {
        let folder = path(prefix)?;
        let objects = async { self.store.list(Some(&folder)).take(most).map_ok(Object::from).try_collect().await };
        self.runtime.block_on(objects).map_err(|error| self.context.failure("list", prefix, &error))
    }

    /// The object's size, and its bytes as they arrive.
    pub fn get(&self, key: &str) -> Result<(u64, Body<'_>), Failure> {
        let answer = self.runtime.block_on(self.store.get(&path(key)?));
        let answer = answer.map_err(|error| self.context.failure("read", key, &error))?;
        let bytes = answer.meta.size;
        Ok((bytes, Body { bucket: self, key: key.to_owned(), chunks: answer.into_stream(), chunk: Ok(Bytes::new()) }))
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

    async fn read_start(&self, candidate: &Candidate) -> Result<Vec<u8>, Failure> {
        if candidate.bytes == 0 {
            return Ok(Vec::new());
        }
        let start = self.store.get_range(&path(&candidate.name)?, 0..candidate.bytes.min(START_BYTES)).await;
        start.map(Vec::from).map_err(|error| self.context.failure("read", &candidate.name, &error))
    }
}

/// A download. `object_store` resumes it if the connection drops.
pub struct Body<'a> {
    bucket: &'a Bucket,
    key: String,
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    /// A failure stays, so that no later read takes it for the end of the file.
    chunk: Result<Bytes, Failure>,
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.as_ref().is_ok_and(Bytes::is_empty) {
            let Some(next) = self.bucket.runtime.block_on(self.chunks.next()) else {
                self.chunks = stream::empty().boxed();
                return Ok(0);
            };
            self.chunk = next.map_err(|error| self.bucket.context.failure("download", &self.key, &error));
        }
        self.chunk.as_mut().map_err(|failure| Problem::Source(failure.clone()))?.reader().read(buffer)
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
