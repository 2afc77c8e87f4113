//! Writes a [`ChangeSet`] in one transaction, as one change of that server's.

mod conflicts;

mod memberships;

use std::collections::BTreeSet;

use model::{Failure, Reason};
use rusqlite::{Connection, params};

pub use self::conflicts::refuse;
use self::{
    conflicts::Rules,
    memberships::{Memberships, Regrouping},
};
use crate::{
    Change, ChangeSet, ChangeState, Cid, Effect, Entry, Result, Series, Snapshot, Values,
    attributes::Attribute,
    entry::State,
    indexes::{self, Indexes},
};

/// `database` holds what `base` does, or is its own. Returns how many entries were written or removed. After an error,
/// none was.
pub fn apply(base: &Snapshot, changes: &ChangeSet, database: &Connection) -> Result<usize, Failure> {
    if changes.changes.is_empty() {
        return Ok(0);
    }
    let (mut rules, mut regrouping) = (Rules::new(base.whole()?, changes)?, Regrouping::new(base));
    let is_structural = |name: &str| ["class", "member"].contains(&name) || Attribute::named(name).is_local;
    for (&uuid, change) in &changes.changes {
        if change.touches(|name| is_structural(name) || Attribute::named(name).is_unique) {
            let entry = changes.result(uuid, base.get(uuid)?).filter(Entry::is_live);
            entry.iter().try_for_each(|entry| rules.check(entry, change))?;
            regrouping.note(uuid, entry.as_ref(), change);
        }
    }
    refuse(rules.conflicts)?;
    write(base, changes, &regrouping.finish(), database).map_err(|error| {
        let reason = if error.is_disk_full() { Reason::InsufficientSpace } else { Reason::VolumeUnusable };
        Failure::new(
            reason,
            format!("Cannot write the merged database: {error}. Check the volume's health and free space."),
        )
    })
}

fn write(base: &Snapshot, changes: &ChangeSet, memberships: &Memberships, database: &Connection) -> Result<usize> {
    let transaction = database.unchecked_transaction()?;
    let (now, mut written) = (base.next_change(changes.latest)?, 0);
    let is_tested = base.domain.series.is_some_and(Series::is_tested);
    let mut indexes = is_tested.then(|| Indexes::open(database)).transpose()?;
    let mut last_id = base.rows.iter().map(|row| row.id).max().unwrap_or(0);
    for uuid in changes.changes.keys().copied().chain(memberships.concerned()).collect::<BTreeSet<_>>() {
        let (stored, effect) = (base.get(uuid)?, changes.changes.get(&uuid).map(|change| change.effect));
        let mut entry = changes.result(uuid, stored.clone());
        let id = base.find(uuid).map_or(last_id + 1, |row| row.id);
        match &mut entry {
            Some(entry) => {
                memberships.derive(entry);
                let Some(state) = stamp(entry, stored.as_ref(), effect, now)? else { continue };
                let mut statement =
                    database.prepare_cached("INSERT OR REPLACE INTO id2entry (id, data) VALUES (?1, ?2)")?;
                statement.execute(params![id, entry.encode(&state)?])?
            }
            None if stored.is_none() => continue,
            None => database.execute("DELETE FROM id2entry WHERE id = ?1", [id])?,
        };
        indexes.iter_mut().try_for_each(|it| it.update(id, stored.as_ref(), entry.as_ref()))?;
        (written, last_id) = (written + 1, last_id.max(id));
    }
    if written > 0 {
        indexes.map_or_else(|| indexes::leave_to_kanidm(database), Indexes::flush)?;
        database.execute("INSERT OR REPLACE INTO ruv (cid) VALUES (?1)", [serde_json::to_string(&now)?])?;
        database
            .execute("INSERT OR REPLACE INTO db_op_ts (id, data) VALUES (1, ?1)", [serde_json::to_vec(&now.at)?])?;
    }
    transaction.commit()?;
    Ok(written)
}

/// Marks what differs from `stored` as changed at `now`. Nothing, if nothing does.
///
/// The other side's change IDs cannot be kept: a refresh fails if an entry is ahead of its supplier's RUV.
fn stamp(entry: &mut Entry, stored: Option<&Entry>, effect: Option<Effect>, now: Cid) -> Result<Option<ChangeState>> {
    let (mut state, changed): (_, Vec<_>) = match (effect, stored.filter(|it| it.state() != State::Tombstone)) {
        (Some(Effect::Adds { made }), _) => {
            (ChangeState { made, changes: [].into() }, entry.attributes.keys().cloned().collect())
        }
        (_, Some(stored)) if let Some(change) = Change::between(Some(stored), Some(entry))? => {
            (stored.change_state()?, change.edits.into_iter().map(|edit| edit.attribute).collect())
        }
        _ => return Ok(None),
    };
    for attribute in changed.into_iter().filter(|name| !Attribute::named(name).is_local) {
        state.changes.insert(attribute, now);
        entry.set("last_modified_cid", Values::of_change(now));
    }
    Ok(Some(state))
}
