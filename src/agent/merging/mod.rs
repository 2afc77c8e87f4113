//! The merge in a staging folder. It runs in Staging on a copy of the live database, and again at the swap.

pub mod journal_end;
mod messages;

use directory::{
    Snapshot, Tables,
    consistency::{self, Flaw},
    log::{self, Event},
    policy::{self, Choice, Merged, Notes, Repair, Revert},
    replication::{self, Author},
    report::{self, Preview},
};
use jiff::SignedDuration;
use kanidmd::{DbFile, Live, Result, files, verification};
use model::{Credentials, Failure, Reason, Selection, text::some_of};
use serde::{Deserialize, Serialize};
use tracing::info;

use self::messages::{changes_something, warnings};
pub use self::messages::{no_live_data, verifies_worse};
use super::approved::Approved;
use crate::agent::{Folder, LiveCopy, Member, Space, space};

/// What it takes to merge again.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Merging {
    #[serde(flatten)]
    policy: Policy,
    #[serde(flatten)]
    pub notes: Notes,
    /// A live database of this installation, or its journal, was there to take them from.
    #[serde(default)]
    has_todays_credentials: bool,
    /// Nothing, if there was no live data of this installation to compare with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<Approved>,
    /// With one, the secondaries will pull the result.
    #[serde(skip)]
    pub author: Option<Author>,
    /// As of the last merge, no tombstone stands in the way of that.
    #[serde(skip)]
    pub can_replicate: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Policy {
    Choice(Choice),
    Revert(Revert),
}

/// What a restore is made from.
#[derive(Default)]
pub enum Changing {
    /// Those of the folder's database.
    #[default]
    Entries,
    Revert(Revert),
    /// What a partial restore or a revert did.
    Undo(Vec<Event>),
}

/// What a merge comes to by now.
pub struct Outcome {
    /// Nothing, if the live database cannot be read.
    pub preview: Option<Preview>,
    pub warnings: Vec<String>,
    /// What it does to the live data, if it is partial.
    pub done: Option<Vec<Event>>,
}

impl Merging {
    /// The folder's database is the backup's before, and the result afterwards. Also returns warnings.
    pub fn begin(
        member: &Member,
        selection: &Selection,
        changing: Changing,
        today: Option<&LiveCopy>,
        folder: &Folder,
        space: &Space,
    ) -> Result<(Self, Vec<String>)> {
        let (staged, live) = (folder.database(), today.map(|today| today.file.snapshot()).transpose()?);
        let policy = match (live.as_ref().filter(|_| today.is_some_and(|today| today.is_intact)), changing) {
            (_, Changing::Entries) if !selection.names_entries() => {
                Policy::Choice(Choice::whole(selection.keep_credentials))
            }
            (None, _) => return Err(no_live_data()),
            (Some(_), Changing::Revert(revert)) => Policy::Revert(revert),
            (Some(live), Changing::Undo(events)) => Policy::Revert(Revert::undoing(events, selection, live)?),
            (Some(live), Changing::Entries) => choose(selection, live, &staged)?,
        };
        let mut merging = Self {
            policy,
            notes: Notes::default(),
            has_todays_credentials: false,
            approved: None,
            author: None,
            can_replicate: false,
        };
        let journal = if merging.is_partial() { None } else { journal_end::merge(folder)? };
        merging.has_todays_credentials = journal.is_some();
        if merging.is_partial() {
            // At the swap, the next result lies beside this one.
            let bytes = today.map_or(Ok(0), |today| today.file.size())?;
            space.require(space::to_copy(bytes).saturating_add(bytes))?;
        }
        if matches!(&merging.policy, Policy::Choice(choice) if choice.is_partial()) {
            staged.set_identity(None)?;
            files::rename(staged.path(), backup_in(folder).path())?;
        }
        let (merged, result) =
            merging.merge(member, today.map(|it| &it.file).zip(live.as_ref()), folder, Repair::Leftovers)?;
        if let Some(live) = live.filter(|_| merging.is_partial()) {
            changes_something(&live, &result, selection, &merging.notes)?;
        }
        close(result, &staged)?;
        Ok((merging, warnings(&merged, selection, today, journal)))
    }

