//! Reading a member's database without changing it, whether or not its server runs.

use std::{fs::File, io::Read, thread::sleep, time::Duration};

use directory::{KeyHandle, Series, Summary, Tables};
use model::{Failure, Reason};
use rusqlite::{
    Connection,
    backup::{Backup, StepResult},
};
use uuid::Uuid;

use super::{DbFile, ServerLock, salvage};
use crate::host::{Result, Scratch, files};

const COPY_ATTEMPTS: u32 = 20;
const WAL_HEADER: u64 = 32;

/// One moment of a database. Keep it briefly: it may hold a lock that a swap would wait for.
pub struct Live {
    /// Nothing, if the database is absent or damaged.
    intact: Option<(Connection, Uuid)>,
    pub identity: Option<KeyHandle>,
    pub lock_seen: bool,
}

impl Live {
    pub fn read(file: &DbFile, scratch: &Scratch) -> Result<Self> {
        if file.is_blank()? {
            return Ok(Self { intact: None, identity: None, lock_seen: false });
        }
        let lock_seen = ServerLock::is_held(file)?;
        let mut intact = lock_seen.then(|| snapshot(file.open_beside_server())).flatten();
        let mut salvaged = None;
        // Read a copy: with no server, SQLite would recover the WAL in place, and a server whose lock we cannot see
        // would not see ours. A copy also tells a damaged database from a busy one.
        if intact.is_none() {
            let copy = DbFile::new(scratch.join("live.db"));
            // A full scratch folder is no reason to grow the member's volume.
            copy_at_rest(file, &copy).map_err(|failure| Failure::new(Reason::VolumeUnusable, failure.message))?;
            intact = snapshot(copy.open_alone());
            if intact.is_none() {
                salvaged = salvage::identity(&copy)?;
            }
        }
        let identity = intact.as_ref().and_then(|(connection, _)| connection.identity().ok()?).or(salvaged);
        Ok(Self { intact, identity, lock_seen })
    }

    /// Its domain UUID. While its server runs, that takes no look at the rest.
    pub fn installation(file: &DbFile, scratch: &Scratch) -> Result<Option<Uuid>> {
        if !file.is_blank()? && ServerLock::is_held(file)? {
            return Ok(file.open_beside_server().and_then(|database| database.domain_uuid()).ok().flatten());
        }
        Self::read(file, scratch).map(|live| live.domain_uuid())
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.intact.as_ref().map(|(connection, _)| connection)
    }

    pub fn into_connection(self) -> Option<Connection> {
        self.intact.map(|(connection, _)| connection)
    }

    /// The version of its indexes, if it is a database of this series.
    pub fn index_version(&self, series: Series) -> Option<i64> {
        self.connection()
            .filter(|it| Summary::read(it).is_ok_and(|found| found.series == Some(series)))?
            .index_version()
    }

    pub fn domain_uuid(&self) -> Option<Uuid> {
        self.intact.as_ref().map(|(_, domain)| *domain)
    }
}

/// Copies one moment of a database, damaged or not. Its server's writes go on meanwhile.
pub fn copy_live(file: &DbFile, copy: &DbFile) -> Result<()> {
    let online = || -> rusqlite::Result<_> {
        let (from, mut to) = (file.open_beside_server()?, Connection::open(copy.path())?);
        // In one step, since SQLite starts over whenever the server writes between two.
        Backup::new(&from, &mut to)?.step(-1)
    };
    if ServerLock::is_held(file)? && online() == Ok(StepResult::Done) {
        return Ok(());
    }
    copy.remove_side_files()?;
    copy_at_rest(file, copy)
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
