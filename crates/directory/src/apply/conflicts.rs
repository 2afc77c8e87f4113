//! The rules of the directory that a change could break.

use std::collections::{BTreeMap, BTreeSet};

use model::{Failure, Reason, text::private};
use uuid::{Uuid, uuid};

use crate::{Change, ChangeSet, Entry, FIRST_DYNAMIC, Result, Snapshot, Unique, digest_of};

const SYSTEM_CONFIG: Uuid = uuid!("00000000-0000-0000-0000-ffffff000027");

pub struct Rules<'a> {
    base: &'a Snapshot,
    changes: &'a ChangeSet,
    config: Option<Entry>,
    /// The unique values that have been added so far.
    added: BTreeMap<u64, Uuid>,
    pub conflicts: Vec<String>,
}

impl<'a> Rules<'a> {
    pub fn new(base: &'a Snapshot, changes: &'a ChangeSet) -> Result<Self> {
        let config = changes.result(SYSTEM_CONFIG, base.get(SYSTEM_CONFIG)?);
        Ok(Self { base, changes, config, added: BTreeMap::new(), conflicts: Vec::new() })
    }

    /// `entry` is live, and is the result of `change`.
    pub fn check(&mut self, entry: &Entry, change: &Change) -> Result<()> {
        let new: Vec<_> = match self.base.is_live(entry.uuid) {
            true => change.edits.iter().flat_map(|edit| Unique::among(&edit.attribute, edit.added())).collect(),
            false => Unique::all(entry).collect(),
        };
        let mut rivals = BTreeSet::from([entry.uuid]);
        for unique in new {
            let mut denied = self.config.iter().flat_map(|config| config.texts("denied_name"));
            if unique.attribute == "name" && entry.uuid >= FIRST_DYNAMIC && denied.any(|name| name == unique.value) {
                self.conflicts.push(format!(
                    "{} would be a denied name. Allow it with kanidm system denied-names remove, or leave that entry out.",
                    private(&unique.value)
                ));
            }
            for rival in self.base.holders(&unique).chain(self.added.insert(digest_of(&unique), entry.uuid)) {
                let rival = self.changes.result(rival, self.base.get(rival)?);
                let rival = rival.filter(|it| it.is_live() && Unique::all(it).any(|its| its == unique));
                if let Some(rival) = rival.filter(|rival| rivals.insert(rival.uuid)) {
                    let [then, now] = if self.changes.is_todays { [&rival, entry] } else { [entry, &rival] };
                    self.conflicts.push(clash(then, now, &unique));
                }
            }
        }
        Ok(())
    }
}

fn clash(then: &Entry, now: &Entry, Unique { attribute, value }: &Unique) -> String {
    let [then, now] = [then, now].map(|entry| format!("{} ({})", private(&entry.label()), entry.uuid));
    let what = match *attribute {
        "hmac_name_history" => "a name that Kanidm keeps reserved".to_owned(),
        _ => format!("the {attribute} {}", private(value)),
    };
    format!(
        "The backup's {then} and today's {now} would both have {what}. Change or delete today's, or put the backup's UUID in spec.except."
    )
}

/// An error, if there are any.
pub fn refuse(conflicts: Vec<String>) -> Result<(), Failure> {
    crate::refuse_briefly(Reason::MergeConflict, conflicts, |more| format!("There are {more} more conflicts."))
}
