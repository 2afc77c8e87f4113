//! How many entries of each kind a directory has, and has lost.

use std::io::Read;

use jiff::Timestamp;
use model::{Counts, EntryKind};

use crate::{
    DOMAIN_INFO, Entry, FIRST_DYNAMIC, Result,
    backup::{self, Inspection, Problem},
};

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
        let mut count = |entry: &[u8]| census.add(entry).map_err(Problem::from);
        backup::visit_json(backup::unpack(file)?, &mut count).map(|inspection| (inspection, census))
    }

    fn add(&mut self, stored: &[u8]) -> Result<()> {
        let entry = Entry::parse_only(stored, &["class"])?;
        match entry.kind().filter(|_| entry.uuid >= FIRST_DYNAMIC) {
            _ if entry.uuid == DOMAIN_INFO => self.installed_at = Some(entry.change_state()?.made.at.0),
            Some(kind) if entry.is_live() => *self.live.entry(kind).or_default() += 1,
            Some(kind) => {
                let state = entry.change_state()?;
                let deleted = state.changes.get("class").unwrap_or(&state.made).at.0;
                self.recycled.push(Recycled { kind, created: state.made.at.0, deleted });
            }
            None => {}
        }
        Ok(())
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
