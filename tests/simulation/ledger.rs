//! What has really happened, against which the promises are checked. The operator never sees it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ::api::{Data, KanidmRestore, KanidmRestoreStatus, PodName, Uid};

use crate::{
    cluster::disk::Lineage,
    promises::{Broken, Promise},
};

#[derive(Clone, Default)]
pub struct Ledger {
    /// By restore, oldest first.
    pub deeds: BTreeMap<Uid, Deeds>,
    /// Members whose data someone other than the operator has destroyed, and no restore has replaced since.
    pub emptied: BTreeSet<PodName>,
    /// Members whose pod the meddler has deleted, and that have not been ready since.
    pub knocked_down: BTreeSet<PodName>,
    /// Restarts of the primary that may have been in vain, through a lost race or an evicted agent.
    pub spoiled_restarts: u32,
    /// The replica counts that the meddler has asked for, by group.
    pub raised_to: BTreeSet<(usize, u32)>,
    /// The target was deleted while its secondaries were stale, and took its placeholders with it.
    pub fence_lost: bool,
    /// Someone has made a Deployment start a second server while no agent could keep it out, as they can at any time.
    pub overlap_is_users: bool,
    /// A fault has struck that may change how a restore ends.
    pub is_disturbed: bool,
    /// The writes that clients have made to the attribute which a partial restore changes.
    pub contested: u64,
    /// Some member's data has been replaced, and not changed by replication.
    pub was_rebuilt: bool,
    /// The meddler has deleted a PVC.
    pub lost_a_volume: bool,
    /// The backups whose Job has stored a file.
    pub backed_up: BTreeSet<Uid>,
    /// The first promise that was broken.
    pub broken: Option<Broken>,
}

#[derive(Clone, Default)]
pub struct Deeds {
    pub last_seen: Option<Arc<KanidmRestore>>,
    pub staged: Option<Lineage>,
    /// Its stage Job could see no server's lock.
    pub missed_lock: bool,
    /// Its stage Job found the primary's data gone.
    pub found_primary_lost: bool,
    /// What it has done to the primary's disk.
    pub data: Data,
    pub restarts: u32,
    pub seeded: BTreeSet<PodName>,
    pub deleted_admin_secret: bool,
    pub handed_back: bool,
}

impl Ledger {
    pub fn of(&mut self, restore: &Uid) -> &mut Deeds {
        self.deeds.entry(restore.clone()).or_default()
    }

    pub fn breaks(&mut self, promise: Promise, how: String) {
        self.broken.get_or_insert(Broken { promise, how });
    }
}

impl Deeds {
    pub fn status(&self) -> Option<&KanidmRestoreStatus> {
        self.last_seen.as_ref()?.status.as_ref()
    }
}
