//! Gives a copy of the primary's database the writes that its secondaries had yet to pass on.
//!
//! It follows Kanidm's replication: the later change to an attribute wins, and what is revoked stays revoked.

use std::collections::{BTreeMap, btree_map};

use rusqlite::Connection;

use super::{
    directory::{Directory, unknown_form, unreadable},
    draft::Draft,
    graft::Graft,
    store,
};
use crate::{
    kanidm::{attributes::Role, credentials, database::EntryTable},
    model::{Failure, Reason},
};

/// `entries` are the secondaries' own versions. Returns how many entries of `primary` have changed.
pub fn catch_up<'a>(primary: &Connection, entries: impl IntoIterator<Item = &'a [u8]>) -> Result<usize, Failure> {
    let base = Directory::read(primary)?;
    let mut newest = BTreeMap::new();
    for json in entries {
        let theirs = Draft::parse(json).ok_or_else(unknown_form)?;
        let ours = match newest.entry(theirs.uuid) {
            btree_map::Entry::Occupied(known) => Some(known.remove()),
            btree_map::Entry::Vacant(_) => base.get(theirs.uuid)?,
        };
        newest.extend(reconcile(ours, theirs)?.map(|entry| (entry.uuid, entry)));
    }

    let donor = Connection::open_in_memory().map_err(unreadable)?;
    let mut table = EntryTable::create(&donor).map_err(unreadable)?;
    newest
        .values()
        .try_for_each(|entry| table.add(&entry.to_json().map_err(|_| unknown_form())?).map_err(unreadable))?;
    table.finish().map_err(unreadable)?;
    let merged = store::apply(&Graft::from_today(&base, &Directory::read(&donor)?, newest.into_keys().collect()));
    merged.map(|merged| merged.written).map_err(|failure| match failure.reason {
        Reason::MergeConflict => clash(&format!("they conflict with its own. {failure}")),
        _ => failure,
    })
}

/// Nothing, for a tombstone: each server makes and reaps its own.
fn reconcile(ours: Option<Draft>, theirs: Draft) -> Result<Option<Draft>, Failure> {
    let mut ours = match ours {
        Some(ours) if ours.has_class("tombstone") => return Ok(None),
        ours if theirs.has_class("tombstone") => return Ok(ours),
        None => return Ok(Some(theirs)),
        Some(ours) if ours.made != theirs.made => {
            return Err(clash(&format!("both have made the entry {}.", ours.uuid)));
        }
        Some(ours) => ours,
    };
    for (attribute, &change) in &theirs.changes {
        let is_later = ours.changes.get(attribute).is_none_or(|own| change > *own);
        let (later, earlier) = if is_later { (&theirs, &ours) } else { (&ours, &theirs) };
        let (later, earlier) = (later.get(attribute), earlier.get(attribute));
        let united = later.zip(earlier).filter(|(later, earlier)| later != earlier);
        let united = united.and_then(|(later, earlier)| credentials::unite(Role::of(attribute, None), later, earlier));
        ours.set(attribute, united.or(later.map(str::to_owned)));
        if is_later {
            ours.changes.insert(attribute.clone(), change);
        }
    }
    // It says which dynamic groups the entry is in, if only the secondary has it live.
    if ours.get("directmemberof").is_none() {
        ours.set("directmemberof", theirs.get("directmemberof"));
    }
    Ok(Some(ours))
}

fn clash(why: &str) -> Failure {
    let way_out = "The secondaries pass them on once they run again. Then restore again. To lose them instead, restore with spec.allow: [UnreplicatedWrites].";
    Failure::new(
        Reason::UnreplicatedWrites,
        format!("The secondaries' last writes cannot be given to the primary: {why} {way_out}"),
    )
}
