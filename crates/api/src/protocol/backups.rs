//! The backups on a member's PVC, in few enough bytes for any report.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// Members on one schedule take their backups this close together.
const SAME_RUN: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupsOnVolume {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest: Option<Timestamp>,
    /// The newest few that someone named by hand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<String>,
    /// A folder that may hold some could not be listed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unreadable: bool,
}

impl BackupsOnVolume {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What would be missed if only the primary's backups were left, in words that follow "holds".
    pub fn beyond(&self, primary: &Self) -> Option<String> {
        if primary.unreadable && !self.is_empty() {
            return Some("backups that could not be compared with the primary's".to_owned());
        }
        let newer = self.newest.filter(|own| primary.newest.is_none_or(|theirs| own.duration_since(theirs) > SAME_RUN));
        let older =
            self.oldest.filter(|own| primary.oldest.is_none_or(|theirs| theirs.duration_since(*own) > SAME_RUN));
        let named = self.named.iter().find(|name| !primary.named.contains(name));
        let newer = newer.map(|at| format!("a backup from {at:.0}, newer than any on the primary"));
        newer
            .or_else(|| older.map(|at| format!("a backup from {at:.0}, older than any on the primary")))
            .or_else(|| named.map(|name| format!("the backup {name:?}, which the primary lacks")))
            .or_else(|| self.unreadable.then(|| "a folder for backups that cannot be read".to_owned()))
    }
}
