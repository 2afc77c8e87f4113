//! Whether a secondary holds changes that the primary lacks.

mod writes;

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{ChangeState, Cid, Entry, Tables, codec::Stored, entry::FIRST_DYNAMIC};

/// As many servers as fit in a report. Every refresh of a member adds one.
const MOST_SERVERS: usize = 20;
/// After this long each server reaps a tombstone, in its own time.
const TOMBSTONE_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// How far a database has come: its newest change from each server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Watermark {
    pub domain_uuid: Uuid,
    pub read_at: Timestamp,
    pub newest: BTreeMap<Uuid, Timestamp>,
}

/// `read_at` must be from before the snapshot began.
pub fn read(database: &Connection, domain_uuid: Uuid, read_at: Timestamp) -> Result<Watermark> {
    let mut newest = BTreeMap::new();
    let mut note = |change: Cid| {
        let known = newest.entry(change.server).or_insert(change.at.0);
        *known = change.at.0.max(*known);
    };
    database.for_each("SELECT cid FROM ruv", |row| serde_json::from_slice(row).into_iter().for_each(&mut note))?;
    // Kanidm trims a server from its RUV a week after its last change, but entries remember it.
    database.for_each_entry(|row| {
        // What is missed here only makes more of a secondary's changes count.
        let Ok((state, entry)) = Entry::parse(row).and_then(|it| Ok((it.change_state()?, it))) else { return };
        state.all().chain(writes::of(&entry, &state)).for_each(&mut note);
    })?;
    let mut servers: Vec<_> = newest.into_iter().collect();
    servers.sort_by_key(|(_, at)| Reverse(*at));
    servers.truncate(MOST_SERVERS);
    Ok(Watermark { domain_uuid, read_at, newest: servers.into_iter().collect() })
}

/// When the oldest change was made that `database` has and the watermark does not cover. Logins do not count.
pub fn unreplicated_since(database: &Connection, domain_uuid: Uuid, primary: &Watermark) -> Result<Option<Timestamp>> {
    let mut oldest = None;
    for_each_beyond(database, domain_uuid, primary, |_, since| oldest = oldest.into_iter().chain([since]).min())?;
    Ok(oldest)
}

/// Visits each entry with such a change, as it is stored, with the time of its oldest.
pub fn for_each_beyond(
    database: &Connection,
    domain_uuid: Uuid,
    primary: &Watermark,
    mut visit: impl FnMut(&[u8], Timestamp),
) -> Result<()> {
    let same_domain = domain_uuid == primary.domain_uuid;
    // A full watermark may have left out servers, all of which stopped before those that it names.
    let left_out = primary.newest.values().min().filter(|_| primary.newest.len() >= MOST_SERVERS);
    let covered = |change: Cid| {
        let known = primary.newest.get(&change.server).or(left_out).filter(|_| same_domain);
        change.at.0 <= known.copied().unwrap_or(Timestamp::UNIX_EPOCH)
    };
    database.for_each_entry(|row| {
        // No server could pass on a row that is no entry at all.
        let Ok(stored) = Stored::parse(row) else { return };
        let Some(state) = ChangeState::decode(stored.changestate).ok().filter(|it| !it.all().all(covered)) else {
            return;
        };
        let entry = Entry::decode(stored, |_| true).ok();
        // Every start rewrites the built-in schema. A server that never joined made all its built-in entries.
        if entry.as_ref().is_some_and(|it| it.uuid < FIRST_DYNAMIC && (!same_domain || it.is_schema())) {
            return;
        }
        let is_tombstone = entry.as_ref().is_some_and(|it| it.has_class("tombstone"));
        let reaped = |change: Cid| is_tombstone && primary.read_at.duration_since(change.at.0) > TOMBSTONE_LIFE;
        let changes = entry.map_or_else(|| state.all().collect(), |entry| writes::of(&entry, &state));
        if let Some(since) = changes.into_iter().filter(|it| !covered(*it) && !reaped(*it)).map(|it| it.at.0).min() {
            visit(row, since);
        }
    })
}
