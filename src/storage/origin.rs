//! The kinds of source.

use serde::{Deserialize, Serialize};

use crate::model::{ClaimSource, LocalSource, PreviousSource, S3Source, Transfer};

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
