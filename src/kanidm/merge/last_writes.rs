//! Gives a copy of the primary's database the writes that its secondaries had yet to pass on.
//!
//! It follows Kanidm's replication: the later change to an attribute wins, and what is revoked stays revoked.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{
    directory::{Directory, unknown_form, unreadable},
    draft::Draft,
    graft::{Graft, Side},
    store,
};
use crate::{
    kanidm::{
        backup::entry::{field, syntax_of, values_of},
        database::EntryTable,
    },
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
    let (donor, take, pinned) = (&Directory::read(&donor)?, newest.into_keys().collect(), &BTreeSet::new());
    let merged = store::apply(&Graft { base: &base, donor, now: Side::Donor, take, pinned, keeps_credentials: false });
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
        let united = later.zip(earlier).filter(|(later, earlier)| later != earlier).and_then(unite);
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

/// Sessions, keys and reset tokens are kept from both sides. Nothing, for any other attribute.
fn unite((later, earlier): (&str, &str)) -> Option<String> {
    let syntax = syntax_of(later)?;
    // A value's ID, and how far it is on its way to being revoked.
    let read: fn(&Value) -> Option<(String, u8)> = match syntax {
        "AS" | "OZ" => {
            |session| Some((field(session, "u")?.to_string(), field(session, "e")?.get("ra").is_some().into()))
        }
        "KI" => |key| {
            let status = field(key, "status")?;
            Some((field(key, "id")?.to_string(), u8::from(status != "Valid") + u8::from(status == "Revoked")))
        },
        "IT" => |token| Some((token.get(0)?.to_string(), token.get(1)?.get("c").is_some().into())),
        _ => return None,
    };
    let mut united = BTreeMap::new();
    for value in [later, earlier].into_iter().flat_map(values_of::<Value>) {
        let (id, rank) = read(&value)?;
        if united.get(&id).is_none_or(|(known, _)| rank > *known) {
            united.insert(id, (rank, value));
        }
    }
    Some(json!({syntax: united.into_values().map(|(_, value)| value).collect::<Vec<_>>()}).to_string())
}

fn clash(why: &str) -> Failure {
    let way_out = "The secondaries pass them on once they run again. Then restore again.";
    Failure::new(
        Reason::UnreplicatedWrites,
        format!("The secondaries' last writes cannot be given to the primary: {why} {way_out}"),
    )
}
