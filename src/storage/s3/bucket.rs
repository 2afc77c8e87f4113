//! The few S3 requests that a restore makes, as blocking calls. It only ever reads.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, aws::AmazonS3, path::Path};
use tokio::{
    runtime::{self, Runtime},
    time::timeout,
};

use super::{
    connection,
    download::Download,
    errors::{Context, STALL_LIMIT},
};
use crate::{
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
