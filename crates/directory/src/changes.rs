//! How two states of a directory differ, value by value.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use uuid::Uuid;

use crate::{Attribute, Cid, Entry, Result, Role, State, Value, Values, credentials};

#[derive(Default)]
pub struct ChangeSet {
    pub changes: BTreeMap<Uuid, Change>,
    /// The time of the last change that it builds on.
    pub latest: Timestamp,
    /// It brings today's data into the backup's, and not the other way round.
    pub is_todays: bool,
}

/// What happens to one entry.
pub struct Change {
    pub effect: Effect,
    /// By the attribute's name.
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Adds { made: Cid },
    Edits,
    Removes,
}

pub struct Edit {
    pub attribute: Box<str>,
    pub removed: Vec<Value>,
    pub added: Option<Values>,
}

impl ChangeSet {
    /// Notes what turns `old` into `new`. Each server makes and reaps its own tombstones, so none is written.
    pub fn add(&mut self, old: Option<&Entry>, new: Option<&Entry>) -> Result<()> {
        let is_tombstone = |entry: &Entry| entry.state() == State::Tombstone;
        let (Some(entry), false) = (new.or(old), new.is_some_and(is_tombstone)) else { return Ok(()) };
        if let Some(change) = Change::between(old.filter(|old| new.is_none() || !is_tombstone(old)), new)? {
            for version in old.into_iter().chain(new) {
                self.latest = version.change_state()?.all().map(|it| it.at.0).fold(self.latest, Timestamp::max);
            }
            self.changes.insert(entry.uuid, change);
        }
        Ok(())
    }

    /// What becomes of the entry with this UUID.
    pub fn result(&self, uuid: Uuid, old: Option<Entry>) -> Option<Entry> {
        let Some(Change { effect, edits }) = self.changes.get(&uuid) else { return old };
        let mut entry = match effect {
            Effect::Adds { .. } => Entry::new(uuid),
            Effect::Edits => old?,
            Effect::Removes => return None,
        };
        for Edit { attribute, removed, added } in edits {
            let removed: HashSet<_> = removed.iter().collect();
            entry.remove_if(attribute, |value| removed.contains(value));
            added.iter().for_each(|added| entry.add(attribute, added, added.items.iter().cloned()));
        }
        Some(entry)
    }
}

impl Change {
    /// Nothing, if the two versions have the same values.
    pub fn between(old: Option<&Entry>, new: Option<&Entry>) -> Result<Option<Self>> {
        let effect = match (old, new) {
            (None, Some(new)) => Effect::Adds { made: new.change_state()?.made },
            (_, Some(_)) => Effect::Edits,
            (_, None) => Effect::Removes,
        };
        let names: BTreeSet<&str> =
            old.into_iter().chain(new).flat_map(|it| it.attributes.keys()).map(|it| &**it).collect();
        // Whoever writes the change sets these.
        let is_stamp =
            |name: &str| name == "last_modified_cid" || (name == "created_at_cid" && effect == Effect::Edits);
        let edit = |name| Edit::between(name, old.and_then(|it| it.get(name)), new.and_then(|it| it.get(name)));
        let edits: Vec<_> = names.into_iter().filter(|name| !is_stamp(name)).filter_map(edit).collect();
        Ok((!edits.is_empty()).then_some(Self { effect, edits }))
    }

    /// The edits that someone has made, and not a login or the server.
    pub fn deliberate(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|edit| !edit.is_bookkeeping())
    }

    /// Whether the entry comes or goes, or one of these attributes changes.
    pub fn touches(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.effect != Effect::Edits || self.edits.iter().any(|edit| is_wanted(&edit.attribute))
    }
}

impl Edit {
    pub(crate) fn between(attribute: &str, old: Option<&Values>, new: Option<&Values>) -> Option<Self> {
        if old == new {
            return None;
        }
        let only_in = |ours: Option<&Values>, theirs: Option<&Values>| {
            let theirs = theirs.filter(|theirs| ours.is_some_and(|ours| ours.syntax == theirs.syntax));
            let known: HashSet<_> = theirs.iter().flat_map(|it| &it.items).collect();
            Vec::from_iter(ours.iter().flat_map(|it| &it.items).filter(|value| !known.contains(value)).cloned())
        };
        let (mut removed, mut added) = (only_in(old, new), only_in(new, old));
        if !removed.is_empty() && !added.is_empty() {
            let [gone, come] = [&removed, &added].map(|values| Vec::from_iter(values.iter().filter_map(Value::json)));
            removed.retain(|value| value.json().is_none_or(|json| !come.contains(&json)));
            added.retain(|value| value.json().is_none_or(|json| !gone.contains(&json)));
        }
        let added = new.and_then(|new| new.with(added));
        (added.is_some() || !removed.is_empty()).then(|| Self { attribute: attribute.into(), removed, added })
    }

    pub fn added(&self) -> &[Value] {
        self.added.as_ref().map_or(&[], |values| &values.items)
    }

    pub(crate) fn role(&self) -> Role {
        Attribute::of(&self.attribute, if self.removed.is_empty() { self.added() } else { &self.removed }).role
    }

    /// The credentials that work afterwards, and did not before.
    pub(crate) fn gained(&self) -> Vec<credentials::Credential<'_>> {
        credentials::gained(&self.removed, self.added())
    }

    pub(crate) fn lost(&self) -> Vec<credentials::Credential<'_>> {
        credentials::gained(self.added(), &self.removed)
    }

    fn is_bookkeeping(&self) -> bool {
        match (&*self.attribute, self.role()) {
            ("uuid", _) => true,
            // It comes with an entry's first group.
            ("class", _) => self.removed.iter().chain(self.added()).all(|class| class.as_str() == Some("memberof")),
            (_, Role::Credential(_)) => self.gained().is_empty() && self.lost().is_empty(),
            (_, role) => role.is_bookkeeping(),
        }
    }
}
