//! Reading a member's database without changing it, whether or not its server runs.

use std::{fs::File, io::Read, path::Path, thread::sleep, time::Duration};

use directory::{KeyHandle, REPLICATION_KEY, Tables};
use model::{Failure, Reason};
use rusqlite::{
    Connection,
    backup::{Backup, StepResult},
};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{DbFile, ServerLock, WAL_HEADER};
use crate::{PathContext, Result, Scratch, files};

const COPY_ATTEMPTS: u32 = 20;
/// Both of its copies, since a commit writes one after the other.
const WAL_INDEX_HEADER: usize = 96;

/// One moment of a database. Keep it briefly: it may hold a lock that a swap would wait for.
#[derive(Default)]
pub struct Live {
    /// With its domain UUID. Nothing, if the database is absent or damaged.
    pub intact: Option<(Connection, Uuid)>,
    pub identity: Option<KeyHandle>,
    pub lock_seen: bool,
}

impl Live {
    pub fn read(file: &DbFile, scratch: &Scratch) -> Result<Self> {
        if file.is_blank()? {
            return Ok(Self::default());
        }
        let lock_seen = ServerLock::is_held(file)?;
        let mut intact = lock_seen.then(|| snapshot(file.open_beside_server())).flatten();
        let mut salvaged = None;
        // Read a copy: with no server, SQLite would recover the WAL in place, and a server whose lock we cannot see
        // would not see ours. A copy also tells a damaged database from a busy one.
        if intact.is_none() {
            let copy = scratch.database("live.db");
            // A full scratch folder is no reason to grow the member's volume.
            copy_at_rest(file, &copy).map_err(|failure| Failure::new(Reason::VolumeUnusable, failure.message))?;
            intact = snapshot(copy.open_alone());
            if intact.is_none() {
                salvaged = salvage_identity(&copy)?;
            }
        }
        let identity = intact.as_ref().and_then(|(connection, _)| connection.identity().ok()?).or(salvaged);
        Ok(Self { intact, identity, lock_seen })
    }

    /// A quick look, with no check of the rest. Nothing, unless its server runs.
    pub fn glance(file: &DbFile) -> Option<Connection> {
        ServerLock::is_held(file).ok()?.then(|| file.open_beside_server().ok())?
    }

    /// Differs after each commit, and takes no lock. Closing the file drops this process's own SQLite locks, so call it
    /// with no connection open.
    pub fn last_commit(file: &DbFile) -> Option<Vec<u8>> {
        let mut header = vec![0; WAL_INDEX_HEADER];
        File::open(file.side_file("-shm")).and_then(|mut index| index.read_exact(&mut header)).ok().map(|()| header)
    }

    pub fn into_connection(self) -> Option<Connection> {
        self.intact.map(|(connection, _)| connection)
    }

    pub fn domain_uuid(&self) -> Option<Uuid> {
        self.intact.as_ref().map(|(_, domain)| *domain)
    }
}

impl DbFile {
    /// Copies one moment of it, damaged or not. Its server's writes go on meanwhile.
    pub fn copy_live(&self, copy: &Self) -> Result<()> {
        let online = || -> rusqlite::Result<_> {
            let (from, mut to) = (self.open_beside_server()?, Connection::open(copy.path())?);
            // In one step, since SQLite starts over whenever the server writes between two.
            Backup::new(&from, &mut to)?.step(-1)
        };
        if ServerLock::is_held(self)? && online() == Ok(StepResult::Done) {
            return Ok(());
        }
        copy.remove_side_files()?;
        copy_at_rest(self, copy)
    }
}

fn snapshot(opened: rusqlite::Result<Connection>) -> Option<(Connection, Uuid)> {
    let connection = opened.ok()?;
    connection.execute_batch("BEGIN").ok()?;
    let domain = connection.domain_if_intact()?;
    Some((connection, domain))
}

/// A server may append to the WAL during the copy, but not checkpoint it or start it afresh.
fn copy_at_rest(file: &DbFile, copy: &DbFile) -> Result<()> {
    let generation = || -> Result<_> {
        let written = files::metadata(file.path())?.map(|found| (found.len(), found.modified().ok()));
        let mut header = Vec::new();
        let read = File::open(file.wal()).and_then(|wal| wal.take(WAL_HEADER).read_to_end(&mut header));
        Ok((written, read.ok().map(|_| header)))
    };
    for _ in 0..COPY_ATTEMPTS {
        let before = generation()?;
        file.copy_to(copy)?;
        if generation()? == before {
            return Ok(());
        }
        sleep(Duration::from_millis(100));
    }
    let message = format!(
        "{} changes too fast to be copied, and its server's lock cannot be seen from a Job. Try again when there are fewer writes.",
        file.path().display()
    );
    Err(Failure::new(Reason::VolumeUnusable, message))
}

const CHUNK: u64 = 1 << 20;
/// More than a row's length, so that a row cut by one chunk is whole in the next.
const OVERLAP: usize = 4096;

/// Asks SQLite, and failing that looks for the row's bytes. The certificates that peers trust show if it is right.
fn salvage_identity(file: &DbFile) -> Result<Option<KeyHandle>> {
    if let Ok(Some(identity)) = file.open_alone().and_then(|connection| connection.identity()) {
        return Ok(Some(identity));
    }
    last_in(&file.wal())?.map_or_else(|| last_in(file.path()), |newest| Ok(Some(newest)))
}

fn last_in(path: &Path) -> Result<Option<KeyHandle>> {
    let Some(file) = files::if_present(File::open(path)).context("read", path)? else { return Ok(None) };
    let (mut window, mut found) = (Vec::new(), None);
    while (&file).take(CHUNK).read_to_end(&mut window).context("read", path)? > 0 {
        // A row's columns lie end to end, so the value follows the key.
        let rows = (0..window.len()).filter_map(|start| window[start..].strip_prefix(REPLICATION_KEY));
        found = rows.filter_map(leading_key_handle).next_back().or(found);
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(found)
}

fn leading_key_handle(bytes: &[u8]) -> Option<KeyHandle> {
    let value = serde_json::Deserializer::from_slice(bytes).into_iter::<&RawValue>().next()?.ok()?;
    KeyHandle::parse(value.get().as_bytes())
}
