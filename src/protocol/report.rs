//! What the agent answers, through its container's termination message.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;
use uuid::Uuid;

use super::{BackupsOnVolume, Identity, SealedIdentity};
use crate::{
    kanidm::{BadPin, Fingerprint, Link, Peer, Watermark},
    model::{AvailableBackup, BackupInfo, Changes, Failure, Reason},
};

/// The kubelet cuts a termination message here.
const LIMIT: usize = 4096;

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
    },
    Surveyed {
        member: Box<Surveyed>,
        sealed: Option<SealedIdentity>,
    },
    /// When the files were exchanged, by this run or an earlier one.
    Swapped {
        at: Timestamp,
    },
    /// When the old database was put back, by this run or an earlier one. Nothing, if it had never left.
    Reverted {
        at: Option<Timestamp>,
    },
    Seeded,
    Tidied,
    Failed(Failure),
}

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
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Surveyed {
    /// The member's own replication address.
    pub origin: Option<Url>,
    pub peers: Vec<Peer>,
    /// The peers' certificates that this member trusts, and yet would not accept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bad_pins: Vec<BadPin>,
    /// Its `task_poll_interval`, if it sets one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll_seconds: Option<u32>,
    /// Nothing, if the database is absent or damaged.
    pub domain_uuid: Option<Uuid>,
    pub identity: Identity,
    /// Configuration and TLS files that live on the member's PVC.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_on_volume: Vec<PathBuf>,
    #[serde(skip_serializing_if = "BackupsOnVolume::is_empty")]
    pub backups: BackupsOnVolume,
    /// A server's lock on the database can be seen from the Job.
    pub lock_seen: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<Watermark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreplicated_since: Option<Timestamp>,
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

impl Report {
    /// The report as JSON that the kubelet will not cut. Only lists of names, warnings and wording are shortened.
    pub fn into_message(mut self) -> String {
        loop {
            let message = serde_json::to_string(&self).unwrap_or_default();
            if message.len() <= LIMIT {
                return message;
            }
            if !self.shorten() {
                let why = "The member has too many replication peers for a Job's report. Remove unused ones from its configuration.";
                self = Self::Failed(Failure::new(Reason::InvalidConfiguration, why));
            }
        }
    }

    pub fn from_message(message: &str) -> Option<Self> {
        serde_json::from_str(message).ok()
    }

    fn shorten(&mut self) -> bool {
        match self {
            Self::Failed(failure) => {
                let keep = failure.message.floor_char_boundary(failure.message.len() * 3 / 4);
                failure.message.replace_range(keep.., "…");
                true
            }
            Self::Listed { backups, .. } => backups.pop().is_some(),
            Self::Staged(staged) => {
                let samples = staged.changes.iter_mut().flat_map(Changes::samples_mut);
                let longest = samples.map(|sample| &mut sample.names).max_by_key(|names| names.len());
                longest.and_then(Vec::pop).or_else(|| staged.warnings.pop()).is_some()
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_failure_is_cut_and_keeps_its_reason() {
        let message = Report::Failed(Failure::new(Reason::BootFailed, "é\"".repeat(9000))).into_message();
        assert!(message.len() <= LIMIT);
        assert!(matches!(Report::from_message(&message), Some(Report::Failed(f)) if f.reason == Reason::BootFailed));
    }

    #[test]
    fn a_crowded_preview_loses_names_and_keeps_counts() {
        let mut changes = Changes::default();
        for sample in changes.samples_mut() {
            sample.count = 5000;
            sample.names = vec!["n".repeat(60); 10];
        }
        let staged = Staged {
            primary: Surveyed::default(),
            backup: BackupInfo::default(),
            domain_uuid: Uuid::nil(),
            backup_identity: None,
            changes: Some(changes),
            admin_changed: false,
            warnings: vec!["kept".into()],
        };
        let message = Report::Staged(Box::new(staged)).into_message();
        let Some(Report::Staged(mut read)) = Report::from_message(&message) else { panic!("unreadable: {message}") };
        assert!(message.len() <= LIMIT);
        assert_eq!(read.warnings, ["kept"]);
        assert!(
            read.changes.as_mut().unwrap().samples_mut().all(|sample| sample.count == 5000 && !sample.names.is_empty())
        );
    }
}
