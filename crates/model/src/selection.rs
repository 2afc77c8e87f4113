//! Which entries a restore takes from the backup, and what it leaves as it is.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ChangeId, is_default};

/// Restore these entries and no others. Every other write since the backup stays.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Only {
    /// People, service accounts, groups and OAuth2 clients, by name, UUID or a pattern such as team-*.
    #[schemars(length(max = 250), inner(length(min = 1, max = 200)))]
    pub names: Vec<String>,
    /// All that the backup has and the live data lacks.
    pub deleted: bool,
}

/// Take back the changes of this time, or with these IDs, and no others. The source is where the backups are. only, except and attributes narrow it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    /// The changes from this time on (RFC 3339).
    #[schemars(with = "Option<String>", length(max = 40), extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
    /// The changes up to this time (RFC 3339). Default: now.
    #[schemars(with = "Option<String>", length(max = 40), extend("format" = "date-time"))]
    pub until: Option<Timestamp>,
    /// The changes with these IDs, as `kubectl kanidm-restore log` shows them.
    #[schemars(with = "Vec<String>", length(max = 1000), inner(length(min = 1, max = 32)))]
    pub changes: Vec<ChangeId>,
}

/// Whose passwords, keys, tokens and locks the result has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Credentials {
    Kept,
    FromBackup,
}

/// The fields of a spec that say what its result has of the live data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// Nothing, in a whole restore.
    pub only: Option<Only>,
    pub except: Vec<String>,
    pub keep_credentials: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attributes: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub revert: Option<Window>,
}

impl Selection {
    /// Whether the live data is needed for more than its credentials.
    pub fn names_entries(&self) -> bool {
        self.is_partial() || !self.except.is_empty()
    }

    /// Whether the result is the live data with some changes, and not the backup.
    pub fn is_partial(&self) -> bool {
        self.only.is_some() || self.revert.is_some()
    }
}
