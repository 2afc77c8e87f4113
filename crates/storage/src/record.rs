//! The small file beside each of our backups, which says who wrote it and what it holds. It names no entry.

use std::io::Read;

use directory::backup::Problem;
use encoding_rs::UTF_8;
use model::{BackupFile, Failure, Format, Pin, Reason, Uid, is_default};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    journal::{Owner, Position},
    repository::{Attempt, Object},
    retrying::{self, Retrying, START_BYTES},
};

pub const ENDING: &str = ".record";
pub const WRITER: &str = "kanidm-restore-operator";

#[serde_with::apply(
    Option => #[serde(default, skip_serializing_if = "is_default")],
    bool => #[serde(default, skip_serializing_if = "is_default")],
)]
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: Format,
    pub writer: String,
    /// The namespace and name of the schedule whose retention may delete the file.
    pub schedule: Option<String>,
    /// A restore took it, of the data that it then replaced.
    pub safety: bool,
    pub domain_uuid: Uuid,
    /// The KanidmBackup or KanidmRestore that asked for it. 43ae573 wrote neither this nor what follows.
    pub taken_by: Option<TakenBy>,
    /// Kanidm was installed on the volume that wrote it. So that is no clone, and backups with no line are its own.
    pub original: bool,
    /// Each record hands these on, expired or not, for as long as their files are there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pins: Vec<Pin>,
    /// The name of the target that it is of.
    pub target: Option<String>,
    /// How far the journal had come just before, if one was being kept.
    pub journal: Option<Position>,
    /// Its `name` has no folder.
    #[serde(flatten)]
    pub file: BackupFile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TakenBy {
    pub namespace: String,
    pub name: String,
    pub uid: Uid,
}

/// Nothing, if it has gone or is another program's.
pub type Reading = Result<Option<Record>, Failure>;

impl Record {
    /// One that cannot be read spoils no other.
    pub fn read_all(repository: &Retrying, files: &[Object]) -> Attempt<Vec<Reading>> {
        retrying::for_each(files, |file| match repository.start_of(file)? {
            Err(failure) if failure.reason == Reason::BackupNotFound => Ok(Ok(None)),
            text => Ok(text.and_then(|text| Self::parse(&text, &file.name))),
        })
    }

    pub(crate) fn read(repository: &Retrying, key: &str) -> Reading {
        let Some(content) = repository.open(key)? else { return Ok(None) };
        let mut text = Vec::new();
        content.body.take(START_BYTES).read_to_end(&mut text).map_err(|error| Problem::from(error).failure(key))?;
        Self::parse(&text, key)
    }

    /// Whose journal goes with it. What an earlier release did not record is taken from `guess`.
    pub(crate) fn journal_owner(&self, guess: &Owner) -> Owner {
        let recorded = || Owner {
            namespace: self.namespace().unwrap_or(&guess.namespace).to_owned(),
            target: self.target.as_ref().unwrap_or(&guess.target).clone(),
            domain_uuid: self.domain_uuid,
        };
        self.journal.as_ref().map_or_else(recorded, |position| position.owner.clone())
    }

    fn parse(text: &[u8], name: &str) -> Reading {
        #[derive(Deserialize)]
        struct Signed {
            writer: Option<String>,
        }
        let text = UTF_8.decode(text).0;
        if serde_json::from_str(&text).is_ok_and(|Signed { writer }| writer.as_deref() != Some(WRITER)) {
            return Ok(None);
        }
        serde_json::from_str(&text).map(Some).map_err(|_| {
            Failure::new(Reason::BackupInvalid, format!("{name:?} is damaged, or a later release has written it."))
        })
    }

    pub fn namespace(&self) -> Option<&str> {
        let of_schedule = || Some(self.schedule.as_deref()?.split_once('/')?.0);
        self.taken_by.as_ref().map(|by| by.namespace.as_str()).or_else(of_schedule)
    }
}

pub fn name_for(backup: &str) -> String {
    format!("{backup}{ENDING}")
}
