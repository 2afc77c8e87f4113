//! The merge in a staging folder. It runs in Staging on a copy of the live database, and again at the swap.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::{
    member::Member,
    volume::{
        Folder,
        space::{self, Space},
    },
};
use crate::{
    kanidm::{
        database::{DbFile, Tables, consistency, copy_live},
        host::{Result, files},
        merge::{self, Choice},
        preview,
    },
    model::{Failure, Reason, Selection, text::some_of},
};

/// What it takes to merge again.
#[derive(Serialize, Deserialize)]
pub struct Merging {
    choice: Choice,
    /// The references that were left out, in words.
    pub dropped: Vec<String>,
}

/// Our copy of the live database, which is removed when dropped.
pub struct Today(pub DbFile);

impl Today {
    pub fn copy(member: &Member, folder: &Folder, space: &Space) -> Result<Self> {
        let (live, today) = (&member.volume.live, Self::place(folder)?);
        let bytes = files::size(live.path())? + files::size(&live.wal())?;
        // At the swap, this copy and the next result lie beside the last one.
        space.require(space::to_copy(bytes).saturating_add(bytes))?;
        if !live.is_blank()? {
            files::create(today.0.path())?;
            copy_live(live, &today.0)?;
        }
        if today.0.open_alone().ok().and_then(|database| database.domain_if_intact()).is_none() {
            return Err(no_live_data());
        }
        Ok(today)
    }

    fn place(folder: &Folder) -> Result<Self> {
        let file = DbFile::new(folder.path().join("today.db"));
        file.remove().map(|()| Self(file))
    }
}

impl Drop for Today {
    fn drop(&mut self) {
        files::or_warn(self.0.remove());
    }
}

impl Merging {
    /// The folder's database is the backup's before, and the result afterwards.
    pub fn begin(selection: &Selection, today: &Today, folder: &Folder) -> Result<Self> {
        let staged = folder.database();
        let choice = Choice::resolve(selection, &open(&today.0)?, &open(&staged)?)?;
        if choice.is_partial() {
            staged.set_identity(None)?;
            files::rename(staged.path(), backup_in(folder).path())?;
        }
        let mut merging = Self { choice, dropped: Vec::new() };
        merging.run(&today.0, &today.0, folder)?;
        if merging.choice.is_partial() {
            changes_something(&open(&today.0)?, &open(&staged)?)?;
        }
        Ok(merging)
    }

    pub fn is_partial(&self) -> bool {
        self.choice.is_partial()
    }

    /// With `live` locked. `last_writes` are the secondaries' versions of entries that it may lack changes to.
    pub fn finish(&mut self, live: &DbFile, last_writes: &[Vec<u8>], folder: &Folder) -> Result<()> {
        // Opening a blank file would delete its WAL.
        if live.is_blank()? {
            return Err(no_live_data());
        }
        if last_writes.is_empty() {
            return self.run(live, live, folder);
        }
        let today = Today::place(folder)?;
        live.copy_to(&today.0)?;
        let changed = merge::catch_up(&open(&today.0)?, last_writes.iter().map(Vec::as_slice))?;
        info!(changed, "added the secondaries' last writes");
        self.run(&today.0, live, folder)
    }

    /// A partial result starts afresh from `today`. A whole one takes today's entries over those that it took last time.
    pub fn run(&mut self, today: &DbFile, live: &DbFile, folder: &Folder) -> Result<()> {
        let staged = folder.database();
        let (result, merged) = if self.choice.is_partial() {
            let next = DbFile::new(folder.path().join("merged.db"));
            next.remove()?;
            today.copy_to(&next)?;
            self.dropped.clear();
            let merged = merge::merge(&open(&next)?, &open(&backup_in(folder))?, &self.choice)?;
            (next, merged)
        } else {
            (staged.clone(), merge::merge(&open(today)?, &open(&staged)?, &self.choice)?)
        };
        info!(written = merged.written, "merged");
        self.dropped.extend(merged.dropped);
        is_no_worse(&result, live)?;
        result.checkpoint()?;
        result.remove_side_files()?;
        staged.remove_side_files()?;
        files::rename(result.path(), staged.path())
    }
}

fn backup_in(folder: &Folder) -> DbFile {
    DbFile::new(folder.path().join("backup.db"))
}

fn open(database: &DbFile) -> Result<Connection> {
    database.open_alone().map_err(|error| database.failure("open", &error))
}

fn is_no_worse(merged: &DbFile, live: &DbFile) -> Result<()> {
    let flaws_of = |file: &DbFile| consistency::check(&open(file)?).map_err(|error| file.failure("check", &error));
    let mut flaws = flaws_of(merged)?;
    if !flaws.is_empty() {
        let known = flaws_of(live)?;
        flaws.retain(|flaw| !known.iter().any(|known| known.is_like(flaw)));
    }
    if flaws.is_empty() { Ok(()) } else { Err(verifies_worse(&format!("In it, {}.", some_of(flaws, 3)))) }
}

pub fn verifies_worse(finding: &str) -> Failure {
    let way_out = "Choose another backup, or restore this one without only, except and keepCredentials.";
    Failure::new(
        Reason::FailedVerify,
        format!("The merged database verifies worse than the live one. {finding} {way_out}"),
    )
}

fn changes_something(today: &Connection, merged: &Connection) -> Result<()> {
    if preview::compare(today, merged)?.changes != Default::default() {
        return Ok(());
    }
    let message = "This selection changes nothing: what it chooses is as the backup has it, or is kept by except or \
                   keepCredentials. A membership belongs to its group, and a scope map to its OAuth2 client, so name those. \
                   Or choose a backup from before the mistake.";
    Err(Failure::new(Reason::NothingToRestore, message))
}

fn no_live_data() -> Failure {
    let message = "only, except and keepCredentials build on the live database, which is missing or damaged. \
                   Restore the whole backup without them.";
    Failure::new(Reason::PrimaryUnusable, message)
}
