//! Reads one state after another. It holds one state, on disk, and looks only into the entries that differ from it.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use model::LogLine;
use rusqlite::Connection;
use uuid::Uuid;

use super::{Event, Picker, interval::Interval, wording};
use crate::{Entry, Result, Tables, codec::Stored, entry::Domain, snapshot::digest_of};

pub struct Timeline {
    pub picker: Picker,
    store: Connection,
    /// The entries of the last state and of the one being read, by the digest of their stored form.
    last: HashMap<u64, Held>,
    next: HashMap<u64, Held>,
    last_at: Option<Timestamp>,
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
        let (last, next, last_at, known) = Default::default();
        Ok(Self { picker, store, last, next, last_at, known })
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
        let held = match self.last.get(&digest) {
            Some(held) => *held,
            None => {
                let entry = Entry::parse_only(json, &["class", "name", "spn"])?;
                self.meet(&entry);
                let row = self.store.prepare_cached("INSERT INTO entries VALUES (?1)")?.insert([json])?;
                Held { uuid: entry.uuid, row, is_live: entry.is_live() }
            }
        };
        self.next.insert(digest, held);
        Ok(())
    }

    /// Forgets what has been looked at since the last state ended.
    pub fn abandon(&mut self) {
        self.next.clear();
    }

    /// Ends a state, which is a backup of that time or the live data. Returns the picked events that have led to it.
    pub fn advance(&mut self, at: Timestamp, backup: Option<&str>) -> Result<Vec<Logged>> {
        let (next, mut versions) = (std::mem::take(&mut self.next), BTreeMap::<Uuid, [Option<i64>; 2]>::new());
        // That the first state's entries were once made is no news, unless they are asked about.
        let is_news = |held: &Held| self.last_at.is_some() || !held.is_live || self.picker.asks_for_some();
        for (side, [ours, theirs]) in [[&self.last, &next], [&next, &self.last]].into_iter().enumerate() {
            for (_, held) in ours.iter().filter(|(digest, held)| !theirs.contains_key(digest) && is_news(held)) {
                versions.entry(held.uuid).or_default()[side] = Some(held.row);
            }
        }
        let (from, mut interval) = (self.last_at, Interval::new(self.last_at, at));
        for [old, new] in versions.values() {
            interval.add(self.read(*old)?, self.read(*new)?)?;
        }
        for row in versions.values().filter_map(|[old, _]| *old) {
            self.store.prepare_cached("DELETE FROM entries WHERE rowid = ?1")?.execute([row])?;
        }
        (self.last, self.last_at) = (next, Some(at));
        Ok(self.picker.pick(wording::lines(interval.finish(), &self.known, backup), from))
    }

    fn read(&self, row: Option<i64>) -> Result<Option<Entry>> {
        let mut statement = self.store.prepare_cached("SELECT data FROM entries WHERE rowid = ?1")?;
        row.map(|row| statement.query_row([row], |row| Ok(Entry::parse(row.get_ref(0)?.as_bytes()?)))?).transpose()
    }

    /// Once every state has been read: refuses a name, an attribute or an ID that none has.
    pub fn check(&mut self) -> Result<(), model::Failure> {
        self.picker.check(self.known.names.values().map(|name| &**name))
    }
}
