//! What the journal's sidecar is told, and what it says of itself.

use jiff::Timestamp;
use kanidmd::Server;
use model::{Counts, Destination, Encryption, Format, is_default};
use serde::{Deserialize, Serialize};

pub const CONTAINER: &str = "kanidm-journal";
/// The environment variable that holds its [`Settings`], as JSON.
pub const SETTINGS_VARIABLE: &str = "JOURNAL_SETTINGS";
pub const POD_VARIABLE: &str = "JOURNAL_POD";
pub const NAMESPACE_VARIABLE: &str = "JOURNAL_NAMESPACE";
/// It serves `/metrics`, and its [`Health`] at `/status`.
pub const PORT: u16 = 9817;
pub const PORT_NAME: &str = "journal-metrics";

/// Users keep these in their manifests, so every later release reads them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub format: Format,
    pub target: String,
    pub primary: Primary,
    pub server: Server,
    pub destination: Destination,
    #[serde(default, skip_serializing_if = "is_default")]
    pub encryption: Option<Encryption>,
}

/// Every member has the sidecar, and only the primary's records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Primary {
    Pod(String),
    /// The pod of the Deployment that has this name.
    Deployment(String),
}

impl Primary {
    pub fn is(&self, pod: &str) -> bool {
        match self {
            Self::Pod(name) => name == pod,
            // A hash and five letters follow, and Kubernetes shortens what comes before those to fit.
            Self::Deployment(name) => {
                pod.rsplitn(3, '-').nth(2) == Some(name) || (pod.len() == 63 && pod.starts_with(&format!("{name:.58}")))
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Health {
    /// For how long the destination has not been known to have every change.
    pub lag_seconds: f64,
    pub queued_bytes: u64,
    pub last_change: Option<Timestamp>,
    /// Nothing, until the first segment.
    pub live: Option<Counts>,
    #[serde(skip_serializing_if = "is_default")]
    pub trouble: Vec<String>,
}
