//! How many entries of each kind a directory has, and has lost.

use std::io::Read;

use jiff::Timestamp;

use super::{
    backup::{
        self, Inspection, Problem,
        entry::{DOMAIN_INFO, Entry},
    },
    schema::{self, FIRST_DYNAMIC},
};
use crate::model::{Counts, EntryKind};

#[derive(Clone, Debug, Default)]
pub struct Census {
    pub live: Counts,
    /// When Kanidm was installed.
    pub installed_at: Option<Timestamp>,
    pub recycled: Vec<Recycled>,
}

#[derive(Clone, Copy, Debug)]
pub struct Recycled {
    pub kind: EntryKind,
    pub created: Timestamp,
    pub deleted: Timestamp,
}

impl Census {
    /// Checks a backup as it counts. The inspection has no hash.
    pub fn of_backup(file: impl Read) -> Result<(Inspection, Self), Problem> {
        let mut census = Self::default();
        let mut count = |entry: &[u8]| {
            census.add(entry);
            Ok(())
        };
        backup::visit_json(backup::unpack(file)?, &mut count).map(|inspection| (inspection, census))
    }

    fn add(&mut self, stored: &[u8]) {
        let Ok(entry) = Entry::parse(stored) else { return };
        if entry.uuid() == Some(DOMAIN_INFO) {
            self.installed_at = entry.history().ok().map(|(created, _)| created.at);
        }
        let Some(kind) = schema::kind_by_class(&entry).filter(|_| entry.uuid() >= Some(FIRST_DYNAMIC)) else { return };
        if entry.is_live() {
            *self.live.entry(kind).or_default() += 1;
        } else if let Ok((created, changes)) = entry.history() {
            let deleted = changes.get("class").unwrap_or(&created).at;
            self.recycled.push(Recycled { kind, created: created.at, deleted });
        }
    }

    /// Those that were live at `time`, and are in the recycle bin.
    pub fn deleted_since(&self, time: Timestamp) -> Counts {
        let mut counts = Counts::new();
        for entry in self.recycled.iter().filter(|entry| entry.created <= time && time < entry.deleted) {
            *counts.entry(entry.kind).or_default() += 1;
        }
        counts
    }
}
