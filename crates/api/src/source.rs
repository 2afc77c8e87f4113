//! Where a restore takes its data from.

use jiff::Timestamp;
use model::{ClaimDestination, ClaimSource, Destination, LocalSource, PreviousSource, S3Source, Transfer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where the data comes from. Set exactly one field, and at if you want a moment of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// A backup on the primary's own volume.
    Local(LocalSource),
    /// A backup on another PVC in this namespace.
    PersistentVolumeClaim(ClaimSource),
    /// A backup, or a Kaniop backup repository, in an S3 bucket.
    S3(Box<S3Source>),
    /// A KanidmBackup in this namespace.
    BackupRef(BackupRef),
    /// A file on the machine that runs `kubectl kanidm-restore run --file`, which sets this.
    Upload(Transfer),
    /// Undo: the database that an earlier restore replaced.
    Previous(PreviousSource),
    /// Keep the primary's data and rebuild the secondaries from it, with no outage.
    Primary(PrimarySource),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupRef {
    /// The name of an object in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// kanidm-restore.dev or kaniop.rs. Default: Kaniop's backup of that name if there is one, else ours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_group: Option<BackupGroup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum BackupGroup {
    #[serde(rename = "kanidm-restore.dev")]
    Ours,
    #[serde(rename = "kaniop.rs")]
    Kaniop,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PrimarySource {}

impl Source {
    /// The same source, naming this one of its backups.
    pub fn naming(mut self, backup: &str) -> Self {
        let name = Some(backup.to_owned());
        match &mut self {
            Self::Local(local) => (local.file_name, local.before) = (name, None),
            Self::PersistentVolumeClaim(claim) => (claim.path, claim.before) = (name, None),
            Self::S3(s3) => (s3.path, s3.before) = (name, None),
            Self::Previous(previous) => previous.restore_name = name,
            Self::BackupRef(_) | Self::Upload(_) | Self::Primary(_) => {}
        }
        self
    }

    /// Where the files of that destination are. Nothing, if they are on someone's machine.
    pub fn at(destination: &Destination, before: Option<Timestamp>) -> Option<Self> {
        Some(match destination.clone() {
            Destination::Local(_) => Self::Local(LocalSource { file_name: None, before }),
            Destination::PersistentVolumeClaim(ClaimDestination { claim_name, path }) => {
                Self::PersistentVolumeClaim(ClaimSource { claim_name, path, before })
            }
            Destination::S3(s3) => Self::S3(S3Source { before, ..*s3 }.into()),
            Destination::Download(_) => return None,
        })
    }

    pub fn backup_ref(&self) -> Option<(&str, Option<BackupGroup>)> {
        if let Self::BackupRef(backup) = self { Some((&backup.name, backup.api_group)) } else { None }
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Local(LocalSource::default())
    }
}
