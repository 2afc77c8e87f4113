//! Takes access back out of a result, by giving those parts of it today's state again.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;
use model::Failure;

use super::{
    Notes,
    credentials::Keeping,
    merge::{LastEdit, Merge},
};
use crate::{
    ChangeSet, Entry, Result, Role, Snapshot,
    report::{Grant, Part},
};

pub fn withhold(today: &Snapshot, result: &Snapshot, grants: &[Grant]) -> Result<ChangeSet, Failure> {
    let mut take: BTreeSet<_> = grants.iter().filter(|it| it.part == Part::Entry).map(|it| it.entry).collect();
    take.extend(today.memorials(|owner| take.contains(&owner)));
    let parts = grants.iter().filter(|it| !take.contains(&it.entry)).map(|it| (it.entry, &it.part)).into_group_map();

    let now = result.next_change(Timestamp::UNIX_EPOCH)?;
    let keeping = Keeping { today, allows_recovery: true, series: result.domain.series, now };
    let mut merge = Merge::from_today(result, today, take);
    for (uuid, parts) in parts {
        let edit: LastEdit = Box::new(move |entry, today, merge| {
            parts.iter().try_for_each(|part| take_back(part, entry, today, keeping, merge))
        });
        merge.last_edits.insert(uuid, edit);
    }
    merge.changes(&mut Notes::default())
}

/// `today` is nothing for an entry that comes back.
fn take_back(part: &Part, entry: &mut Entry, today: Option<&Entry>, keeping: Keeping, merge: &Merge) -> Result<()> {
    let todays = |attribute: &str| today?.get(attribute);
    match part {
        Part::Entry => {}
        Part::Reference(attribute, target) => {
            entry.remove_if(attribute, |value| value.target() == Some(*target));
            if let Some(todays) = todays(attribute) {
                entry.add(attribute, todays, todays.items.iter().filter(|it| it.target() == Some(*target)).cloned());
            }
        }
        Part::Attribute(attribute) => match (entry.role(attribute), today) {
            (role, Some(today)) if role.is_kept() || role == Role::Mail => {
                keeping.keep(today, entry, merge, |it| it == role)?;
            }
            (role, _) => {
                entry.set(attribute, todays(attribute).cloned());
                if role == Role::AccountPolicy && todays(attribute).is_some() {
                    entry.set_class("account_policy", true);
                }
            }
        },
    }
    Ok(())
}
