//! Whether a secondary holds changes that the primary lacks.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    ChangeState, Cid, Entry, FIRST_DYNAMIC, Role, Stored, Tables, attributes,
    codec::credentials::{self, Credential, Standing},
};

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
    let mut note = |change: Cid| change.note_in(&mut newest);
    database.for_each("SELECT cid FROM ruv", |row| serde_json::from_slice(row).into_iter().for_each(&mut note))?;
    // Kanidm trims a server from its RUV a week after its last change, but entries remember it.
    database.for_each_entry(|row| {
        // What is missed here only makes more of a secondary's changes count.
        let Ok((state, entry)) = Entry::parse(row).and_then(|it| Ok((it.change_state()?, it))) else { return };
        state.all().chain(writes_of(&entry, &state)).for_each(&mut note);
    })?;
    let newest = newest.into_iter().sorted_by_key(|(_, at)| Reverse(*at)).take(MOST_SERVERS).collect();
    Ok(Watermark { domain_uuid, read_at, newest })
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
        let changes = entry.map_or_else(|| state.all().collect(), |entry| writes_of(&entry, &state));
        if let Some(since) = changes.into_iter().filter(|it| !covered(*it) && !reaped(*it)).map(|it| it.at.0).min() {
            visit(row, since);
        }
    })
}

/// A login's writes are queued, and its session's time is cut to whole seconds.
const ONE_LOGIN: SignedDuration = SignedDuration::from_secs(5);
/// A session that is revoked any younger had not expired.
const SHORTEST_SESSION: SignedDuration = SignedDuration::from_secs(60);

/// The entry's changes, without the bookkeeping of logins.
///
/// An entry records only the last change to each attribute, and Kanidm's plugins rewrite some attributes whenever the
/// entry is touched. So the values have to say what happened. One that cannot be read counts as a write.
fn writes_of(entry: &Entry, state: &ChangeState) -> Vec<Cid> {
    let values = |name: &str| credentials::all(entry.values(name));
    let sessions = entry.attributes.keys().filter(|name| entry.role(name) == Role::Sessions);
    let sessions: Vec<_> =
        sessions.flat_map(|name| values(name)).filter_map(|it| Some((it.issued_at()?, it))).collect();
    let issued_with =
        |change: Cid| sessions.iter().filter(move |(at, _)| change.at.0.duration_since(*at).abs() <= ONE_LOGIN);
    // A login also revokes the account's expired sessions.
    let revocation = |session: Credential| {
        let (issued_at, Standing::Revoked) = (session.issued_at()?, session.standing()?) else { return Some(None) };
        let change = session.changed()?;
        let may_have_expired = change.at.0.duration_since(issued_at) >= SHORTEST_SESSION;
        Some((!may_have_expired || issued_with(change).next().is_none()).then_some(change))
    };
    // A token for an OAuth2 client itself rewrites that client's keys and classes as they are.
    let is_client_token =
        |change| entry.is_live() && entry.has_class("key_object") && issued_with(change).next().is_some();

    let mut writes = vec![state.made];
    for (name, &change) in &state.changes {
        let is_bookkeeping = |is: bool| is.then(Vec::new);
        let recorded: Option<Vec<Option<Cid>>> = match entry.role(name) {
            // The changes that it follows from count.
            Role::Derived => Some(Vec::new()),
            Role::Sessions => values(name).map(revocation).collect(),
            Role::SigningKeys if entry.has_class("account") => {
                values(name).map(|key| key.changed().map(Some)).collect()
            }
            Role::Consent => is_bookkeeping(entry.get(name).is_some()),
            // Its counter. An update of the credentials writes the other kinds too.
            Role::Credential(attributes::Credential::Passkey) => {
                is_bookkeeping(issued_with(change).any(|(_, session)| session.is_passkey_login()))
            }
            // A new hash, a spent backup code and a security key's counter keep the credential's own time.
            Role::Credential(attributes::Credential::Password) => {
                let set_at = values(name).last().and_then(|password| password.issued_at());
                is_bookkeeping(set_at.is_some_and(|set| change.at.0.duration_since(set) > ONE_LOGIN))
            }
            _ => {
                let is_of_keys = ["class", "key_provider"].contains(&&**name) || name.starts_with("key_action_");
                is_bookkeeping(is_of_keys && is_client_token(change))
            }
        };
        writes.extend(recorded.unwrap_or_else(|| vec![Some(change)]).into_iter().flatten());
    }
    writes
}
