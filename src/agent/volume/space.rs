//! Staging shares a disk with the live database, and must never fill it.

use std::{
    cell::Cell,
    path::{Path, PathBuf},
};

use bytesize::MIB;
use nix::sys::statvfs::statvfs;

use crate::{
    kanidm::host::{Result, files::PathContext},
    model::{Failure, Reason},
    protocol::Report,
};

/// Always left free for the live server, whose WAL grows to 8 MiB between checkpoints.
const RESERVE: u64 = 16 * MIB;
/// The tables and indexes of a database with no entries, and their WAL.
const OVERHEAD: u64 = 8 * MIB;

/// What restoring a backup writes: a database of about twice its plain size, and a WAL as large.
pub fn to_restore(plain_bytes: u64) -> u64 {
    plain_bytes.saturating_mul(4).saturating_add(OVERHEAD)
}

/// What a copy of a database takes, with a WAL as large in case its first boot reindexes it.
pub fn to_copy(bytes: u64) -> u64 {
    bytes.saturating_mul(2).saturating_add(OVERHEAD)
}

pub struct Space {
    folder: PathBuf,
    /// What was free before this task wrote anything.
    available: Cell<u64>,
    /// The best estimate so far of what must be free then.
    needed: Cell<u64>,
}

impl Space {
    /// Of the file system that holds `path`, or would.
    pub fn of(path: &Path) -> Result<Self> {
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(path).to_owned();
        Ok(Self { available: free(&folder)?.into(), needed: (RESERVE + OVERHEAD).into(), folder })
    }

    /// Starts counting afresh, once leftovers are gone.
    pub fn recount(&self) -> Result<()> {
        self.available.set(free(&self.folder)?);
        Ok(())
    }

    /// How much may be written now.
    pub fn budget(&self) -> Result<u64> {
        Ok(free(&self.folder)?.saturating_sub(RESERVE))
    }

    /// Refuses unless `bytes` more can be written.
    pub fn require(&self, bytes: u64) -> Result<()> {
        let free = free(&self.folder)?;
        let written = self.available.get().saturating_sub(free);
        self.needed.set(bytes.saturating_add(written + RESERVE));
        if free < bytes.saturating_add(RESERVE) { Err(exhausted()) } else { Ok(()) }
    }

    /// Refuses because a backup of `bytes` could not even be read. The need is a lower bound.
    pub fn refuse_backup(&self, bytes: u64) -> Failure {
        self.needed.set(to_restore(bytes).saturating_add(bytes).saturating_add(RESERVE));
        exhausted()
    }

    /// Refuses once less than the reserve is free, whoever is writing.
    pub fn check_reserve(&self) -> Result<()> {
        if free(&self.folder)? < RESERVE { Err(exhausted()) } else { Ok(()) }
    }

    /// The report for any failure whose reason is `InsufficientSpace`.
    pub fn out_of_space(&self) -> Report {
        let (needed, available) = (self.needed.get(), self.available.get());
        // If the estimate fitted, it was wrong.
        let needed = if needed > available { needed } else { available.saturating_add(needed / 2) };
        Report::OutOfSpace { needed, available }
    }
}

fn exhausted() -> Failure {
    Failure::new(Reason::InsufficientSpace, "The volume has too little free space. Free some, or set growVolume.")
}

fn free(folder: &Path) -> Result<u64> {
    let stats = statvfs(folder).context("measure the free space of", folder)?;
    Ok(stats.blocks_available().saturating_mul(stats.fragment_size()))
}
