//! What is said about a backup.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The backup that was chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupInfo {
    /// What to give as `fileName`, `path` or `restoreName` to choose it again.
    pub name: String,
    /// The SHA-256 of the file, after any decryption.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// When it was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub taken_at: Option<Timestamp>,
    /// The Kanidm series that wrote it, such as 1.10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The Kanidm domain that it belongs to.
    pub domain: String,
    /// How many entries it holds, built-in ones included.
    pub entries: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AvailableBackup {
    /// What to give as `fileName` or `path` to choose it.
    pub name: String,
    /// When it was taken.
    #[schemars(with = "String")]
    pub taken_at: Timestamp,
    /// Its size as stored.
    #[schemars(with = "i64")]
    pub bytes: u64,
}
