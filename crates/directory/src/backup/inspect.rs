//! Reads a backup from end to end.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use model::Failure;
use ring::digest::{Context, SHA256};

use super::{Inspection, Problem, Result, Visit, decode, sift_json};

/// Checks the whole of a backup file, and describes it.
pub fn inspect(path: &Path) -> Result<Inspection, Failure> {
    let read = File::open(path).map_err(Problem::from).and_then(|file| normalise(&mut Hashed::new(file), io::sink()));
    read.map_err(|problem| problem.failure(&path.to_string_lossy()))
}

/// Checks a backup, and writes it to `output` as plain UTF-8 JSON with `keyhandles` emptied.
///
/// Some builds of kanidmd reject their own `keyhandles`, and the swap supplies the identity anyway.
/// After an error, what was written is of no use.
pub fn normalise(input: &mut Hashed<impl Read>, output: impl Write) -> Result<Inspection> {
    let inspection = copy_json(decode::unpack(&mut *input)?, output)?;
    Ok(Inspection { sha256: input.finish()?, ..inspection })
}

/// As [`normalise`], but the caller fills in the hash.
pub fn copy_json(file: decode::Unpacked, output: impl Write) -> Result<Inspection> {
    sift_json(file, output, &mut |entry| Ok(Some(entry.into())))
}

/// Checks a backup, and gives each entry to `visit`. The caller fills in the hash.
pub fn visit_json(file: decode::Unpacked, visit: Visit) -> Result<Inspection> {
    sift_json(file, io::sink(), &mut |entry| visit(entry.as_bytes()).map(|()| Some(entry.into())))
}

pub struct Hashed<R> {
    inner: R,
    context: Context,
}

impl<R: Read> Hashed<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, context: Context::new(&SHA256) }
    }

    /// Reads what is left, and gives the hash of the whole, in hex.
    pub fn finish(&mut self) -> io::Result<String> {
        io::copy(self, &mut io::sink())?;
        Ok(hex::encode(self.context.clone().finish()))
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.context.update(&buffer[..count]);
        Ok(count)
    }
}
