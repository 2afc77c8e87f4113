//! Writes a [`ChangeSet`] in one transaction, as a change of that server's or of another [`Author`]'s.

mod conflicts;
mod memberships;

use std::collections::BTreeSet;

use model::Failure;
use rusqlite::Connection;

pub use self::conflicts::refuse;
use self::{
    conflicts::Rules,
    memberships::{Memberships, Regrouping},
};
use crate::{
    Change, ChangeSet, ChangeState, Cid, Effect, Entry, Property, Result, Series, Snapshot, State, Tables, Values,
    indexes::{self, Indexes},
    replication::Author,
};

/// `database` holds what `base` does, or is its own. Returns how many entries were written or removed. After an error,
/// none was.
pub fn apply(base: &Snapshot, changes: &ChangeSet, database: &Connection) -> Result<usize, Failure> {
    if changes.changes.is_empty() {
        return Ok(0);
    }
    let (mut rules, mut regrouping) = (Rules::new(base.whole()?, changes)?, Regrouping::new(base));
    let is_structural = |name: &str| ["class", "member"].contains(&name) || Property::Local.holds_of(name);
    for (&uuid, change) in &changes.changes {
        if change.touches(|name| is_structural(name) || Property::Unique.holds_of(name)) {
            let entry = changes.result(uuid, base.get(uuid)?).filter(Entry::is_live);
            entry.iter().try_for_each(|entry| rules.check(entry, change))?;
            regrouping.note(uuid, entry.as_ref(), change);
        }
    }
    refuse(rules.conflicts)?;
    write(base, changes, &regrouping.finish(), database).map_err(|error| error.unwritten("merged"))
}

fn write(base: &Snapshot, changes: &ChangeSet, memberships: &Memberships, database: &Connection) -> Result<usize> {
    let transaction = database.unchecked_transaction()?;
    let (now, mut written) = (base.next_change(changes.latest)?, 0);
    let mut stamps = BTreeSet::from([now]);
    let is_tested = base.domain.series.is_some_and(Series::is_tested);
    let mut indexes = is_tested.then(|| Indexes::open(database)).transpose()?;
    let mut last_id = base.rows.ids().max().unwrap_or(0);
    for uuid in changes.changes.keys().copied().chain(memberships.concerned()).collect::<BTreeSet<_>>() {
        let (stored, effect) = (base.get(uuid)?, changes.changes.get(&uuid).map(|change| change.effect));
        let mut entry = changes.result(uuid, stored.clone());
        // A row that is only removed would stay on every other member.
        if base.author.is_some() && entry.is_none() {
            entry.clone_from(&stored);
            entry.iter_mut().filter(|it| it.is_live()).for_each(|it| it.set_recycled(true));
        }
        let id = base.rows.id(uuid).unwrap_or(last_id + 1);
        match &mut entry {
            Some(entry) => {
                memberships.derive(entry);
                let Some(state) = stamp(entry, stored.as_ref(), effect, now, base.author)? else { continue };
                let is_authors = |change: &&Cid| base.author.is_some() && change.server == now.server;
                stamps.extend(state.changes.values().filter(is_authors));
                database.put_entry(Some(id), &entry.encode(&state)?)?
            }
            None if stored.is_none() => continue,
            None => database.run("DELETE FROM id2entry WHERE id = ?1", [id])?,
        }
        indexes.iter_mut().try_for_each(|it| it.update(id, stored.as_ref(), entry.as_ref()))?;
        (written, last_id) = (written + 1, last_id.max(id));
    }
    if written > 0 {
        indexes.map_or_else(|| indexes::leave_to_kanidm(database), Indexes::flush)?;
        for change in &stamps {
            database.run("INSERT OR REPLACE INTO ruv (cid) VALUES (?1)", [serde_json::to_string(change)?])?;
        }
        let last = stamps.last().unwrap_or(&now).at;
        database.execute("INSERT OR REPLACE INTO db_op_ts (id, data) VALUES (1, ?1)", [serde_json::to_vec(&last)?])?;
    }
    transaction.commit()?;
    Ok(written)
}

/// Marks what differs from `stored` as changed at `now`, or as early as `author` can. Nothing, if nothing does.
///
/// The other side's change IDs cannot be kept: a refresh fails if an entry is ahead of its supplier's RUV.
fn stamp(
    entry: &mut Entry,
    stored: Option<&Entry>,
    effect: Option<Effect>,
    now: Cid,
    author: Option<Author>,
) -> Result<Option<ChangeState>> {
    let (mut state, changed): (_, Vec<_>) = match (effect, stored.filter(|it| it.state() != State::Tombstone)) {
        (Some(Effect::Adds { made }), _) => {
            (ChangeState { made, changes: [].into() }, entry.attributes.keys().cloned().collect())
        }
        (_, Some(stored)) if let Some(change) = Change::between(Some(stored), Some(entry))? => {
            (stored.change_state()?, change.edits.into_iter().map(|edit| edit.attribute).collect())
        }
        _ => return Ok(None),
    };
    // Kanidm renews an entry's classes unasked, which must not put it back where it was.
    let moves = stored.is_none_or(|stored| stored.state() != entry.state());
    for attribute in changed.into_iter().filter(|name| !Property::Local.holds_of(name)) {
        let early = author
            .filter(|_| !moves || &*attribute != "class")
            .map(|it| it.after(state.changes.get(&attribute).copied(), now.at.0));
        state.changes.insert(attribute, early.unwrap_or(now));
        entry.set("last_modified_cid", Values::of_change(now));
    }
    Ok(Some(state))
}
