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

/// The file that was stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupFile {
    /// What to give as `fileName` or `path` to restore it.
    pub name: String,
    /// Its size as stored.
    #[schemars(with = "i64")]
    pub bytes: u64,
    /// Its SHA-256 as stored.
    pub sha256: String,
    /// The moment of the database that it holds.
    #[schemars(with = "String")]
    pub taken_at: Timestamp,
    /// The Kanidm series that wrote it, such as 1.10.
    pub version: String,
    /// The Kanidm domain that it belongs to.
    pub domain: String,
    /// How many entries it holds, built-in ones included.
    pub entries: u32,
    /// Whether it was restored, and the result passed verification.
    pub verified: bool,
}

/// Who has checked a restored database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verifier {
    KanidmAndOperator,
    Operator,
}
