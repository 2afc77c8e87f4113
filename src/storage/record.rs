//! The small file beside each of our backups, which says who wrote it and what it holds.

use std::io::Read;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{BackupFile, Format};

pub const ENDING: &str = ".record";
pub const WRITER: &str = "kanidm-restore-operator";
const MOST_BYTES: u64 = 16 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: Format,
    pub writer: String,
    /// The namespace and name of the schedule whose retention may delete the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// A restore took it, of the data that it then replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub safety: bool,
    pub domain_uuid: Uuid,
    /// Its `name` has no folder.
    #[serde(flatten)]
    pub file: BackupFile,
}

impl Record {
    /// Nothing, if it is damaged, of a later format, or another program's.
    pub fn read(input: impl Read) -> Option<Self> {
        serde_json::from_reader(input.take(MOST_BYTES)).ok().filter(|record: &Self| record.writer == WRITER)
    }
}

pub fn name_for(backup: &str) -> String {
    format!("{backup}{ENDING}")
}
