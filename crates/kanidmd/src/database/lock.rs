//! SQLite's own lock, which a running kanidmd holds for as long as it lives.

use std::{
    fs::{File, OpenOptions},
    os::{fd::AsRawFd, unix::fs::OpenOptionsExt},
    time::{Duration, Instant},
};

use model::{Failure, Reason};
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
};
use tracing::{info, warn};

use super::file::{DbFile, KANIDMD_MODE};
use crate::{PathContext, Result, files, retry};

/// Every connection to a database in WAL mode holds a read lock on these bytes.
const SHARED_FIRST: libc::off_t = 0x4000_0002;
const SHARED_SIZE: libc::off_t = 510;
/// SQLite lets no further process open a database while this byte is locked.
const PENDING: libc::off_t = 0x4000_0000;
/// kanidmd waits 5 s for a lock, then exits.
const LONGER_THAN_BUSY_TIMEOUT: Duration = Duration::from_secs(7);
/// No container starts this soon after the last one died.
const SOONER_THAN_A_RESTART: Duration = Duration::from_millis(250);
/// How long a server that should be stopped may take to die.
const DYING: Duration = Duration::from_secs(10);
/// How often to try a lock again.
const POLL: Duration = Duration::from_millis(20);

/// Keeps every server away from a database. The lock belongs to the open file and not to the process,
/// so it survives SQLite closing its own descriptor of that file.
pub struct ServerLock {
    file: File,
    granted: Instant,
    contender: Contender,
}

/// Who might open the database while it is locked.
#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Nobody,
    /// The successor of a server that has only just let go.
    Successor,
    Anybody,
}

impl ServerLock {
    /// Whether some process has the database open. Closing the probe drops this process's own
    /// SQLite locks on the file, so call it with no connection open.
    pub fn is_held(database: &DbFile) -> Result<bool> {
        let file = File::open(database.path()).context("read", database.path())?;
        let mut range = shared_bytes();
        Ok(fcntl(&file, FcntlArg::F_OFD_GETLK(&mut range)).is_ok() && i32::from(range.l_type) != libc::F_UNLCK)
    }

    /// Waits, for as long as it takes, until the server lets go. No second server can open the database from the
    /// moment of `armed`, even if its pod starts before the first has ended.
    pub fn wait(database: &DbFile, armed: impl FnOnce() -> Result<()>) -> Result<Self> {
        let file = open(database)?;
        let contender =
            if try_lock(&file).context("lock", database.path())? { Contender::Anybody } else { Contender::Successor };
        let pending = libc::flock { l_start: PENDING, l_len: 1, ..shared_bytes() };
        // It is held for an instant by a process that opens the database, and for longer by another agent that waits.
        retry(POLL, SOONER_THAN_A_RESTART, || fcntl(&file, FcntlArg::F_OFD_SETLK(&pending))).ok();
        armed()?;
        while let Err(error) = fcntl(&file, FcntlArg::F_OFD_SETLKW(&shared_bytes())) {
            if error != Errno::EINTR {
                return Err(error).context("lock", database.path());
            }
        }
        Ok(Self { file, granted: Instant::now(), contender })
    }

    /// Locks the database of a member that is stopped and fenced, if its volume has locks at all.
    pub fn of_stopped(database: &DbFile) -> Result<Self> {
        let file = open(database)?;
        if !comes_true(DYING, || try_lock(&file) != Ok(false)) {
            let message = format!(
                "A process still has {} open, though its member is stopped. Stop the pod that uses that PVC.",
                database.path().display()
            );
            return Err(Failure::new(Reason::VolumeUnusable, message));
        }
        Ok(Self { file, granted: Instant::now(), contender: Contender::Nobody })
    }

    /// False if another file took the path while we waited.
    pub fn guards(&self, database: &DbFile) -> Result<bool> {
        files::is_same_file(database.path(), &self.file.metadata().context("look at", database.path())?)
    }

    /// Lets go of a file that has lost its name. A server that opened it just before is waiting for the
    /// lock, and would pair the old file with the new one's WAL, so it must give up first.
    pub fn release_replaced(self) {
        let in_time = self.contender == Contender::Successor && self.granted.elapsed() < SOONER_THAN_A_RESTART;
        if self.contender == Contender::Nobody || open_elsewhere(&self.file).map_or(in_time, |open| !open) {
            return;
        }
        info!("holding the old database until any server that opened it has given up");
        if !comes_true(LONGER_THAN_BUSY_TIMEOUT, || open_elsewhere(&self.file) == Some(false)) {
            warn!("letting go of the old database: no server waits this long for it");
        }
    }
}

fn comes_true(patience: Duration, holds: impl Fn() -> bool) -> bool {
    retry(POLL, patience, || holds().then_some(()).ok_or(())).is_ok()
}

/// A missing database is made blank, so that a server that starts meanwhile meets the lock too.
fn open(database: &DbFile) -> Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false).mode(KANIDMD_MODE);
    options.open(database.path()).context("open", database.path())
}

fn shared_bytes() -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as libc::c_short,
        l_whence: libc::SEEK_SET as libc::c_short,
        l_start: SHARED_FIRST,
        l_len: SHARED_SIZE,
        l_pid: 0,
    }
}

fn try_lock(file: &File) -> nix::Result<bool> {
    match fcntl(file, FcntlArg::F_OFD_SETLK(&shared_bytes())) {
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        result => result.map(|_| true),
    }
}

/// The kernel grants a write lease only on a file that nobody else has open. Nothing, if it will not say.
fn open_elsewhere(file: &File) -> Option<bool> {
    #[expect(unsafe_code, reason = "nix does not wrap F_SETLEASE")]
    // SAFETY: the descriptor is open, and this command takes an integer and touches no memory.
    let lease = |kind: libc::c_int| Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) });
    match lease(libc::F_WRLCK).and_then(|_| lease(libc::F_UNLCK)) {
        Ok(_) => Some(false),
        Err(Errno::EAGAIN) => Some(true),
        Err(_) => None,
    }
}
