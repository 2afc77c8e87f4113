//! What the agent answers.

use std::path::PathBuf;

use directory::{
    Fingerprint,
    replication::{Attributes, Followed},
    watermark::Watermark,
};
use jiff::{SignedDuration, Timestamp};
use kanidmd::{BadPin, FailedDial, Link, Peer};
use model::{
    AvailableBackup, BackupFile, BackupInfo, Changes, Credentials, Failure, Pin, Revision, Verifier, is_default,
};
use serde::{Deserialize, Serialize};
use url::Url;
use uuid::Uuid;

use super::{Identity, SealedIdentity, SealedWrites};

/// An agent that is told to stop writes no report, and its task is run again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Staged(Box<Staged>),
    OutOfSpace {
        needed: u64,
        available: u64,
    },
    /// Newest first.
    Listed {
        backups: Vec<AvailableBackup>,
        total: u32,
        /// The live database's domain UUID, if the Job has seen a sound one.
        installation: Option<Uuid>,
    },
    Surveyed {
        member: Box<Surveyed>,
        sealed: Option<SealedIdentity>,
    },
    /// When the files were exchanged, by this run or an earlier one.
    Swapped {
        at: Timestamp,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        outcome: Option<Box<SwapOutcome>>,
    },
    /// When the old database was put back, by this run or an earlier one. Nothing, if it had never left.
    Reverted {
        at: Option<Timestamp>,
    },
    Selinux {
        own_level: bool,
    },
    /// Nothing, if the configuration names none.
    Located {
        database: Option<PathBuf>,
    },
    BackedUp(Box<BackedUp>),
    Sent {
        backup: AvailableBackup,
        warnings: Vec<String>,
    },
    Reviewed(Box<Reviewed>),
    /// Oldest first.
    Traced {
        revisions: Vec<Revision>,
        /// As in [`Staged`].
        diff: Option<String>,
        warnings: Vec<String>,
    },
    Seeded,
    Followed(Followed),
    Replayed {
        /// Nothing, if no part of the change was missing.
        at: Option<Timestamp>,
        changed: Attributes,
        warnings: Vec<String>,
    },
    /// The task is done, and has nothing to tell.
    Tidied,
    /// The destination or the supply Job is away, and may come back.
    Unreachable(Failure),
    Failed(Failure),
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Staged {
    /// The live primary. If it replicates and its identity cannot be read, one is made.
    pub primary: Surveyed,
    pub backup: BackupInfo,
    /// The staged database's `db_did`.
    pub domain_uuid: Uuid,
    pub backup_identity: Option<Fingerprint>,
    /// Nothing, if the live database cannot be read.
    pub changes: Option<Changes>,
    /// The credentials of `admin` or `idm_admin` differ from the live ones, or those cannot be read.
    pub admin_changed: bool,
    /// The size of its entries as JSON, which is about what a refresh sends.
    #[serde(default)]
    pub data_bytes: u64,
    pub credentials: Option<Credentials>,
    pub verified_by: Option<Verifier>,
    /// Every change, as gzip in base64, if that was asked for and fits.
    pub diff: Option<String>,
    /// It is the live data with some changes, as an undo of a partial restore is too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_partial: bool,
    /// No tombstone keeps those changes from reaching the secondaries by replication.
    #[serde(default, skip_serializing_if = "is_default")]
    pub can_replicate: bool,
    /// The restores whose kept databases the swap will delete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletes_previous: Vec<String>,
    pub warnings: Vec<String>,
}

/// What has really gone in. Its fields are as in [`Staged`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SwapOutcome {
    pub changes: Option<Changes>,
    pub credentials: Credentials,
    /// The restores whose databases the volume keeps now, the newest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoable: Vec<String>,
    /// What a swap that has an author has edited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: Attributes,
    pub warnings: Vec<String>,
}