    pub fn is_partial(&self) -> bool {
        !matches!(&self.policy, Policy::Choice(choice) if !choice.is_partial())
    }

    pub fn credentials(&self) -> Credentials {
        let is_kept = match &self.policy {
            Policy::Choice(choice) => choice.keeps_credentials() && self.has_todays_credentials,
            Policy::Revert(revert) => revert.keep_credentials,
        };
        if is_kept { Credentials::Kept } else { Credentials::FromBackup }
    }

    /// While the server still runs, does all of [`Self::finish`]'s reading and copying, so that only the late changes
    /// are left for the outage.
    pub fn prepare(&self, member: &Member, folder: &Folder) -> Result<()> {
        let Some(live) = Live::glance(&member.volume.live) else { return Ok(()) };
        let earlier = if self.is_partial() { backup_in(folder) } else { folder.database() };
        if earlier.exists()? {
            earlier.snapshot()?;
        }
        // One that cannot be read is for the swap to judge.
        live.execute_batch("BEGIN").ok().and_then(|()| Snapshot::read(live).ok());
        if self.is_partial() {
            member.volume.live.update(&next_in(folder))?;
            files::sync(next_in(folder).path())?;
        }
        Ok(())
    }

    /// With the live database locked. `last_writes` are the secondaries' versions of entries that it may lack changes to.
    pub fn finish(&mut self, member: &Member, last_writes: &[Vec<u8>], folder: &Folder) -> Result<Outcome> {
        let live = &member.volume.live;
        if live.open_if_filled()?.and_then(|live| live.domain_if_readable()).is_none() {
            return self.again(member, None, folder);
        }
        if last_writes.is_empty() {
            return self.again(member, Some(live), folder);
        }
        let today = member.today();
        live.copy_to(&today)?;
        let changed = policy::catch_up(today.open()?, last_writes.iter().map(Vec::as_slice))?;
        info!(changed, "added the secondaries' last writes");
        self.again(member, Some(&today), folder)
    }

    /// Brings the folder's database up to date with `today`, within what was approved.
    pub fn again(&mut self, member: &Member, today: Option<&DbFile>, folder: &Folder) -> Result<Outcome> {
        let mut live = today.map(DbFile::snapshot).transpose()?;
        live.iter_mut().for_each(|live| live.author = self.author);
        let (_, mut result) = self.merge(member, today.zip(live.as_ref()), folder, Repair::Damage)?;
        // A database that has been made afresh since has revoked nothing.
        let is_same = |live: &Snapshot| live.database.domain_uuid() == result.database.domain_uuid();
        let notes = self.notes.lines();
        let (preview, left_out) = match (&live, &self.approved) {
            (Some(live), Some(approved)) if is_same(live) => {
                approved.enforce(live, &mut result, &notes).map(|(preview, it)| (Some(preview), it))?
            }
            (Some(live), _) => (report::compare_in_full(live, &result, notes, |_| Ok(()), |_| {}).ok(), None),
            (None, _) => (None, None),
        };
        if left_out.is_some() {
            self.settle(member, &mut result, None, Repair::Damage)?;
        }
        let done = live.filter(|_| self.is_partial()).map(|live| log::between(&live, &result)).transpose()?;
        close(result, &folder.database())?;
        Ok(Outcome { preview, warnings: left_out.into_iter().collect(), done })
    }

