//! Follows the entries of one name through several versions of the directory.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::{
    backup::entry::Entry,
    naming::{Names, Wanted},
    preview, schema,
};
use crate::model::{AvailableBackup, EntryEvent, Revision};

pub struct History {
    pub wanted: Wanted,
    /// Every entry that has had the name. It is followed under any other too.
    known: BTreeSet<Uuid>,
    /// As they were in the last version, and the backup that it was.
    last: Version,
    last_backup: Option<String>,
    pub revisions: Vec<Revision>,
}

/// The entries that are followed, as they are stored in one version.
#[derive(Default)]
pub struct Version(BTreeMap<Uuid, Vec<u8>>);

impl History {
    pub fn of(name: &str) -> Self {
        let (known, last, last_backup, revisions) = Default::default();
        Self { wanted: Wanted::new(name), known, last, last_backup, revisions }
    }

    pub fn look_at(&mut self, json: &[u8], version: &mut Version) {
        let Ok(entry) = Entry::parse(json) else { return };
        let Some(names) = Names::of(&entry) else { return };
        if self.wanted.is(&names) {
            self.known.insert(names.uuid);
        } else if self.known.is_empty() && schema::kind_of(&entry).is_some() {
            self.wanted.consider(&names);
        }
        if self.known.contains(&names.uuid) && entry.is_live() {
            version.0.insert(names.uuid, json.to_vec());
        }
    }

    /// Versions come oldest first. The live data has no backup.
    pub fn add(&mut self, version: Version, backup: Option<&AvailableBackup>) {
        let uuids = self.last.0.keys().chain(version.0.keys().filter(|uuid| !self.last.0.contains_key(uuid)));
        for &uuid in uuids {
            let [old, new] = [&self.last, &version].map(|version| Entry::parse(version.0.get(&uuid)?).ok());
            let (event, attributes) = match (&old, &new) {
                (None, _) => (EntryEvent::Appears, Vec::new()),
                (_, None) => (EntryEvent::Goes, Vec::new()),
                _ => (EntryEvent::Changes, preview::differing(old.as_ref(), new.as_ref())),
            };
            if event == EntryEvent::Changes && attributes.is_empty() {
                continue;
            }
            self.revisions.push(Revision {
                backup: backup.map(|backup| backup.name.clone()),
                taken_at: backup.map(|backup| backup.taken_at),
                event,
                name: new.as_ref().or(old.as_ref()).and_then(Entry::name).unwrap_or_else(|| uuid.to_string()),
                uuid,
                attributes: attributes.into_iter().map(str::to_owned).collect(),
                restore_from: self.last_backup.clone().filter(|_| old.is_some()),
            });
        }
        (self.last, self.last_backup) = (version, backup.map(|backup| backup.name.clone()));
    }
}
