//! A backup that could be chosen, and what is known of it before it is read.

use directory::backup::Sniffed;
use jiff::Timestamp;
use model::{AvailableBackup, Failure, Line};
use uuid::Uuid;

use super::{
    dates::{time_in_name, time_near_name},
    kaniop::Manifest,
    names::{self, line_in_name},
    record::Record,
    repository::Object,
};

#[derive(Default)]
pub struct Candidate {
    pub file: Object,
    pub layout: Layout,
    pub record: Option<Box<Record>>,
    /// When its manifest or its name says that it was taken. Copying a file alters neither.
    pub stated_time: Option<Timestamp>,
    pub last_change: Option<Timestamp>,
    /// Its domain UUID.
    pub installation: Option<Uuid>,
    pub line: Option<Line>,
    pub is_own: bool,
    pub live_entries: Option<u32>,
    /// Why it is not taken unasked.
    pub skip: Option<Why>,
}

#[derive(Default)]
pub enum Layout {
    #[default]
    File,
    /// A SQLite file.
    Database,
    Kaniop(Box<Manifest>),
    /// It, its record or its manifest cannot be read.
    Broken(Box<Failure>),
    /// A Kaniop payload whose manifest, which is written last, is not there.
    Uncommitted,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Why {
    #[strum(to_string = "it is unfinished")]
    Unfinished,
    #[strum(to_string = "it cannot be read as a Kanidm backup. Name it to see why")]
    Unusable,
    #[strum(to_string = "it is in a subfolder. Name it to use it")]
    Subfolder,
    #[strum(to_string = "it is a SQLite database. Name it to use it")]
    Database,
    #[strum(to_string = "it is of another domain")]
    OtherDomain,
    #[strum(to_string = "Kaniop took it before a restore, of the data that was then replaced. Name it to use it")]
    SafetyBackup,
    #[strum(to_string = "it is a restore's safety backup, of the data that was then replaced. Name it to use it")]
    OwnSafetyBackup,
    #[strum(to_string = "it is encrypted with age. Set spec.ageIdentitySecretRef to use it")]
    Encrypted,
    #[strum(to_string = "it is dated in the future, so some clock is or was wrong. Name it to use it")]
    Future,
    #[strum(to_string = "it is of another line: a clone's, or another installation's. Name it to use it")]
    OtherLine,
}

/// A file that is not chosen unasked, and that the user may have meant.
pub struct PassedOver {
    pub name: String,
    pub time: Timestamp,
    pub why: Why,
}

impl From<Object> for Candidate {
    fn from(file: Object) -> Self {
        let layout = if file.is_database { Layout::Database } else { Layout::File };
        Self { layout, stated_time: time_in_name(&file.name), line: line_in_name(&file.name), file, ..Self::default() }
    }
}

impl Candidate {
    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// What backups are ordered by.
    pub fn time(&self) -> Timestamp {
        self.stated_time.or(self.last_change).unwrap_or(self.file.modified)
    }

    pub fn is_before(&self, limit: Option<Timestamp>) -> bool {
        limit.is_none_or(|limit| self.time() < limit)
    }

    /// When it was taken. A directory can be idle for long, so its last change only bounds that.
    pub fn taken(&self, last_change: Timestamp) -> Timestamp {
        let is_disbelieved = time_in_name(self.name()).is_some();
        let near = || time_near_name(self.name(), self.file.modified).filter(|_| !is_disbelieved);
        self.stated_time.unwrap_or_else(|| near().map_or(last_change, |it| it.max(last_change)))
    }

    pub fn passed_over(&self, why: Why) -> PassedOver {
        PassedOver { name: self.name().to_owned(), time: self.time(), why }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        if let Layout::Kaniop(manifest) = &self.layout { Some(manifest) } else { None }
    }

    pub fn is_database(&self) -> bool {
        matches!(self.layout, Layout::Database)
    }

    pub fn is_unfinished(&self) -> bool {
        self.file.bytes == 0 || matches!(self.layout, Layout::Uncommitted)
    }

    pub fn is_named_as_backup(&self) -> bool {
        !matches!(self.layout, Layout::File | Layout::Database) || names::is_named_as_backup(self.name())
    }

    pub fn domain(&self) -> Option<&str> {
        self.manifest().map(|it| it.source.domain.as_str()).or_else(|| Some(&self.record.as_ref()?.file.domain))
    }

    pub fn set_record(&mut self, record: Record) {
        self.line = record.file.line.clone();
        (self.installation, self.live_entries) = (Some(record.domain_uuid), record.file.live_entries());
        self.record = Some(Box::new(record));
    }

    pub fn set_manifest(&mut self, json: &[u8]) {
        self.layout = match Manifest::parse(json, self.name()) {
            Ok(manifest) => {
                (self.file.bytes, self.stated_time) = (manifest.stored_bytes(), Some(manifest.created_at));
                Layout::Kaniop(manifest.into())
            }
            Err(failure) => Layout::Broken(failure.into()),
        };
    }

    /// Returns whether it is a backup or a database.
    pub fn note_start(&mut self, sniffed: Sniffed) -> bool {
        match sniffed {
            Sniffed::Backup { last_change, installation } if self.file.bytes > 0 => {
                (self.last_change, self.installation) = (last_change, self.installation.or(installation));
            }
            Sniffed::Database => self.layout = Layout::Database,
            _ => return false,
        }
        true
    }

    /// With the time that it is ordered by.
    pub fn summary(&self) -> AvailableBackup {
        AvailableBackup {
            name: self.name().to_owned(),
            taken_at: self.time(),
            bytes: self.file.bytes,
            line: self.line.clone(),
            own_line: self.is_own,
            domain_uuid: self.installation,
            live_entries: self.live_entries,
            only_by_name: self.skip.is_some(),
            journal_until: None,
        }
    }

    pub fn available(&self) -> AvailableBackup {
        AvailableBackup { taken_at: self.taken(self.time()), ..self.summary() }
    }
}
