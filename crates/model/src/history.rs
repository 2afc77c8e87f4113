//! What became of one entry, from backup to backup.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A backup in which the entry is not as it was in the one before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The backup's name. Unset for the live data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// When the backup was taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub taken_at: Option<Timestamp>,
    /// Appears, Changes or Goes.
    pub event: EntryEvent,
    /// The entry's name at that time.
    pub name: String,
    /// Tells it from another entry that has had the same name.
    #[schemars(with = "String")]
    pub uuid: Uuid,
    /// The attributes that changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<String>,
    /// The last backup with the entry as it was before. Restoring it from there takes this event back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum EntryEvent {
    Appears,
    Changes,
    Goes,
}
