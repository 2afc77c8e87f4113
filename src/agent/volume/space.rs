//! Staging shares a disk with the live database, and must never fill it.

use std::{
    cell::{Cell, RefCell},
    num::NonZeroU8,
    path::{Path, PathBuf},
};

use api::protocol::Report;
use bytesize::MIB;
use kanidmd::{PathContext, Result};
use model::{Failure, Reason};
use nix::sys::statvfs::statvfs;

use super::{Kept, Limits, Subfolder, Volume};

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

/// What a copy takes whose indexes are sound.
pub fn to_receive(bytes: u64) -> u64 {
    bytes.saturating_add(OVERHEAD)
}

pub struct Space {
    folder: PathBuf,
    /// What was free before this task wrote anything.
    available: Cell<u64>,
    /// The best estimate so far of what must be free then.
    needed: Cell<u64>,
    /// Whose kept databases may go if their space is needed, and within which limits.
    reclaimable: Option<(Volume, Option<NonZeroU8>)>,
    reclaimed: RefCell<Vec<Kept>>,
}

impl Space {
    /// Of the file system that holds `path`, or would.
    pub fn of(path: &Path) -> Result<Self> {
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(path).to_owned();
        let (available, needed) = (free(&folder)?.into(), (RESERVE + OVERHEAD).into());
        Ok(Self { folder, available, needed, reclaimable: None, reclaimed: RefCell::default() })
    }

    /// Lets [`Self::require`] delete kept databases beyond `count`.
    pub fn reclaiming(self, volume: &Volume, count: Option<NonZeroU8>) -> Self {
        Self { reclaimable: Some((volume.clone(), count)), ..self }
    }

    /// A warning for each that it has deleted.
    pub fn reclaimed(&self) -> Vec<String> {
        let deleted = |kept: Kept| {
            let name = kept.record.restore.name;
            format!("The database that restore {name} replaced has been deleted, since the volume had no other room.")
        };
        self.reclaimed.take().into_iter().map(deleted).collect()
    }

    /// How many more bytes would have to be free for `bytes` to be written.
    pub fn lacks(&self, bytes: u64) -> Result<u64> {
        Ok(bytes.saturating_add(RESERVE).saturating_sub(free(&self.folder)?))
    }

    /// The same for another task like this one.
    pub fn lacks_for_next(&self) -> Result<u64> {
        self.lacks(self.needed.get().saturating_sub(RESERVE))
    }

    /// Nothing goes unless that is enough.
    fn reclaim(&self, missing: u64) -> Result<()> {
        let Some((volume, count)) = self.reclaimable.as_ref().filter(|_| missing > 0) else { return Ok(()) };
        let surplus = volume.surplus(Subfolder::Previous, &Limits { count: *count, missing, ..Limits::default() })?;
        let bytes = surplus.iter().map(Kept::bytes).sum();
        if missing <= bytes {
            surplus.iter().try_for_each(|kept| volume.remove(Subfolder::Previous, kept))?;
            self.available.update(|available| available.saturating_add(bytes));
            self.reclaimed.borrow_mut().extend(surplus);
        }
        Ok(())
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
        self.reclaim(self.lacks(bytes)?)?;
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
