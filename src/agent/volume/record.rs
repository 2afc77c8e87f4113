//! The note that lies beside a database that a restore has moved.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Format, RestoreId};

pub const RECORD: &str = "record.json";

/// Which restore moved a database, and when.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub(super) format: Format,
    pub restore: RestoreId,
    pub at: Timestamp,
    /// If that restore was an undo, the name of the folder in `previous` that it was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<PathBuf>,
}
