//! One answer's bytes, as a blocking reader.

use std::{
    io::{self, Read},
    time::Duration,
};

use bytes::{Buf, Bytes};
use directory::backup::Problem;
use futures::{StreamExt, stream::BoxStream};
use object_store::GetResult;
use tokio::{
    runtime::Runtime,
    time::{Instant, timeout},
};

use super::errors::{Context, STALL_LIMIT, Verb};
use crate::{repository::Attempt, retrying::LEAST_PROGRESS};

pub struct Body<'a> {
    context: &'a Context,
    runtime: &'a Runtime,
    key: String,
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
    /// What has arrived since the wait was last renewed, and how long that took. A server that drips has stalled too.
    progress: (u64, Duration),
}

impl<'a> Body<'a> {
    pub fn new(context: &'a Context, runtime: &'a Runtime, answer: GetResult) -> Self {
        let (key, chunks) = (answer.meta.location.to_string(), answer.into_stream().fuse().boxed());
        Self { context, runtime, key, chunks, chunk: Bytes::new(), progress: Default::default() }
    }

    /// Only time spent waiting counts, however long the reader takes between chunks.
    async fn next(&mut self) -> Attempt<Option<Bytes>> {
        let (start, (bytes, waited)) = (Instant::now(), self.progress);
        let next = timeout(STALL_LIMIT.saturating_sub(waited), self.chunks.next()).await;
        let next = next.map_err(|_| self.context.stall(Verb::Download, &self.key))?.transpose();
        let chunk = next.map_err(|error| self.context.failure(Verb::Download, &self.key, &error))?;
        let bytes = bytes + chunk.as_ref().map_or(0, Bytes::len) as u64;
        self.progress = if bytes >= LEAST_PROGRESS { Default::default() } else { (bytes, waited + start.elapsed()) };
        Ok(chunk)
    }
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let next = self.runtime.block_on(self.next()).map_err(|error| Problem::Source(error.into()))?;
            let Some(chunk) = next else { return Ok(0) };
            self.chunk = chunk;
        }
        (&mut self.chunk).reader().read(buffer)
    }
}
