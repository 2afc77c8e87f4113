//! Gives a copy of the primary's database the writes that its secondaries had yet to pass on.
//!
//! It follows Kanidm's replication: the later change to an attribute wins, and what is revoked stays revoked.

use std::collections::BTreeMap;

use model::{Failure, Reason};
use rusqlite::Connection;

use super::{Notes, merge::Merge};
use crate::{ChangeState, Entry, Result, Snapshot, apply, credentials};

type Version = (ChangeState, Entry);

/// `entries` are the secondaries' own versions. Returns how many entries of `primary` have changed.
pub fn catch_up<'a>(primary: Connection, entries: impl IntoIterator<Item = &'a [u8]>) -> Result<usize, Failure> {
    let (base, mut newest) = (Snapshot::read(primary)?, BTreeMap::new());
    let version = |entry: Entry| entry.change_state().map(|state| (state, entry));
    for json in entries {
        let theirs = version(Entry::parse(json)?)?;
        let uuid = theirs.1.uuid;
        let ours = newest.remove(&uuid).map(Ok).or(base.get(uuid)?.map(version)).transpose()?;
        newest.extend(reconcile(ours, theirs)?.map(|version| (uuid, version)));
    }
    let source = Snapshot::of(newest.values().map(|(state, entry)| (state, entry)))?;
    let changes = Merge::from_today(&base, &source, newest.into_keys().collect()).changes(&mut Notes::default());
    changes.and_then(|changes| apply(&base, &changes, &base.database)).map_err(|failure| match failure.reason {
        Reason::MergeConflict => clash(&format!("they conflict with its own. {failure}")),
        _ => failure,
    })
}

/// Nothing, for a tombstone: each server makes and reaps its own.
fn reconcile(ours: Option<Version>, (their_state, theirs): Version) -> Result<Option<Version>, Failure> {
    let (mut state, mut ours) = match ours {
        Some((_, ours)) if ours.has_class("tombstone") => return Ok(None),
        ours if theirs.has_class("tombstone") => return Ok(ours),
        None => return Ok(Some((their_state, theirs))),
        Some((state, ours)) if state.made != their_state.made => {
            return Err(clash(&format!("both have made the entry {}.", ours.uuid)));
        }
        Some(ours) => ours,
    };
    for (attribute, change) in their_state.changes {
        let is_later = state.changes.get(&attribute).is_none_or(|own| change > *own);
        let [later, earlier] = if is_later { [&theirs, &ours] } else { [&ours, &theirs] }.map(|it| it.get(&attribute));
        let united = later.zip(earlier).and_then(|(later, earlier)| credentials::unite(later, earlier));
        ours.set(&attribute, united.or(later.cloned()));
        state.changes.extend(is_later.then_some((attribute, change)));
    }
    // It says which dynamic groups the entry is in, if only the secondary has it live.
    if ours.get("directmemberof").is_none() {
        ours.set("directmemberof", theirs.get("directmemberof").cloned());
    }
    Ok(Some((state, ours)))
}

fn clash(why: &str) -> Failure {
    let way_out = "The secondaries pass them on once they run again. Then restore again. To lose them instead, restore with spec.allow: [UnreplicatedWrites].";
    let message = format!("The secondaries' last writes cannot be given to the primary: {why} {way_out}");
    Failure::new(Reason::UnreplicatedWrites, message)
}
