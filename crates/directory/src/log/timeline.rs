//! Reads one state after another. It holds one state, on disk, and looks only into the entries that differ from it.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use model::LogLine;
use rusqlite::Connection;
use uuid::Uuid;

use super::{
    Event, Picker,
    interval::{Dated, Interval},
    wording,
};
use crate::{Domain, Entry, Result, Stored, Tables, digest_of, journal::Patch};

pub struct Timeline {
    pub picker: Picker,
    store: Connection,
    /// The entries of the last state and of the one being read, by the digest of their stored form.
    last: HashMap<u64, Held>,
    next: HashMap<u64, Held>,
    last_at: Option<Timestamp>,
    /// The digests in `last`, once a patch has asked for one.
    by_uuid: HashMap<Uuid, u64>,
    /// The events since the last backup, and the time of that.
    events: Vec<Dated>,
    worded_at: Option<Timestamp>,
    known: Known,
}

#[derive(Clone, Copy)]
struct Held {
    uuid: Uuid,
    row: i64,
    is_live: bool,
}

/// What the wording of an event needs of the rest of the directory.
#[derive(Default)]
pub(super) struct Known {
    /// The latest so far. A name outlasts its entry.
    pub names: HashMap<Uuid, Box<str>>,
    /// Today's. An intruder may add a credential first, and gain the privilege later.
    pub privileged: HashSet<Uuid>,
    pub allows_recovery: bool,
}

pub struct Logged {
    pub event: Event,
    pub line: LogLine,
}

impl Timeline {
    /// `store` is an empty database.
    pub fn new(store: Connection, picker: Picker) -> Result<Self> {
        store.pragma_update(None, "journal_mode", "OFF")?;
        store.execute_batch("BEGIN; CREATE TABLE entries (data BLOB NOT NULL)")?;
        let (last, next, last_at, by_uuid, events, worded_at, known) = Default::default();
        Ok(Self { picker, store, last, next, last_at, by_uuid, events, worded_at, known })
    }

    /// Before any state. Today's name leads to the UUID, by which a backup from before a rename has the entry.
    pub fn learn_today(&mut self, today: &Connection) -> Result<()> {
        const READ: [&str; 5] = ["name", "spn", "memberof", "domain_name", "domain_allow_account_recovery"];
        Ok(today.for_each_entry(|json| {
            let Ok(stored) = Stored::parse(json) else { return };
            stored.attrs.keys().for_each(|attribute| self.picker.meet_attribute(attribute));
            let Ok(entry) = Entry::decode(stored, |name| READ.contains(&name)) else { return };
            self.meet(&entry);
            self.known.privileged.extend(entry.is_privileged().then_some(entry.uuid));
            self.known.allows_recovery |= Domain::of(&entry).is_some_and(|domain| domain.allows_recovery);
        })?)
    }

    fn meet(&mut self, entry: &Entry) {
        self.picker.meet(entry.uuid, entry.name());
        self.known.names.extend(entry.name().map(|name| (entry.uuid, name.into())));
    }

    /// One entry of the next state.
    pub fn look_at(&mut self, json: &[u8]) -> Result<()> {
        let digest = digest_of(json);
        let held = self.last.get(&digest).copied().map_or_else(|| self.hold(json), Ok)?;
        self.next.insert(digest, held);
        Ok(())
    }

    fn hold(&mut self, json: &[u8]) -> Result<Held> {
        let entry = Entry::parse_only(json, &["class", "name", "spn"])?;
        self.meet(&entry);
        let row = self.store.prepare_cached("INSERT INTO entries VALUES (?1)")?.insert([json])?;
        Ok(Held { uuid: entry.uuid, row, is_live: entry.is_live() })
    }

