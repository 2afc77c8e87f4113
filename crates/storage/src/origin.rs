//! The kinds of source.

use model::{ClaimSource, LocalSource, PreviousSource, S3Source, Transfer};
use serde::{Deserialize, Serialize};

/// A source that a Job can read. A `backupRef` has become one of these by now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Local(LocalSource),
    Claim(ClaimSource),
    S3(Box<S3Source>),
    Previous(PreviousSource),
    /// What the plugin sends. Once it has arrived, it is read as a folder.
    Upload(Transfer),
}
