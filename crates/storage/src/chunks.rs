//! A reader of what arrives in chunks.

use std::io::{self, Read};

use bytes::{Buf, Bytes};
use directory::backup::Problem;

/// It ends when `next` gives nothing.
pub fn reader(next: impl FnMut() -> Result<Option<Bytes>, Problem>) -> impl Read {
    Chunks { next, unread: Ok(None) }
}

struct Chunks<F> {
    next: F,
    /// A failure stays.
    unread: Result<Option<Bytes>, Problem>,
}

impl<F: FnMut() -> Result<Option<Bytes>, Problem>> Read for Chunks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.unread.as_mut().map_err(|problem| problem.clone())? {
                Some(chunk) if !chunk.is_empty() => return chunk.reader().read(buffer),
                // It is freed before the next is made.
                spent => *spent = None,
            }
            self.unread = (self.next)();
            if self.unread == Ok(None) {
                return Ok(0);
            }
        }
    }
}
