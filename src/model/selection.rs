//! Which entries a restore takes from the backup, and what it leaves as it is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::defaults::is_default;

/// Restore these entries and no others. Every other write since the backup stays.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Only {
    /// People, service accounts, groups and OAuth2 clients, by name or UUID.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 250), inner(length(min = 1, max = 200)))]
    pub names: Vec<String>,
    /// All that the backup has and the live data lacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deleted: bool,
}

/// The fields of a spec that make its result a merge of the backup and the live data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    /// Nothing, in a whole restore.
    pub only: Option<Only>,
    pub except: Vec<String>,
    pub keep_credentials: bool,
}
