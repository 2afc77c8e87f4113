//! Where a restore takes its data from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{ClaimSource, LocalSource, NameRef, PreviousSource, S3Source};

/// Where the data comes from. Set exactly one field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// A backup on the primary's own volume.
    Local(LocalSource),
    /// A backup on another PVC in this namespace.
    PersistentVolumeClaim(ClaimSource),
    /// A backup, or a Kaniop backup repository, in an S3 bucket.
    S3(Box<S3Source>),
    /// A Kaniop KanidmBackup in this namespace.
    BackupRef(NameRef),
    /// Undo: the database that an earlier restore replaced.
    Previous(PreviousSource),
    /// Keep the primary's data and rebuild the secondaries from it, with no outage.
    Primary(PrimarySource),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PrimarySource {}
