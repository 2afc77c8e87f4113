//! What has happened to a directory, in a form that holds no secret.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{ChangeId, EntryKind, Window, is_default};

/// With listBackups: report every change in status.diff, for `kubectl kanidm-restore log`, which sets this. only, except and attributes narrow it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Log {
    /// Its fields are those of revert.
    pub window: Window,
    /// Only gains of privilege, and new credentials of privileged accounts.
    pub privileged: bool,
    /// List each change of a bulk change.
    pub unfolded: bool,
}

/// One change, or a bulk change with the facts of its first.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogLine {
    pub id: ChangeId,
    /// The changes of one transaction have the same, to the nanosecond.
    pub time: Timestamp,
    pub message: String,
    /// The entry that has changed. A membership is a change to its group.
    pub name: String,
    pub uuid: Uuid,
    pub kind: EntryKind,
    pub event: EntryEvent,
    pub attribute: Option<String>,
    /// The value that went, unless it may be secret.
    pub removed: Option<String>,
    pub added: Option<String>,
    pub privileged: bool,
    /// It revoked, replaced or locked something, which a revert leaves so unless it is asked.
    pub revokes: bool,
    /// False, if the server made it or no backup has the earlier value.
    pub revertible: bool,
    /// The bulk change that it is part of.
    pub bulk: Option<ChangeId>,
    /// The first backup that has it. Nothing, for the live data.
    pub backup: Option<String>,
}

/// A backup in which the entry is not as it was in the one before.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The backup's name. Unset for the live data.
    pub backup: Option<String>,
    /// When the backup was taken.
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
    pub restore_from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum EntryEvent {
    Appears,
    Changes,
    Goes,
}