    /// A partial result starts afresh from `today`. A whole one takes today's entries over those that it took last time.
    fn merge(
        &mut self,
        member: &Member,
        today: Option<(&DbFile, &Snapshot)>,
        folder: &Folder,
        scope: Repair,
    ) -> Result<(Merged, Snapshot)> {
        let (staged, live, is_partial) = (folder.database(), today.map(|(_, live)| live), self.is_partial());
        let (merged, written, mut result) = match (today, &self.policy) {
            (Some((file, live)), policy) if is_partial => {
                self.notes = Notes::default();
                let merged = match policy {
                    Policy::Choice(it) => {
                        policy::restore(Some(live), &backup_in(folder).snapshot()?, it, &mut self.notes)?
                    }
                    Policy::Revert(revert) => revert.changes(live, &mut self.notes)?,
                };
                self.check_tombstones(&merged, live)?;
                // The folder must never lack its database: that would say that the swap has happened.
                let next = next_in(folder);
                file.update(&next)?;
                let written = directory::apply(live, &merged.changes, &next.open()?)?;
                next.consolidate().and_then(|()| staged.remove_side_files())?;
                files::rename(next.path(), staged.path())?;
                (merged, written, staged.snapshot()?)
            }
            (_, Policy::Choice(choice)) if !choice.names_entries() && !choice.keeps_credentials() => {
                (Merged::default(), 0, staged.snapshot()?)
            }
            (_, Policy::Choice(choice)) if today.is_some() || !choice.names_entries() => {
                let mut backup = staged.snapshot()?;
                let merged = policy::restore(live, &backup, choice, &mut self.notes)?;
                let written = directory::apply(&backup, &merged.changes, &backup.database)?;
                if written > 0 {
                    backup.refresh()?;
                }
                (merged, written, backup)
            }
            _ => return Err(no_live_data()),
        };
        info!(written, "merged");
        result.author = self.author;
        self.has_todays_credentials |= merged.keeps_credentials;
        // A database that is as it was has been checked.
        if scope == Repair::Leftovers || written > 0 || self.is_partial() {
            self.settle(member, &mut result, live.filter(|_| self.is_partial()), scope)?;
        }
        Ok((merged, result))
    }

    fn check_tombstones(&mut self, merged: &Merged, live: &Snapshot) -> Result<()> {
        // Staging leaves time for the rest of the restore.
        let margin = SignedDuration::from_mins(if self.author.is_some() { 10 } else { 120 });
        self.can_replicate = replication::can_replicate(&merged.changes, live, margin)?;
        if self.can_replicate || self.author.is_none() { Ok(()) } else { Err(messages::purged_since()) }
    }

    /// For a database whose damage the user has accepted.
    pub fn mend(&mut self, member: &Member, staged: &DbFile) -> Result<()> {
        let mut result = staged.snapshot()?;
        self.settle(member, &mut result, None, Repair::Damage)?;
        close(result, staged)
    }

    /// Mends or refuses the flaws of `result`. It may have only those of `made_from`.
    fn settle(
        &mut self,
        member: &Member,
        result: &mut Snapshot,
        made_from: Option<&Snapshot>,
        scope: Repair,
    ) -> Result<()> {
        let flaws = consistency::check(result)?;
        if let Some(live) = made_from.filter(|_| flaws.iter().any(Flaw::is_damage)) {
            let known = consistency::check(live)?;
            let is_new = |flaw: &&Flaw| flaw.is_damage() && !known.iter().any(|known| known.is_like(flaw));
            if flaws.iter().any(|flaw| is_new(&flaw)) {
                return Err(verifies_worse(&format!("In it, {}.", some_of(flaws.iter().filter(is_new), 3))));
            }
        }
        let fatal: Vec<_> = flaws.iter().filter(|flaw| flaw.fails_a_refresh() && !flaw.can_be_mended()).collect();
        if !fatal.is_empty() && !member.config.peers.is_empty() {
            let message = format!(
                "No secondary would accept the restored data: {}. Choose another backup. Or restore this one on a server that has no peers, correct that there, and take a new backup.",
                some_of(fatal, 3)
            );
            return Err(Failure::new(Reason::FailedVerify, message));
        }
        if verification::mend(result, &flaws, scope, &mut self.notes)? {
            result.refresh()?;
        }
        Ok(())
    }
}

fn choose(selection: &Selection, live: &Snapshot, staged: &DbFile) -> Result<Policy> {
    let backup = staged.snapshot()?;
    let choice = Choice::resolve(selection, live, &backup)?;
    if !selection.attributes.is_empty() {
        return Revert::of_attributes(&choice, selection, live, &backup).map(Policy::Revert);
    }
    choice.lend_recycled(live, &backup)?;
    close(backup, staged).map(|()| Policy::Choice(choice))
}

/// Leaves the database as one file.
fn close(snapshot: Snapshot, file: &DbFile) -> Result<()> {
    drop(snapshot);
    file.consolidate()
}

fn next_in(folder: &Folder) -> DbFile {
    DbFile::new(folder.path().join("merged.db"))
}

fn backup_in(folder: &Folder) -> DbFile {
    DbFile::new(folder.path().join("backup.db"))
}
