//! A change that reaches the other members by Kanidm's own replication, where the later write to an attribute wins whole.
//!
//! The change is dated before any write that could race with it, so that such a write wins and is never lost. A
//! [`Follower`] notices, and the change is then made again on top of that write.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;
use uuid::Uuid;

use crate::{ChangeSet, Cid, Effect, Entry, Result, Role, Snapshot, State, Tables, Time, log::Event};

/// As many as fit in a report.
const MOST_NAMED: usize = 100;
/// Kanidm passes on no change that is a week old.
const OLDEST: SignedDuration = SignedDuration::from_hours(24);
/// After this long in the recycle bin, any member may make a tombstone of an entry.
const RECYCLED_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Whose change it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    /// That of no server. A member asks only for what is later than the last change that it has from each.
    pub server: Uuid,
    /// The primary has every earlier write.
    pub since: Timestamp,
}

/// Attributes of entries, each as a digest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Attributes {
    These(BTreeSet<u32>),
    /// Too many to name, or not known.
    #[default]
    Any,
}

/// What a secondary had done by the time that it got a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Followed {
    /// By its own clock.
    pub at: Timestamp,
    /// What it wrote without knowing of the change.
    pub raced: Attributes,
    /// The last of those writes.
    pub last_write: Option<Cid>,
    /// An entry of the change that replication has put in the recycle bin, since it clashes with such a write.
    pub conflict: Option<Uuid>,
}

impl Author {
    /// The ID of a change to an attribute, after its `last`.
    pub(crate) fn after(self, last: Option<Cid>, now: Timestamp) -> Cid {
        let since = self.since.clamp(now.checked_sub(OLDEST).unwrap_or(now), now);
        let next = last.and_then(|last| last.at.0.checked_add(SignedDuration::from_nanos(1)).ok());
        Cid { at: Time(next.map_or(since, |next| next.max(since))), server: self.server }
    }

    /// The time of its change, if the database has it.
    pub fn arrival(self, database: &Connection) -> Result<Option<Timestamp>> {
        newest_of(self.server, self.since, database)
    }
}

/// The time of the last change that a database has from `server`, unless that is well before `since`.
pub fn newest_of(server: Uuid, since: Timestamp, database: &Connection) -> Result<Option<Timestamp>> {
    // The table has a week of changes. They are in order of their text, which starts with their second.
    let (start, mut newest) = (format!(r#"{{"t":{{"secs":{}"#, since.min(Timestamp::now()).as_second() - 1), None);
    database.for_each(&format!("SELECT cid FROM ruv WHERE cid >= '{start}' AND cid LIKE '%{server}%'"), |row| {
        newest = newest.max(serde_json::from_slice(row).ok().map(|change: Cid| change.at.0));
    })?;
    Ok(newest)
}

/// Whether no member can have a tombstone of an entry that comes back, for `margin` yet. A tombstone always wins.
pub fn can_replicate(changes: &ChangeSet, base: &Snapshot, margin: SignedDuration) -> Result<bool> {
    for (&uuid, change) in changes.changes.iter().filter(|(_, change)| change.effect != Effect::Removes) {
        let recycled = base.get_if(uuid, State::Recycled)?.filter(|_| change.touches(|name| name == "class"));
        let deleted = recycled.map(|entry| entry.changed("class")).transpose()?.flatten();
        let is_overdue = deleted.is_some_and(|it| Timestamp::now().duration_since(it.at.0) > RECYCLED_LIFE - margin);
        if is_overdue || base.state(uuid) == Some(State::Tombstone) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Attributes {
    pub const NONE: Self = Self::These(BTreeSet::new());

    pub fn of(events: &[Event]) -> Self {
        Self::these(events.iter().filter_map(|event| Some(digest(event.entry, &event.edit()?.attribute))).collect())
    }

    fn these(digests: BTreeSet<u32>) -> Self {
        if digests.len() > MOST_NAMED { Self::Any } else { Self::These(digests) }
    }

    pub(crate) fn has(&self, entry: Uuid, attribute: &str) -> bool {
        !matches!(self, Self::These(digests) if !digests.contains(&digest(entry, attribute)))
    }

    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::These(ours), Self::These(theirs)) => Self::These(ours & theirs),
            (Self::Any, only) | (only, Self::Any) => only.clone(),
        }
    }

    pub fn or(&self, other: &Self) -> Self {
        if let (Self::These(ours), Self::These(theirs)) = (self, other) {
            Self::these(ours | theirs)
        } else {
            Self::Any
        }
    }
}

/// A restore's checkpoint stores these.
fn digest(entry: Uuid, attribute: &str) -> u32 {
    XxHash3_64::oneshot(&[entry.as_bytes(), attribute.as_bytes()].concat()) as u32
}

/// Watches a secondary until it has a change. An entry remembers only the last write to each attribute, so each of the
/// secondary's own is noted as it is made.
pub struct Follower {
    author: Author,
    /// The checksums of the rows that have been looked at.
    seen: HashSet<u64>,
    scanned_at: Option<Timestamp>,
    raced: BTreeMap<u32, Cid>,
}

impl Follower {
    pub fn new(author: Author) -> Self {
        Self { author, seen: HashSet::default(), scanned_at: None, raced: BTreeMap::new() }
    }

    /// Nothing, until the change is there.
    pub fn look(&mut self, database: &Connection) -> Result<Option<Followed>> {
        let (at, moment) = (Timestamp::now(), database.unchecked_transaction()?);
        let Some(own) = moment.only_row("db_sid")? else { return Ok(None) };
        let has_arrived = self.author.arrival(&moment)?.is_some();
        let written = newest_of(own, self.author.since, &moment)?;
        if !has_arrived && written == self.scanned_at {
            return Ok(None);
        }
        let (servers, mut conflict) = ([own, self.author.server].map(|uuid| uuid.to_string()), None);
        moment.for_each_entry(|json| {
            let has_either = || str::from_utf8(json).is_ok_and(|json| servers.iter().any(|it| json.contains(it)));
            if self.seen.insert(XxHash3_64::oneshot(json)) && has_either() {
                conflict = self.note(own, json).ok().flatten().or(conflict);
            }
        })?;
        self.scanned_at = written;
        let raced = Attributes::these(self.raced.keys().copied().collect());
        Ok(has_arrived.then_some(Followed { at, raced, last_write: self.raced.values().max().copied(), conflict }))
    }

    /// Returns the entry, if it is a conflict that has a part of the change.
    fn note(&mut self, own: Uuid, json: &[u8]) -> Result<Option<Uuid>> {
        let entry = Entry::parse_only(json, &["class"])?;
        let state = entry.change_state()?;
        // Kanidm renews an entry's classes whenever its groups change, as they do when the change arrives.
        let counts = |name: &str| name != "class" && !Role::of(name).is_bookkeeping();
        for (name, &change) in state.changes.iter().filter(|(name, change)| counts(name) && **change != state.made) {
            if change.server == self.author.server {
                self.raced.remove(&digest(entry.uuid, name));
            } else if change.server == own && change.at.0 >= self.author.since {
                self.raced.insert(digest(entry.uuid, name), change);
            }
        }
        let is_changed = state.all().any(|change| change.server == self.author.server);
        Ok((is_changed && entry.has_class("conflict")).then_some(entry.uuid))
    }
}
