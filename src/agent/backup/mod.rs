//! Reads a Kanidm backup as a stream, in whatever form it was kept.

mod document;
pub mod entry;
mod foreign;
mod form;
mod frames;
mod glance;
mod hashed;
pub mod limits;
mod problem;
mod scanner;

use std::{
    fmt,
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use jiff::Timestamp;
use uuid::Uuid;

pub use self::{
    form::{Compression, Encoding, Form},
    glance::{Glance, glance},
    hashed::Hashed,
    problem::Problem,
};
use crate::{model::Failure, protocol::Certificate};

/// What a backup holds. Every byte of it has been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// The series that wrote it, such as `1.10`.
    pub version: String,
    pub domain: String,
    pub domain_uuid: Uuid,
    pub entries: u32,
    /// The server's last write before the backup.
    pub last_change: Timestamp,
    pub identity: Option<CarriedIdentity>,
    /// The size of the normalised JSON.
    pub plain_bytes: u64,
    /// Of the file as it is kept.
    pub sha256: String,
    pub form: Form,
}

/// The replication identity of the member that took the backup.
#[derive(Clone, PartialEq, Eq)]
pub struct CarriedIdentity {
    /// The JSON of its `keyhandles` row. It holds the private key.
    pub key_handle: String,
    pub certificate: Certificate,
}

impl fmt::Debug for CarriedIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CarriedIdentity({})", self.certificate.fingerprint())
    }
}

/// Checks the whole of a backup file, and describes it.
pub fn inspect(path: &Path) -> Result<Inspection, Failure> {
    let read = File::open(path).map_err(Problem::from).and_then(|file| normalise(&mut Hashed::new(file), io::sink()));
    read.map_err(|problem| problem.failure(&path.to_string_lossy()))
}

/// Checks a backup, and writes it to `output` as plain UTF-8 JSON with `keyhandles` emptied.
///
/// Some builds of kanidmd reject their own `keyhandles`, and the swap supplies the identity anyway.
/// After an error, what was written is of no use.
pub fn normalise(input: &mut Hashed<impl Read>, output: impl Write) -> Result<Inspection, Problem> {
    let (text, form) = form::open(&mut *input)?;
    let inspection = document::copy(text, form, output)?;
    Ok(Inspection { sha256: input.finish()?, ..inspection })
}
