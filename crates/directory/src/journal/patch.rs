//! What has become of one entry. It has no `Debug`, because it holds secrets.
//!
//! A backup can fall between two writes of one segment. So a patch gives the same result on any version of the entry
//! since the one that it was made from: it names every attribute that was written, and gives all of its values. Only a
//! long list of references is given as what came and went, with a checksum of the result.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;
use uuid::Uuid;

use crate::{ChangeState, Cid, Error, Property, Result, Role, Stored, Value, Values, codec};

const MANY_REFERENCES: usize = 32;
const STAMP: &str = "last_modified_cid";

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
pub struct Patch {
    pub uuid: Uuid,
    /// What the edits start from, unless that is the entry as it was.
    row: Option<Whole>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    edits: BTreeMap<Box<str>, Edit>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Whole {
    Gone,
    Is(Box<RawValue>),
}

#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
struct Edit {
    change: Option<Cid>,
    values: Option<Whole>,
    references: Option<References>,
}

#[derive(Default, Serialize, Deserialize)]
struct References {
    /// Whether each is there afterwards.
    toggled: BTreeMap<Uuid, bool>,
    checksum: Uuid,
}

pub enum Difference {
    /// None, but for a login's.
    Nothing,
    Patch(Patch),
    /// The later version does not follow from the earlier, so the database has been restored.
    Rewound,
}

impl Patch {
    /// The entry as it is stored, or that it has no row.
    pub fn whole(uuid: Uuid, row: Option<&[u8]>) -> Result<Self> {
        let row = row.map(serde_json::from_slice).transpose()?.map_or(Whole::Gone, Whole::Is);
        Ok(Self { uuid, row: Some(row), edits: BTreeMap::new() })
    }

    /// Two stored versions of one entry. Sessions are left out.
    pub fn between(uuid: Uuid, old: &[u8], new: &[u8]) -> Result<Difference> {
        let (before, after) = (Stored::parse(old)?, Stored::parse(new)?);
        let (earlier, later) = (ChangeState::decode(before.changestate)?, ChangeState::decode(after.changestate)?);
        if later.all().max() < earlier.all().max() {
            return Ok(Difference::Rewound);
        }
        // A tombstone has no change IDs of attributes.
        if earlier.made != later.made || earlier.changes.is_empty() || later.changes.is_empty() {
            return Self::whole(uuid, Some(new)).map(Difference::Patch);
        }
        let is_session = |name: &str| Role::of(name) == Role::Sessions;
        // Kanidm's plugins renew other attributes with a login, and leave their values.
        let was_login =
            later.changes.iter().any(|(name, change)| is_session(name) && Some(*change) == later.all().max());
        let names: BTreeSet<_> = before.attrs.keys().chain(after.attrs.keys()).chain(later.changes.keys()).collect();
        let (mut edits, mut is_news) = (BTreeMap::new(), false);
        for name in names.into_iter().filter(|name| !is_session(name)) {
            let [old, new] = [&before, &after].map(|it| it.attrs.get(name).copied());
            let change = later.changes.get(name).copied().filter(|it| Some(it) != earlier.changes.get(name));
            let differs = !are_same(name, old, new);
            is_news |= (differs && &**name != STAMP) || (change.is_some() && !was_login);
            if differs || change.is_some() || (name.ends_with("memberof") && Property::Local.holds_of(name)) {
                edits.insert(name.clone(), Edit { change, ..Edit::between(old, new) });
            }
        }
        Ok(if is_news { Difference::Patch(Self { uuid, row: None, edits }) } else { Difference::Nothing })
    }

    /// Makes it do what `next` does too.
    pub(super) fn then(&mut self, next: Self) {
        if next.row.is_some() {
            return *self = next;
        }
        for (name, Edit { change, values, references }) in next.edits {
            let edit = self.edits.entry(name).or_default();
            edit.change = change.or(edit.change);
            if values.is_some() {
                (edit.values, edit.references) = (values, None);
            }
            if let Some(References { toggled, checksum }) = references {
                let own = edit.references.get_or_insert_default();
                own.toggled.extend(toggled);
                own.checksum = checksum;
            }
        }
    }

