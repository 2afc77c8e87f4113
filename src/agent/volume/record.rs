//! The note that lies beside a database that a restore has moved.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::RestoreId;

pub const RECORD: &str = "record.json";

/// Every JSON file of ours names its format, so that no release misreads a later one's.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format;

impl From<Format> for u32 {
    fn from(_: Format) -> Self {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = &'static str;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number == u32::from(Self) { Ok(Self) } else { Err("unknown format") }
    }
}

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
