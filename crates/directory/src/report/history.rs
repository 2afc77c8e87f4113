//! Follows the entries of one name through several versions of the directory.

use std::collections::{BTreeMap, BTreeSet};

use model::{AvailableBackup, EntryEvent, Revision};
use uuid::Uuid;

use crate::{Change, Effect, Entry, Result, naming::Wanted};

pub struct History {
    pub wanted: Wanted,
    /// Every entry that has had the name. It is followed under any other too.
    known: BTreeSet<Uuid>,
    /// As they were in the last version, and the backup that it was.
    last: Version,
    last_backup: Option<String>,
    pub revisions: Vec<Revision>,
}

/// The entries that are followed, in one version.
#[derive(Default)]
pub struct Version(BTreeMap<Uuid, Entry>);

impl History {
    pub fn of(name: &str, domain: &str) -> Self {
        let (known, last, last_backup, revisions) = Default::default();
        Self { wanted: Wanted::new(name, domain), known, last, last_backup, revisions }
    }

    pub fn look_at(&mut self, json: &[u8], version: &mut Version) -> Result<()> {
        let entry = Entry::parse_only(json, &["class", "name", "spn"])?;
        if self.wanted.is(entry.uuid, entry.name()) {
            self.known.insert(entry.uuid);
        } else if self.known.is_empty() && entry.is_live() && entry.kind().is_some() {
            self.wanted.consider(entry.name());
        }
        if self.known.contains(&entry.uuid) && entry.is_live() {
            version.0.insert(entry.uuid, Entry::parse(json)?);
        }
        Ok(())
    }

    /// Versions come oldest first. The live data has no backup.
    pub fn add(&mut self, version: Version, backup: Option<&AvailableBackup>) -> Result<()> {
        let new_ones = version.0.values().filter(|entry| !self.last.0.contains_key(&entry.uuid));
        for entry in self.last.0.values().chain(new_ones) {
            let (old, new) = (self.last.0.get(&entry.uuid), version.0.get(&entry.uuid));
            let Some(change) = Change::between(old, new)?.filter(|it| it.deliberate().next().is_some()) else {
                continue;
            };
            let (event, attributes) = match change.effect {
                Effect::Adds { .. } => (EntryEvent::Appears, Vec::new()),
                Effect::Removes => (EntryEvent::Goes, Vec::new()),
                Effect::Edits => {
                    (EntryEvent::Changes, change.deliberate().map(|it| it.attribute.to_string()).collect())
                }
            };
            self.revisions.push(Revision {
                backup: backup.map(|backup| backup.name.clone()),
                taken_at: backup.map(|backup| backup.taken_at),
                event,
                name: new.unwrap_or(entry).label(),
                uuid: entry.uuid,
                attributes,
                restore_from: self.last_backup.clone().filter(|_| old.is_some()),
            });
        }
        (self.last, self.last_backup) = (version, backup.map(|backup| backup.name.clone()));
        Ok(())
    }
}
