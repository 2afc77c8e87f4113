//! One object's bytes, over as many connections as it takes.

use std::{
    io::{self, Read},
    time::Duration,
};

use bytes::{Buf, Bytes};
use futures::{StreamExt, stream::BoxStream};
use object_store::{GetOptions, GetRange, GetResult, ObjectMeta, ObjectStore, aws::AmazonS3};
use tokio::{
    runtime::Runtime,
    time::{Instant, timeout_at},
};
use tracing::info;

use super::errors::{Context, STALL_LIMIT};
use crate::{kanidm::backup::Problem, model::Failure};

/// Less than this within the limit is a stall too: a server that drips would never finish.
const LEAST_PROGRESS: u64 = 4 << 10;

/// `object_store` resumes a download a few times in all. This goes on for as long as that makes progress.
pub struct Download<'a> {
    store: &'a AmazonS3,
    context: &'a Context,
    runtime: &'a Runtime,
    object: ObjectMeta,
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    /// A failure stays, so that no later read takes it for the end of the file.
    chunk: Result<Bytes, Failure>,
    received: u64,
    /// Where the present request began.
    requested_from: u64,
    /// What had been received when the wait was last renewed, and how long it has taken since.
    progress: (u64, Duration),
}

impl<'a> Download<'a> {
    pub fn new(store: &'a AmazonS3, context: &'a Context, runtime: &'a Runtime, answer: GetResult) -> Self {
        let (object, chunks) = (answer.meta.clone(), answer.into_stream());
        let (chunk, progress) = (Ok(Bytes::new()), Default::default());
        Self { store, context, runtime, object, chunks, chunk, received: 0, requested_from: 0, progress }
    }

    pub fn size(&self) -> u64 {
        self.object.size
    }

    /// Only time spent waiting counts, however long the reader takes between chunks.
    async fn next_in_time(&mut self) -> Result<Option<Bytes>, Failure> {
        let (start, (mark, waited)) = (Instant::now(), self.progress);
        let next = timeout_at(start + STALL_LIMIT.saturating_sub(waited), self.next()).await;
        let renewed = self.received >= mark + LEAST_PROGRESS;
        self.progress = if renewed { (self.received, Default::default()) } else { (mark, waited + start.elapsed()) };
        next.map_err(|_| self.context.stall("download", self.object.location.as_ref()))?
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        while self.received < self.object.size {
            match self.chunks.next().await {
                Some(Ok(chunk)) => {
                    self.received += chunk.len() as u64;
                    return Ok(Some(chunk));
                }
                Some(Err(_)) if self.received > self.requested_from => self.resume().await?,
                Some(Err(error)) => return Err(self.failure(&error)),
                None => break,
            }
        }
        self.chunks = futures::stream::empty().boxed();
        Ok(None)
    }

    async fn resume(&mut self) -> Result<(), Failure> {
        info!(received = self.received, size = self.object.size, "resuming the download");
        let options = GetOptions { range: Some(GetRange::Offset(self.received)), ..GetOptions::default() };
        let answer = self.store.get_opts(&self.object.location, options).await.map_err(|error| self.failure(&error))?;
        let version = |meta: &ObjectMeta| (meta.size, meta.last_modified, meta.e_tag.clone());
        if version(&answer.meta) != version(&self.object) {
            return Err(self.context.overwritten(self.object.location.as_ref()));
        }
        (self.chunks, self.requested_from) = (answer.into_stream(), self.received);
        Ok(())
    }

    fn failure(&self, error: &object_store::Error) -> Failure {
        self.context.failure("download", self.object.location.as_ref(), error)
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.as_ref().is_ok_and(Bytes::is_empty) {
            let Some(next) = self.runtime.block_on(self.next_in_time()).transpose() else { return Ok(0) };
            self.chunk = next;
        }
        self.chunk.as_mut().map_err(|failure| Problem::Source(failure.clone()))?.reader().read(buffer)
    }
}