    /// The stored entry afterwards, if it has a row.
    pub fn apply(&self, old: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
        let start = self.row.as_ref().map_or(old, |row| row.get().map(|json| json.get().as_bytes()));
        if self.edits.is_empty() {
            return Ok(start.map(<[u8]>::to_vec));
        }
        let stored = Stored::parse(start.ok_or(Error::Unfitting)?)?;
        let mut state = ChangeState::decode(stored.changestate)?;
        let mut attributes: BTreeMap<_, _> = stored.attrs.iter().map(|(name, it)| (name, (*it).to_owned())).collect();
        for (name, Edit { change, values, references }) in &self.edits {
            state.changes.extend(change.map(|change| (name.clone(), change)));
            let own = attributes.remove(name);
            let mut result = values.as_ref().map_or(own, |whole| whole.get().map(ToOwned::to_owned));
            if let Some(references) = references {
                result = references.apply(result.as_deref())?;
            }
            attributes.extend(result.map(|result| (name, result)));
        }
        codec::join(&attributes, &state).map(Some)
    }

    /// Kanidm has only filled a dynamic group. That is no event, and the group can be huge.
    pub(crate) fn only_fills_group(&self) -> bool {
        let is_derived = |name: &str| name == "class" || Role::of(name) == Role::Derived;
        self.row.is_none() && self.edits.contains_key("dynmember") && self.edits.keys().all(|name| is_derived(name))
    }

    /// The changes that it names.
    pub fn newest_change(&self) -> Option<Cid> {
        let of_row = |row: &RawValue| ChangeState::decode(Stored::parse(row.get().as_bytes()).ok()?.changestate).ok();
        let of_row = self.row.as_ref().and_then(Whole::get).and_then(of_row).and_then(|state| state.all().max());
        self.edits.values().filter_map(|edit| edit.change).chain(of_row).max()
    }

    /// One line of JSON.
    pub fn line(&self) -> Result<Vec<u8>> {
        let mut line = serde_json::to_vec(self)?;
        // A row that came from an indented backup.
        line.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        line.push(b'\n');
        Ok(line)
    }

    pub fn parse(line: &[u8]) -> Result<Self> {
        Ok(serde_json::from_slice(line)?)
    }
}

impl Whole {
    fn get(&self) -> Option<&RawValue> {
        if let Self::Is(json) = self { Some(json) } else { None }
    }
}

impl Edit {
    fn between(old: Option<&RawValue>, new: Option<&RawValue>) -> Self {
        let Some((new, old)) = targets(new).filter(|it| it.len() > MANY_REFERENCES).zip(targets(old)) else {
            return Self { values: Some(new.map_or(Whole::Gone, |it| Whole::Is(it.to_owned()))), ..Self::default() };
        };
        let toggled = old.symmetric_difference(&new).map(|target| (*target, new.contains(target))).collect();
        Self { references: Some(References { toggled, checksum: checksum(&new) }), ..Self::default() }
    }
}

impl References {
    fn apply(&self, old: Option<&RawValue>) -> Result<Option<Box<RawValue>>> {
        let mut all = targets(old).ok_or(Error::Unfitting)?;
        all.retain(|target| !self.toggled.contains_key(target));
        all.extend(self.toggled.iter().filter(|(_, is_there)| **is_there).map(|(target, _)| target));
        if checksum(&all) != self.checksum {
            return Err(Error::Unfitting);
        }
        Values::references(all).as_ref().map(Values::stored).transpose()
    }
}

/// Nothing, unless the values are plain references.
fn targets(stored: Option<&RawValue>) -> Option<BTreeSet<Uuid>> {
    let Some(stored) = stored else { return Some(BTreeSet::new()) };
    let reference = |value| if let Value::Reference(target) = value { Some(target) } else { None };
    Values::decode(stored).ok()?.items.into_iter().map(reference).collect()
}

fn checksum(targets: &BTreeSet<Uuid>) -> Uuid {
    Uuid::from_u128(targets.iter().fold(0, |sum, target| sum.wrapping_add(target.as_u128())))
}

/// Kanidm may write the same values in another order. What cannot be read counts as changed.
fn are_same(name: &str, old: Option<&RawValue>, new: Option<&RawValue>) -> bool {
    let Some((old, new)) = old.zip(new) else { return old.is_none() && new.is_none() };
    let by_value =
        || Some(crate::Edit::between(name, Some(&Values::decode(old).ok()?), Some(&Values::decode(new).ok()?)));
    old.get() == new.get() || (old.get().len() == new.get().len() && matches!(by_value(), Some(None)))
}