    /// Moves the last state on by one segment of the journal. After an error, it is as it was.
    pub fn step(&mut self, at: Timestamp, patches: &[Patch]) -> Result<()> {
        if self.by_uuid.is_empty() {
            self.by_uuid = self.last.iter().map(|(digest, held)| (held.uuid, *digest)).collect();
        }
        let (mut interval, mut results) = (Interval::new(self.last_at, at), Vec::new());
        for patch in patches.iter().filter(|patch| !patch.only_fills_group()) {
            let held = self.by_uuid.get(&patch.uuid).and_then(|digest| self.last.get(digest));
            let old = held.map(|held| self.stored(held.row)).transpose()?;
            let new = patch.apply(old.as_deref())?;
            let [before, after] = [&old, &new].map(|json| json.as_deref().map(Entry::parse).transpose());
            interval.add(before?, after?)?;
            results.push((patch.uuid, new));
        }
        for (uuid, new) in results {
            if let Some(old) = self.by_uuid.remove(&uuid).and_then(|digest| self.last.remove(&digest)) {
                self.forget(old.row)?;
            }
            if let Some(json) = new {
                let (digest, held) = (digest_of(&json), self.hold(&json)?);
                self.last.insert(digest, held);
                self.by_uuid.insert(uuid, digest);
            }
        }
        self.events.extend(interval.finish().into_iter().map(|event| Dated { is_mixed: false, ..event }));
        self.last_at = self.last_at.max(Some(at));
        Ok(())
    }

    /// Forgets what has been looked at since the last state ended.
    pub fn abandon(&mut self) {
        self.next.clear();
    }

    /// Ends a state that is a backup of that time, or the live data. Returns the picked events since the last backup.
    pub fn advance(&mut self, at: Timestamp, backup: Option<&str>) -> Result<Vec<Logged>> {
        self.end_state(at).map(|()| self.events(backup))
    }

    /// The same, with no further state.
    pub fn events(&mut self, backup: Option<&str>) -> Vec<Logged> {
        let lines = wording::lines(std::mem::take(&mut self.events), &self.known, backup);
        self.picker.pick(lines, std::mem::replace(&mut self.worded_at, self.last_at))
    }

    pub fn end_state(&mut self, at: Timestamp) -> Result<()> {
        let (next, mut versions) = (std::mem::take(&mut self.next), BTreeMap::<Uuid, [Option<i64>; 2]>::new());
        // That the first state's entries were once made is no news, unless they are asked about.
        let is_news = |held: &Held| self.last_at.is_some() || !held.is_live || self.picker.asks_for_some();
        for (side, [ours, theirs]) in [[&self.last, &next], [&next, &self.last]].into_iter().enumerate() {
            for (_, held) in ours.iter().filter(|(digest, held)| !theirs.contains_key(digest) && is_news(held)) {
                versions.entry(held.uuid).or_default()[side] = Some(held.row);
            }
        }
        let mut interval = Interval::new(self.last_at, at);
        for [old, new] in versions.values() {
            interval.add(self.read(*old)?, self.read(*new)?)?;
        }
        versions.values().filter_map(|[old, _]| *old).try_for_each(|row| self.forget(row))?;
        (self.last, self.last_at, self.by_uuid) = (next, Some(at), HashMap::new());
        self.events.extend(interval.finish());
        Ok(())
    }

    fn forget(&self, row: i64) -> Result<()> {
        Ok(self.store.run("DELETE FROM entries WHERE rowid = ?1", [row])?)
    }

    fn stored(&self, row: i64) -> Result<Vec<u8>> {
        Ok(self.store.prepare_cached("SELECT data FROM entries WHERE rowid = ?1")?.query_row([row], |it| it.get(0))?)
    }

    fn read(&self, row: Option<i64>) -> Result<Option<Entry>> {
        row.map(|row| Entry::parse(&self.stored(row)?)).transpose()
    }

    /// Once every state has been read: refuses a name, an attribute or an ID that none has.
    pub fn check(&self) -> Result<(), model::Failure> {
        self.picker.check(self.known.names.values().map(|name| &**name))
    }
}
