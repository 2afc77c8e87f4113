//! What the phases may save: the checkpoint, and the parts of the status that are not worked out from it.

use std::mem::swap;

use api::{
    AvailableBackup, BackupFile, BackupInfo, Blocker, Changes, Checkpoint, Credentials, Data, KanidmRestoreStatus,
    Member, Outage, PodName, Verifier,
    protocol::{Locking, Surveyed},
};
use derive_more::{Deref, DerefMut};
use model::text::line;

#[derive(Clone, Debug, Default, PartialEq, Deref, DerefMut)]
pub struct Progress {
    /// The primary first.
    pub members: Vec<Member>,
    pub data: Data,
    pub outage: Option<Outage>,
    pub backup: Option<BackupInfo>,
    pub safety_backup: Option<BackupFile>,
    pub changes: Option<Changes>,
    pub credentials: Option<Credentials>,
    pub verified_by: Option<Verifier>,
    pub deletes_previous: Vec<String>,
    pub undoable: Vec<String>,
    pub available: Vec<AvailableBackup>,
    pub diff: Option<String>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<String>,
    #[deref]
    #[deref_mut]
    checkpoint: Checkpoint,
}

impl Progress {
    pub fn of(status: &KanidmRestoreStatus) -> Self {
        let mut progress = Self::default();
        progress.swap_with(&mut status.clone());
        progress
    }

    pub fn store(mut self, status: &mut KanidmRestoreStatus) {
        self.swap_with(status);
    }

    fn swap_with(&mut self, status: &mut KanidmRestoreStatus) {
        swap(&mut self.members, &mut status.members);
        swap(&mut self.data, &mut status.data);
        swap(&mut self.outage, &mut status.outage);
        swap(&mut self.backup, &mut status.backup);
        swap(&mut self.safety_backup, &mut status.safety_backup);
        swap(&mut self.changes, &mut status.changes);
        swap(&mut self.credentials, &mut status.credentials);
        swap(&mut self.verified_by, &mut status.verified_by);
        swap(&mut self.deletes_previous, &mut status.deletes_previous);
        swap(&mut self.undoable, &mut status.undoable);
        swap(&mut self.available, &mut status.available);
        swap(&mut self.diff, &mut status.diff);
        swap(&mut self.blockers, &mut status.blockers);
        swap(&mut self.warnings, &mut status.warnings);
        swap(&mut self.checkpoint, &mut status.checkpoint);
    }

    pub fn warn(&mut self, warning: impl AsRef<str>) {
        const MOST: usize = 20;
        const BYTES: usize = 1000;
        let warning = line(warning.as_ref(), BYTES);
        if !self.warnings.contains(&warning) && self.warnings.len() < MOST {
            self.warnings.push(warning);
        }
    }

    pub fn warn_all(&mut self, warnings: impl IntoIterator<Item = String>) {
        warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    pub fn keep_in_place(&mut self, member: &PodName) {
        if !self.terms.in_place.contains(member) {
            self.terms.in_place.push(member.clone());
        }
    }

    pub fn is_surveyed(&self, member: &Member) -> bool {
        self.surveys.contains_key(&member.name)
    }

    pub fn survey_of(&self, member: &PodName) -> Option<&Surveyed> {
        self.surveys.get(member)?.as_ref()
    }

    /// The size of what the secondaries get. Zero until Staging's verdict, and in release 0.1.0, which did not note it.
    pub fn data_bytes(&self) -> u64 {
        self.supplier.as_ref().map_or(0, |primary| primary.data_bytes)
    }

    /// Members that stop first have stopped before Staging could choose.
    pub fn locking(&self) -> Locking {
        if self.exclusive && !self.can_pull { Locking::Stopped } else { self.locking }
    }
}
