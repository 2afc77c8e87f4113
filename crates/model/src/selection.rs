//! Which entries a restore takes from the backup, and what it leaves as it is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// Restore these entries and no others. Every other write since the backup stays.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Only {
    /// People, service accounts, groups and OAuth2 clients, by name or UUID.
    #[schemars(length(max = 250), inner(length(min = 1, max = 200)))]
    pub names: Vec<String>,
    /// All that the backup has and the live data lacks.
    pub deleted: bool,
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
}

impl Selection {
    /// Whether the live data is needed for more than its credentials.
    pub fn names_entries(&self) -> bool {
        self.only.is_some() || !self.except.is_empty()
    }
}
