//! Takes access back out of a result, by giving those parts of it today's state again.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use rusqlite::Connection;
use uuid::Uuid;

use super::{
    directory::Directory,
    draft::Draft,
    graft::{Edit, Graft},
    keeping::Keeping,
    store,
};
use crate::{
    kanidm::{
        attributes::Role,
        grant::{Grant, Part},
        references::References,
    },
    model::Failure,
};

pub fn withhold(today: &Connection, result: &Connection, grants: &[Grant]) -> Result<(), Failure> {
    let (today, base) = (Directory::read(today)?, Directory::read(result)?);
    let mut take: BTreeSet<_> = grants.iter().filter(|it| it.part == Part::Entry).map(|it| it.entry).collect();
    let memorials = today.dependents.iter().filter(|it| it.is_memorial && take.contains(&it.owner));
    take.extend(memorials.map(|it| it.uuid).collect::<Vec<_>>());

    let mut parts = BTreeMap::<Uuid, Vec<&Part>>::new();
    grants
        .iter()
        .filter(|it| !take.contains(&it.entry))
        .for_each(|it| parts.entry(it.entry).or_default().push(&it.part));
    let now = store::next_change(result, Timestamp::UNIX_EPOCH)?;
    let keeping = Keeping { today: &today, allows_recovery: true, series: base.series, now };
    let mut graft = Graft::from_today(&base, &today, take);
    for (uuid, parts) in parts {
        let edit: Edit = Box::new(move |entry, today, graft| {
            parts.iter().for_each(|part| take_back(part, entry, today, keeping, graft));
        });
        graft.edits.insert(uuid, edit);
    }
    store::apply(&graft).map(drop)
}

/// `today` is nothing for an entry that comes back.
fn take_back(part: &Part, entry: &mut Draft, today: Option<&Draft>, keeping: Keeping, graft: &Graft) {
    let todays = |attribute: &str| today?.get(attribute);
    match part {
        Part::Entry => {}
        Part::Reference(attribute, target) => {
            let Some(mut references) = entry.get(attribute).and_then(References::read) else { return };
            references.items.retain(|(named, _)| named != target);
            let todays = todays(attribute).and_then(References::read).into_iter().flat_map(|it| it.items);
            references.items.extend(todays.filter(|(named, _)| named == target));
            entry.set(attribute, references.into_stored());
        }
        Part::Attribute(attribute) => match (Role::of(attribute, entry.get(attribute).or(todays(attribute))), today) {
            (role, Some(today)) if role.is_kept() || role == Role::Mail => {
                keeping.keep(today, entry, graft, |it| it == role)
            }
            (role, _) => {
                entry.set(attribute, todays(attribute));
                if role == Role::AccountPolicy && todays(attribute).is_some() {
                    entry.set_class("account_policy", true);
                }
            }
        },
    }
}
