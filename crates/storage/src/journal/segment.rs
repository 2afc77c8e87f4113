//! What one look at the database has found. It is stored as a line with its SHA-256, a line of JSON, and its patches
//! in zstd.

use std::io::{self, BufRead, BufReader, Write};

use directory::{
    backup::{Problem, Visit},
    journal::{Moment, Patch},
};
use jiff::Timestamp;
use model::{Format, digest, is_default};
use serde::{Deserialize, Serialize};

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub format: Format,
    pub chain: Timestamp,
    pub number: u64,
    /// The digest of the segment before it on this volume, be that of another chain.
    pub previous: Option<String>,
    /// The directory was as it says from this time on.
    pub at: Timestamp,
    /// Nobody looked between this time and `at`.
    pub gap_since: Option<Timestamp>,
    /// Why a chain begins. Such a segment has every entry.
    pub beginning: Option<Beginning>,
    pub moment: Moment,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "camelCase")]
pub enum Beginning {
    #[strum(to_string = "the journal began on a new volume or a new primary")]
    Started,
    #[strum(to_string = "the journal went on after a pause")]
    Resumed,
    #[strum(to_string = "the database was restored")]
    Restored,
    #[strum(to_string = "Kanidm was upgraded")]
    Upgraded,
}

pub struct Segment {
    pub header: Header,
    pub digest: String,
    body: Vec<u8>,
}

/// The patches of a segment that is being made.
pub struct Body {
    packed: zstd::Encoder<'static, Vec<u8>>,
    pub is_empty: bool,
}

impl Body {
    pub fn new() -> io::Result<Self> {
        Ok(Self { packed: zstd::Encoder::new(Vec::new(), 1)?, is_empty: true })
    }

    pub fn add(&mut self, patch: &Patch) -> io::Result<()> {
        self.is_empty = false;
        self.packed.write_all(&patch.line().map_err(io::Error::other)?)
    }

    /// The segment as it is stored, and its digest. It fills in the body's size.
    pub fn seal(self, header: Header) -> io::Result<(Vec<u8>, String)> {
        let body = self.packed.finish()?;
        let content = [&serde_json::to_vec(&Header { bytes: body.len(), ..header })?[..], b"\n", &body].concat();
        let digest = digest(&content);
        Ok(([digest.as_bytes(), b"\n", &content].concat(), digest))
    }
}

impl Segment {
    /// Takes the first from the bytes of a file.
    pub(super) fn take(bytes: &mut &[u8]) -> Result<Self, Problem> {
        let (mut stated, mut line) = (String::new(), Vec::new());
        bytes.read_line(&mut stated)?;
        bytes.read_until(b'\n', &mut line)?;
        let damaged = || Problem::damaged("a segment is altered or cut off");
        let header: Header = serde_json::from_slice(&line).map_err(|_| damaged())?;
        let body = bytes.split_off(..header.bytes).ok_or_else(damaged)?.to_vec();
        let digest = digest([&line[..], &body].concat());
        if digest == stated.trim_end() { Ok(Self { header, digest, body }) } else { Err(damaged()) }
    }

    pub fn patches(&self) -> Result<Vec<Patch>, Problem> {
        self.parse()?.collect()
    }

    /// The entries of a chain's first, which may be too large to hold.
    pub fn for_each_entry(&self, visit: Visit) -> Result<(), Problem> {
        self.parse()?.try_for_each(|patch| patch?.apply(None)?.map_or(Ok(()), |row| visit(&row)))
    }

    fn parse(&self) -> io::Result<impl Iterator<Item = Result<Patch, Problem>>> {
        let lines = BufReader::new(zstd::Decoder::with_buffer(&self.body[..])?).split(b'\n');
        Ok(lines.map(|line| Ok(Patch::parse(&line?)?)))
    }
}
