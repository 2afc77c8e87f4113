//! The journal, which lies beside the backups. `docs/architecture.md` has its format.
//!
//! A *chain* of segments begins with one that has every entry. Each of our backups records how far the journal had
//! come, so a replay starts from the backup, or from the beginning of a later chain.

mod advance;
mod file;
mod reading;
mod replay;
mod segment;

use jiff::Timestamp;
use model::Format;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(crate) use self::file::prune;
pub use self::{
    file::Span,
    reading::Journal,
    segment::{Beginning, Body, Header, Segment},
};

/// Beside the backups. No search for those looks into it.
pub const FOLDER: &str = "kanidm-journal";

/// Whose journal it is. A clone has another namespace or name, and a reinstall another domain UUID.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub namespace: String,
    pub target: String,
    pub domain_uuid: Uuid,
}

impl Owner {
    pub fn folder(&self) -> String {
        format!("{FOLDER}/{}/{}/{}", self.namespace, self.target, self.domain_uuid)
    }
}

/// The last segment, as a volume and a backup's record have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub format: Format,
    pub owner: Owner,
    /// When its chain began.
    pub chain: Timestamp,
    pub number: u64,
    pub digest: String,
    pub at: Timestamp,
    /// Nothing had changed since, by this time.
    pub checked_at: Timestamp,
}
