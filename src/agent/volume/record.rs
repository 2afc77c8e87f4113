//! The note that lies beside a database that a restore has moved.

use std::path::PathBuf;

use jiff::Timestamp;
use model::{Format, RestoreId, is_default};
use serde::{Deserialize, Serialize};

pub const RECORD: &str = "record.json";

/// Which restore moved a database, and when.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub(super) format: Format,
    pub restore: RestoreId,
    pub at: Timestamp,
    #[serde(flatten)]
    pub notes: Notes,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notes {
    /// If that restore was an undo, the name of the folder in `previous` that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<PathBuf>,
    /// That database has no write that is not elsewhere too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub redundant: bool,
    /// The folders in `previous` that the preview said would go. The swap deletes no other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletes: Option<Vec<PathBuf>>,
}