/// Its fields are as in [`Staged`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reviewed {
    pub primary: Surveyed,
    pub changes: Option<Changes>,
    pub admin_changed: bool,
    pub warnings: Vec<String>,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BackedUp {
    #[serde_with(skip_apply)]
    pub file: BackupFile,
    /// Why it is not verified.
    #[serde_with(skip_apply)]
    pub flaw: Option<String>,
    pub verified_by: Option<Verifier>,
    /// How many older files retention deleted.
    #[serde_with(skip_apply)]
    pub deleted: u32,
    pub retention_error: Option<String>,
    pub pinned: Vec<Pin>,
    /// What earlier KanidmBackups of the same name stored.
    pub namesakes: Vec<AvailableBackup>,
    /// How far its data had come, if the primary replicates.
    pub watermark: Option<Watermark>,
    /// The primary's `task_poll_interval`, if it sets one.
    pub poll_seconds: Option<u32>,
    #[serde_with(skip_apply)]
    pub warnings: Vec<String>,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Surveyed {
    /// The member's own replication address.
    #[serde_with(skip_apply)]
    pub origin: Option<Url>,
    #[serde_with(skip_apply)]
    pub peers: Vec<Peer>,
    /// The peers' certificates that this member trusts, and yet would not accept.
    pub bad_pins: Vec<BadPin>,
    pub failed_dials: Vec<FailedDial>,
    /// The size of its entries as JSON, if it reports a watermark.
    pub data_bytes: Option<u64>,
    /// Its `task_poll_interval`, if it sets one.
    pub poll_seconds: Option<u32>,
    /// Nothing, if the database is absent or damaged.
    #[serde_with(skip_apply)]
    pub domain_uuid: Option<Uuid>,
    #[serde_with(skip_apply)]
    pub identity: Identity,
    /// Configuration and TLS files that live on the member's PVC.
    pub files_on_volume: Vec<PathBuf>,
    pub backups: BackupsOnVolume,
    /// A restore whose kept database on this volume is recent, or may be the only copy of some writes.
    pub keeps_for: Option<String>,
    /// Nobody pulls what it writes.
    pub is_read_only: bool,
    /// A server's lock on the database can be seen from the Job.
    #[serde_with(skip_apply)]
    pub lock_seen: bool,
    /// Nothing, if no other pod could reach it.
    pub https_port: Option<u16>,
    /// It was asked, and answered.
    pub answered: bool,
    /// The port that it listens on for its peers.
    pub replication_port: Option<u16>,
    /// Why the supply Job could not be reached.
    pub supply_error: Option<String>,
    /// When it was compared with the primary, by its own clock.
    pub compared_at: Option<Timestamp>,
    pub watermark: Option<Watermark>,
    pub unreplicated_since: Option<Timestamp>,
    /// It has more such changes than can be handed over.
    pub too_far_ahead: bool,
    /// Why a secondary would refuse its data.
    pub refresh_flaw: Option<String>,
    /// Nothing, if they cannot be handed over.
    pub last_writes: Option<SealedWrites>,
}

impl Surveyed {
    /// Whether this member lets the holder of `certificate` pull from it.
    pub fn supplies(&self, certificate: &Fingerprint) -> bool {
        self.peers.iter().any(|peer| peer.pin == *certificate && peer.link != Link::Pull)
    }

    /// Whether this member pulls from the holder of `certificate`.
    pub fn pulls_from(&self, certificate: &Fingerprint) -> bool {
        self.peers.iter().any(|peer| peer.pin == *certificate && peer.link != Link::AllowPull)
    }
}

/// Members on one schedule take their backups this close together.
const SAME_RUN: SignedDuration = SignedDuration::from_secs(2);

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupsOnVolume {
    pub newest: Option<Timestamp>,
    pub oldest: Option<Timestamp>,
    /// The newest few that someone named by hand.
    pub named: Vec<String>,
    /// A folder that may hold some could not be listed.
    pub unreadable: bool,
}

impl BackupsOnVolume {
    /// What would be missed if only the primary's backups were left, in words that follow "holds".
    pub fn beyond(&self, primary: &Self) -> Option<String> {
        if primary.unreadable && !is_default(self) {
            return Some("backups that could not be compared with the primary's".to_owned());
        }
        let newer = self.newest.filter(|own| primary.newest.is_none_or(|theirs| own.duration_since(theirs) > SAME_RUN));
        let older =
            self.oldest.filter(|own| primary.oldest.is_none_or(|theirs| theirs.duration_since(*own) > SAME_RUN));
        let named = self.named.iter().find(|name| !primary.named.contains(name));
        let newer = newer.map(|at| format!("a backup from {at:.0}, newer than any on the primary"));
        newer
            .or_else(|| older.map(|at| format!("a backup from {at:.0}, older than any on the primary")))
            .or_else(|| named.map(|name| format!("the backup {name:?}, which the primary lacks")))
            .or_else(|| self.unreadable.then(|| "a folder for backups that cannot be read".to_owned()))
    }
}
