//! Carries a stopped secondary's last writes to the swap: whole entries, in gzip, sealed.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
};

use api::protocol::{SealedWrites, paths};
use directory::{
    policy,
    watermark::{self, Watermark},
};
use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use kanidmd::{DbFile, PathContext, Result, files};
use model::{Failure, Format, PodName, Reason};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Member;

/// A Secret holds 1 MiB, and these go into one as base64.
const MOST_BYTES: usize = 700 << 10;
const KEPT: &str = "last-writes.json";

/// The last writes that an undo adds to a replaced database, since the primary never had them.
#[derive(Serialize, Deserialize)]
struct Kept {
    format: Format,
    entries: Vec<Box<RawValue>>,
}

/// Nothing, if they are too many.
pub fn pack(member: &Member, database: &Connection, primary: &Watermark) -> Result<Option<Vec<u8>>> {
    let (mut packed, mut written) = (GzEncoder::new(Vec::new(), Compression::default()), Ok(()));
    let read = watermark::for_each_beyond(database, primary.domain_uuid, primary, |entry, _| {
        if written.is_ok() && packed.get_ref().len() <= MOST_BYTES {
            written = packed.write_all(entry).and_then(|()| packed.write_all(b"\n"));
        }
    });
    read.map_err(|error| member.volume.live.failure("read the changes in", error))?;
    Ok(written.and_then(|()| packed.finish()).ok().filter(|packed| packed.len() <= MOST_BYTES))
}

pub fn seal(member: &Member, packed: Vec<u8>) -> Result<SealedWrites> {
    member.sealing_key()?.seal_bytes(packed, &label(member, &member.task.member)).map(SealedWrites)
}

/// The entries of all these secondaries, as they are stored.
pub fn open(member: &Member, secondaries: &[PodName]) -> Result<Vec<Vec<u8>>> {
    let mut entries = Vec::new();
    for secondary in secondaries {
        let sealed = fs::read_to_string(member.pod.path(&paths::last_writes(secondary.as_str()))).unwrap_or_default();
        let packed = member.sealing_key()?.open_bytes(&sealed, &label(member, secondary));
        let lines = |it: Vec<u8>| BufReader::new(GzDecoder::new(&it[..])).split(b'\n').map(Result::ok).collect();
        entries.extend(packed.and_then::<Vec<_>, _>(lines).ok_or_else(|| {
            let message =
                format!("The Secret with the last writes to {secondary} is gone or has changed. Restore again.");
            Failure::new(Reason::UnreplicatedWrites, message)
        })?);
    }
    Ok(entries)
}

/// Leaves them in the folder of the database that is being replaced.
pub fn keep(entries: &[Vec<u8>], folder: &Path) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let (path, entries) = (folder.join(KEPT), entries.iter().map(|entry| serde_json::from_slice(entry)));
    let entries = entries.collect::<Result<_, _>>().context("write", &path)?;
    files::write_json(&path, &Kept { format: Format, entries })
}

/// Adds those in `folder` to a copy of its database.
pub fn bring_back(folder: &Path, copy: &DbFile) -> Result<()> {
    let Some(Kept { entries, .. }) = files::read_json(&folder.join(KEPT))? else { return Ok(()) };
    policy::catch_up(copy.open()?, entries.iter().map(|entry| entry.get().as_bytes())).map(drop)
}

/// It has the format's version, and keeps one restore from opening what another has left.
fn label(member: &Member, secondary: &PodName) -> String {
    format!("last-writes/1/{}/{secondary}", member.task.restore.uid)
}
