//! The merge in a staging folder. It runs in Staging on a copy of the live database, and again at the swap.

use serde::{Deserialize, Serialize};
use tracing::info;

use super::{
    approved::Approved,
    live_copy::{self, LiveCopy},
    member::Member,
    volume::{
        Folder,
        space::{self, Space},
    },
};
use crate::{
    kanidm::{
        consistency::Flaw,
        database::{DbFile, Tables},
        host::{Result, files},
        merge::{self, Choice, Merged, Notes, Repair},
        preview::{self, Preview},
        verification,
    },
    model::{
        Credentials, Failure, Reason, Selection,
        text::{private, some_of},
    },
};

/// What it takes to merge again.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Merging {
    choice: Choice,
    #[serde(flatten)]
    pub notes: Notes,
    /// A live database of this installation was there to take them from.
    #[serde(default)]
    has_todays_credentials: bool,
    /// Nothing, if there was no live data of this installation to compare with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved: Option<Approved>,
}

/// What a merge comes to by now.
pub struct Outcome {
    /// Nothing, if the live database cannot be read.
    pub preview: Option<Preview>,
    pub warnings: Vec<String>,
}

impl Merging {
    /// The folder's database is the backup's before, and the result afterwards. Also returns warnings.
    pub fn begin(
        member: &Member,
        selection: &Selection,
        today: Option<&LiveCopy>,
        folder: &Folder,
        space: &Space,
    ) -> Result<(Self, Vec<String>)> {
        let staged = folder.database();
        let choice = match today.filter(|today| today.is_intact) {
            _ if !selection.names_entries() => Choice::whole(selection.keep_credentials),
            Some(today) => Choice::resolve(selection, &today.file.open()?, &staged.open()?)?,
            None => return Err(no_live_data()),
        };
        if choice.is_partial() {
            // At the swap, the next result lies beside this one.
            let bytes = today.map_or(Ok(0), |today| files::size(today.file.path()))?;
            space.require(space::to_copy(bytes).saturating_add(bytes))?;
            staged.set_identity(None)?;
            files::rename(staged.path(), backup_in(folder).path())?;
        }
        let mut merging = Self { choice, notes: Notes::default(), has_todays_credentials: false, approved: None };
        let merged = merging.merge(member, today.map(|today| &today.file), folder, Repair::Leftovers)?;
        if let Some(today) = today.filter(|_| merging.is_partial()) {
            changes_something(&today.file, &staged, selection)?;
        }
        Ok((merging, warnings(&merged, selection, today)))
    }

    pub fn is_partial(&self) -> bool {
        self.choice.is_partial()
    }

    pub fn credentials(&self) -> Credentials {
        let is_kept = self.choice.keeps_credentials() && self.has_todays_credentials;
        if is_kept { Credentials::Kept } else { Credentials::FromBackup }
    }

    /// With the live database locked. `last_writes` are the secondaries' versions of entries that it may lack changes to.
    pub fn finish(&mut self, member: &Member, last_writes: &[Vec<u8>], folder: &Folder) -> Result<Outcome> {
        let live = &member.volume.live;
        // Opening a blank file would delete its WAL.
        if live.is_blank()? || live.open_alone().ok().and_then(|live| live.domain_if_readable()).is_none() {
            return self.again(member, None, folder);
        }
        if last_writes.is_empty() {
            return self.again(member, Some(live), folder);
        }
        let today = live_copy::place(member);
        live.copy_to(&today)?;
        let changed = merge::catch_up(&today.open()?, last_writes.iter().map(Vec::as_slice))?;
        info!(changed, "added the secondaries' last writes");
        self.again(member, Some(&today), folder)
    }

    /// Brings the folder's database up to date with `today`, within what was approved.
    pub fn again(&mut self, member: &Member, today: Option<&DbFile>, folder: &Folder) -> Result<Outcome> {
        self.merge(member, today, folder, Repair::Damage)?;
        let Some(today) = today else { return Ok(Outcome { preview: None, warnings: Vec::new() }) };
        let (today, staged, notes) = (today.open()?, folder.database().open()?, self.notes.lines());
        // A database that has been made afresh since has revoked nothing.
        let Some(approved) = self.approved.as_ref().filter(|_| today.domain_uuid() == staged.domain_uuid()) else {
            let preview = preview::compare_in_full(&today, &staged, notes, |_| Ok(()), |_| {}).ok();
            return Ok(Outcome { preview, warnings: Vec::new() });
        };
        let (preview, left_out) = approved.enforce(&today, &staged, &notes)?;
        drop(staged);
        if left_out.is_some() {
            self.settle(member, &folder.database(), None, Repair::Damage)?;
        }
        Ok(Outcome { preview: Some(preview), warnings: left_out.into_iter().collect() })
    }

