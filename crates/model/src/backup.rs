//! What is said about a backup.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{EntryKind, Line, is_default};

/// Entries by kind, without those that are built in or deleted.
pub type Counts = BTreeMap<EntryKind, u32>;

/// The backup that was chosen.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackupInfo {
    /// What to give as `fileName`, `path` or `restoreName` to choose it again.
    pub name: String,
    /// The SHA-256 of the file as it is stored. In a Kaniop repository, that of its manifest.
    pub sha256: Option<String>,
    /// When it was taken.
    #[schemars(with = "Option<String>")]
    pub taken_at: Option<Timestamp>,
    /// The Kanidm series that wrote it, such as 1.10.
    pub version: Option<String>,
    /// The Kanidm domain that it belongs to.
    pub domain: String,
    /// How many entries it holds, built-in ones included.
    pub entries: u32,
    pub journal: Option<JournalUse>,
}

/// The journal has brought the backup forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JournalUse {
    /// The moment that is restored. Give it as source.at to restore the same again.
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// How many segments were replayed.
    pub segments: u32,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AvailableBackup {
    /// What to give as `fileName` or `path` to choose it.
    #[serde_with(skip_apply)]
    pub name: String,
    /// When it was taken.
    #[schemars(with = "String")]
    #[serde_with(skip_apply)]
    pub taken_at: Timestamp,
    /// Its size as stored.
    #[schemars(with = "i64")]
    #[serde_with(skip_apply)]
    pub bytes: u64,
    /// The line of backups that it belongs to, if that can be told.
    pub line: Option<Line>,
    /// It is of the target's own line.
    pub own_line: bool,
    /// Tells installations apart. A clone keeps it.
    #[schemars(with = "Option<String>")]
    pub domain_uuid: Option<Uuid>,
    /// How many entries it holds, without built-in and deleted ones. Known of ours, and of each line's newest.
    pub live_entries: Option<u32>,
    /// It is never taken as the newest, as a safety backup is not.
    pub only_by_name: bool,
    /// In a listing: where the live database is lost, a restore of it goes on to this time, with the journal beside it.
    #[schemars(with = "Option<String>")]
    pub journal_until: Option<Timestamp>,
}

/// The file that was stored.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
    /// The line of backups that it belongs to.
    pub line: Option<Line>,
    /// How many entries of each kind it holds, without built-in and deleted ones.
    #[schemars(with = "Option<BTreeMap<String, u32>>")]
    pub live: Option<Counts>,
}

impl BackupFile {
    pub fn live_entries(&self) -> Option<u32> {
        self.live.as_ref().map(total)
    }

    pub fn available(&self) -> AvailableBackup {
        let Self { name, taken_at, bytes, line, .. } = self.clone();
        AvailableBackup { name, taken_at, bytes, line, live_entries: self.live_entries(), ..AvailableBackup::default() }
    }
}

pub fn total(counts: &Counts) -> u32 {
    counts.values().fold(0, |sum, count| sum.saturating_add(*count))
}

/// Who has checked a restored database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verifier {
    KanidmAndOperator,
    Operator,
}
