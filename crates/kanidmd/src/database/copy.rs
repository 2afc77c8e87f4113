//! Checks a copy of a server's database files, such as a backup of its volume gives back.
//!
//! SQLite passes over a WAL that is cut, damaged or of another moment without a word, so that is looked for here.

use std::{fs::File, io::Read, os::unix::fs::FileExt};

use directory::{
    Summary, Tables, Time,
    backup::{CarriedIdentity, Form, Inspection, Problem},
};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use uuid::Uuid;

use super::{DbFile, WAL_HEADER};
use crate::files;

const FRAME_HEADER: u64 = 24;

/// `copy` is ours to change: its WAL is folded into it. The caller fills in the hash.
pub fn settle(copy: &DbFile, form: Form) -> Result<Inspection, Problem> {
    let page_bytes = page_bytes(copy)?;
    let commits = committed_frames(copy, page_bytes)?;
    let alone = moment_without_wal(copy);

    let unsound = |error: rusqlite::Error| Problem::Torn(format!("SQLite cannot read it ({error})"));
    let database = copy.open_alone().map_err(unsound)?;
    let verdict: String = database.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)).map_err(unsound)?;
    if verdict != "ok" {
        return Err(Problem::Torn("it fails SQLite's integrity check".to_owned()));
    }
    let frames: i64 = database.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| row.get(1)).map_err(unsound)?;
    if u64::try_from(frames).unwrap_or(0) < commits {
        return Err(Problem::Torn("its WAL is damaged, so the last writes would be lost".to_owned()));
    }
    if !database.table_exists(None, "id2entry").map_err(unsound)? {
        return Err(Problem::another_database());
    }
    let summary = Summary::read(&database).map_err(unsound)?;
    let (domain_uuid, last_change) = moment(&database).filter(|_| summary.entries > 0).ok_or(Problem::NoEntries)?;
    if alone.is_some_and(|(domain, changed)| domain != domain_uuid || changed > last_change) {
        return Err(Problem::Torn("its WAL is older than the database, or is another's".to_owned()));
    }
    let identity = database.identity().map_err(unsound)?;
    drop(database);
    copy.set_identity(None).map_err(Problem::Source)?;
    Ok(Inspection {
        version: summary.series.ok_or_else(|| Problem::damaged("its domain entry is missing"))?.to_string(),
        domain: summary.domain.escape_debug().take(253).collect(),
        domain_uuid,
        entries: summary.entries,
        last_change,
        identity: identity.map(|it| CarriedIdentity { certificate: it.certificate().clone(), key_handle: it.into() }),
        plain_bytes: summary.plain_bytes,
        sha256: String::new(),
        form,
    })
}

fn page_bytes(copy: &DbFile) -> Result<u64, Problem> {
    let (file, mut size) = (File::open(copy.path())?, [0; 2]);
    let cut = || Problem::Torn("it ends in the middle of a page".to_owned());
    file.read_exact_at(&mut size, 16).map_err(|_| cut())?;
    let bytes = match u16::from_be_bytes(size) {
        1 => 65536,
        bytes => bytes.into(),
    };
    if file.metadata()?.len().is_multiple_of(bytes) { Ok(bytes) } else { Err(cut()) }
}

/// How many frames the WAL has up to its last commit, whatever their checksums.
fn committed_frames(copy: &DbFile, page_bytes: u64) -> Result<u64, Problem> {
    let Some(mut wal) = files::if_present(File::open(copy.wal()))? else { return Ok(0) };
    let (length, frame_bytes) = (wal.metadata()?.len(), FRAME_HEADER + page_bytes);
    if length == 0 {
        return Ok(0);
    }
    let mut header = [0; WAL_HEADER as usize];
    let is_wal = wal.read_exact(&mut header).is_ok() && header.starts_with(b"\x37\x7f\x06");
    if !is_wal || header[8..12] != page_bytes.to_be_bytes()[4..] {
        return Err(Problem::Torn("the file in the place of its WAL is not its WAL".to_owned()));
    }
    let (frames, rest) = ((length - WAL_HEADER) / frame_bytes, (length - WAL_HEADER) % frame_bytes);
    if rest > 0 {
        let whole = length - rest;
        let how =
            format!("its WAL is cut off in the middle of a write (cutting it to {whole} bytes would drop that write)");
        return Err(Problem::Torn(how));
    }
    let mut frame = [0; FRAME_HEADER as usize];
    for number in (1..=frames).rev() {
        wal.read_exact_at(&mut frame, WAL_HEADER + (number - 1) * frame_bytes)?;
        // Frames with other salts are left over from before the last checkpoint.
        if frame[8..16] == header[16..24] && frame[4..8] != [0; 4] {
            return Ok(number);
        }
    }
    Ok(0)
}

/// Nothing, if the file makes no sense alone, as it may not in the middle of a checkpoint.
fn moment_without_wal(copy: &DbFile) -> Option<(Uuid, Timestamp)> {
    let address = url::Url::from_file_path(std::path::absolute(copy.path()).ok()?).ok()?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    moment(&Connection::open_with_flags(format!("{address}?immutable=1"), flags).ok()?)
}

fn moment(database: &Connection) -> Option<(Uuid, Timestamp)> {
    let mut changed = None;
    database.for_each("SELECT data FROM db_op_ts", |data| changed = serde_json::from_slice::<Time>(data).ok()).ok()?;
    Some((database.domain_uuid().ok()??, changed?.0))
}