    /// A partial result starts afresh from `today`. A whole one takes today's entries over those that it took last time.
    fn merge(&mut self, member: &Member, today: Option<&DbFile>, folder: &Folder, scope: Repair) -> Result<Merged> {
        let (staged, choice) = (folder.database(), &self.choice);
        let (result, merged) = match today {
            None if choice.names_entries() => return Err(no_live_data()),
            Some(today) if choice.is_partial() => {
                let next = DbFile::new(folder.path().join("merged.db"));
                next.remove()?;
                today.copy_to(&next)?;
                self.notes = Notes::default();
                let merged = merge::merge(Some(&next.open()?), &backup_in(folder).open()?, choice, &mut self.notes)?;
                (next, merged)
            }
            _ if !choice.names_entries() && !choice.keeps_credentials() => (staged.clone(), Merged::default()),
            _ => {
                let today = today.map(DbFile::open).transpose()?;
                (staged.clone(), merge::merge(today.as_ref(), &staged.open()?, choice, &mut self.notes)?)
            }
        };
        info!(written = merged.written, "merged");
        self.has_todays_credentials |= merged.keeps_credentials;
        // Logins may be waiting, and a database that is as it was has been checked.
        if scope == Repair::Leftovers || merged.written > 0 || self.is_partial() {
            self.settle(member, &result, today.filter(|_| self.is_partial()), scope)?;
        }
        if self.is_partial() {
            staged.remove_side_files()?;
            files::rename(result.path(), staged.path())?;
        }
        Ok(merged)
    }

    /// Mends or refuses the flaws of `result`, and leaves it as one file. It may have only those of `made_from`.
    pub fn settle(
        &mut self,
        member: &Member,
        result: &DbFile,
        made_from: Option<&DbFile>,
        scope: Repair,
    ) -> Result<()> {
        let flaws = verification::flaws(result)?;
        if let Some(live) = made_from.filter(|_| flaws.iter().any(Flaw::is_damage)) {
            let known = verification::flaws(live)?;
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
        self.notes.dropped.extend(verification::mend(result, &flaws, scope)?);
        result.checkpoint()?;
        result.remove_side_files()
    }
}

fn backup_in(folder: &Folder) -> DbFile {
    DbFile::new(folder.path().join("backup.db"))
}

fn warnings(merged: &Merged, selection: &Selection, today: Option<&LiveCopy>) -> Vec<String> {
    let cause = match today {
        None => "is missing or damaged",
        Some(_) => "is of another installation or a later Kanidm",
    };
    let is_lost = selection.keep_credentials && !merged.keeps_credentials;
    let lost = is_lost.then(|| {
        format!(
            "The live database {cause}, so the credentials are the backup's: what was revoked or locked since works again. Every session and reset link has been ended."
        )
    });
    let is_damaged = merged.keeps_credentials && (merged.unreadable > 0 || today.is_some_and(|today| !today.is_intact));
    let damaged = is_damaged.then(|| {
        format!(
            "The live database is damaged. Today's credentials have been taken from it, but for {} entries that cannot be read.",
            merged.unreadable
        )
    });
    let resynced = merged.resynced.iter().map(|agreement| {
        format!(
            "The next sync of {} runs in full. It deletes again any restored entry that its source no longer has.",
            private(agreement)
        )
    });
    lost.into_iter().chain(damaged).chain(resynced).collect()
}

pub fn verifies_worse(finding: &str) -> Failure {
    let way_out = "Choose another backup, or restore this one whole.";
    Failure::new(
        Reason::FailedVerify,
        format!("The merged database verifies worse than the live one. {finding} {way_out}"),
    )
}

fn changes_something(today: &DbFile, merged: &DbFile, selection: &Selection) -> Result<()> {
    if !preview::compare(&today.open()?, &merged.open()?)?.changes.is_empty() {
        return Ok(());
    }
    let credentials = match selection.keep_credentials {
        true => {
            " Passwords, keys, tokens and locks stay as they are today: for the backup's, set spec.keepCredentials: false, or pass --keep-credentials=false."
        }
        false => "",
    };
    let message = format!(
        "This selection changes nothing: what it chooses is as the backup has it, or is left as it is.{credentials} \
         A membership belongs to its group, and a scope map to its OAuth2 client, so name those. \
         Or choose a backup from before the mistake."
    );
    Err(Failure::new(Reason::NothingToRestore, message))
}

fn no_live_data() -> Failure {
    let message = "only and except build on the live database, which is missing or damaged. \
                   Restore the whole backup without them.";
    Failure::new(Reason::PrimaryUnusable, message)
}
