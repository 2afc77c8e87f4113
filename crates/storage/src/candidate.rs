//! A backup that could be chosen, and what is known of it before it is read.

use jiff::Timestamp;
use model::{AvailableBackup, Failure, Line};
use uuid::Uuid;

use super::{
    dates::{time_in_name, time_near_name},
    kaniop::Manifest,
    names::{self, line_in_name},
    passed_over::{PassedOver, Why},
    record::Record,
    repository::Object,
};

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

pub enum Layout {
    File,
    /// A SQLite file.
    Database,
    Kaniop(Box<Manifest>),
    /// It, its record or its manifest cannot be read.
    Broken(Box<Failure>),
    /// A Kaniop payload whose manifest, which is written last, is not there.
    Uncommitted,
}

impl From<Object> for Candidate {
    fn from(file: Object) -> Self {
        Self {
            layout: if file.is_database { Layout::Database } else { Layout::File },
            stated_time: time_in_name(&file.name),
            line: line_in_name(&file.name),
            file,
            record: None,
            last_change: None,
            installation: None,
            is_own: false,
            live_entries: None,
            skip: None,
        }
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
        self.manifest().map(Manifest::domain).or(self.record.as_ref().map(|record| record.file.domain.as_str()))
    }

    pub fn set_record(&mut self, record: Record) {
        self.line = record.file.line.clone();
        (self.installation, self.live_entries) = (Some(record.domain_uuid), record.file.live_entries());
        self.record = Some(Box::new(record));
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
        }
    }

    pub fn available(&self) -> AvailableBackup {
        AvailableBackup { taken_at: self.taken(self.time()), ..self.summary() }
    }
}
