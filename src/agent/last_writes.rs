//! Carries a stopped secondary's last writes to the swap: whole entries, in gzip, sealed.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use rusqlite::Connection;
use uuid::Uuid;

use super::{member::Member, sealing::SealingKey};
use crate::{
    kanidm::{Watermark, database::watermark, host::Result},
    model::{Failure, PodName, Reason},
    protocol::{SealedWrites, paths},
};

/// A Secret holds 1 MiB, and these go into one as base64.
const MOST_BYTES: usize = 700 << 10;

/// Nothing, if they are too many, or of another installation.
pub fn seal(member: &Member, database: &Connection, domain: Uuid, primary: &Watermark) -> Result<Option<SealedWrites>> {
    let (mut packed, mut written) = (GzEncoder::new(Vec::new(), Compression::default()), Ok(()));
    let read = watermark::for_each_beyond(database, domain, primary, |entry, _, _| {
        if written.is_ok() && packed.get_ref().len() <= MOST_BYTES {
            written = packed.write_all(entry).and_then(|()| packed.write_all(b"\n"));
        }
    });
    read.map_err(|error| member.volume.live.failure("read the changes in", &error))?;
    let packed = written.and_then(|()| packed.finish()).ok();
    let Some(packed) = packed.filter(|it| it.len() <= MOST_BYTES && domain == primary.domain_uuid) else {
        return Ok(None);
    };
    key(member)?.seal_bytes(packed, &label(member, &member.task.member)).map(|sealed| Some(SealedWrites(sealed)))
}

/// The entries of all these secondaries, as they are stored.
pub fn open(member: &Member, secondaries: &[PodName]) -> Result<Vec<Vec<u8>>> {
    let mut entries = Vec::new();
    for secondary in secondaries {
        let sealed = fs::read_to_string(member.pod.path(&paths::last_writes(secondary.as_str()))).unwrap_or_default();
        let packed = key(member)?.open_bytes(&sealed, &label(member, secondary));
        let lines = |packed: Vec<u8>| {
            BufReader::new(GzDecoder::new(&packed[..])).split(b'\n').collect::<io::Result<Vec<_>>>().ok()
        };
        entries.extend(packed.and_then(lines).ok_or_else(|| {
            let message =
                format!("The Secret with the last writes to {secondary} is gone or has changed. Restore again.");
            Failure::new(Reason::UnreplicatedWrites, message)
        })?);
    }
    Ok(entries)
}

fn key(member: &Member) -> Result<SealingKey> {
    SealingKey::read(&member.pod.path(paths::SEALING_KEY))
}

/// It has the format's version, and keeps one restore from opening what another has left.
fn label(member: &Member, secondary: &PodName) -> String {
    format!("last-writes/1/{}/{secondary}", member.task.restore.uid)
}
