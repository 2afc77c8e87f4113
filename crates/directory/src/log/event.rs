//! The smallest change that can be taken back by itself. A staged revert and an undo store these, secrets included.

use std::{collections::HashMap, slice};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Attribute, Edit, Entry, Property, Role, Value, Values, codec::Syntax, credentials};

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub(crate) entry: Uuid,
    pub(crate) deed: Deed,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Deed {
    Created,
    Revived,
    Deleted {
        /// Its last version, as Kanidm stores it. The recycle bin may have dropped it by the time of a revert.
        last: String,
        /// What its deletion took from other entries.
        references: Vec<(Uuid, ValueEdit)>,
    },
    Edited(ValueEdit),
    /// The entry was made and edited between two states, so neither has the earlier value.
    Overwritten(ValueEdit),
}

/// One value of one attribute comes, goes or is replaced.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValueEdit {
    pub attribute: Box<str>,
    pub syntax: Syntax,
    /// The attribute has no room for another value.
    pub is_single: bool,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Event {
    /// The value that it changes, unless it is of the whole entry.
    pub(crate) fn edit(&self) -> Option<&ValueEdit> {
        if let Deed::Edited(edit) | Deed::Overwritten(edit) = &self.deed { Some(edit) } else { None }
    }

    /// Its entry, and any that its value names, such as a group's member.
    pub(crate) fn concerned(&self) -> impl Iterator<Item = Uuid> {
        [self.entry].into_iter().chain(self.edit().and_then(ValueEdit::target))
    }
}

impl ValueEdit {
    pub fn split(edit: &Edit, old: Option<&Entry>, new: &Entry) -> Vec<Self> {
        let versions = || old.into_iter().chain([new]).filter_map(|entry| entry.get(&edit.attribute));
        let Some(syntax) = versions().next().map(|values| &values.syntax) else { return Vec::new() };
        let is_single = !Property::Set.holds_of(&edit.attribute) && versions().all(|values| values.items.len() <= 1);
        let blank =
            Self { attribute: edit.attribute.clone(), syntax: syntax.clone(), is_single, before: None, after: None };
        let mut edits = HashMap::new();
        let values = edit.removed.iter().map(|it| (it, false)).chain(edit.added().iter().map(|it| (it, true)));
        for (value, is_added) in values {
            let edit = edits.entry((!is_single).then(|| value.key())).or_insert_with(|| blank.clone());
            *(if is_added { &mut edit.after } else { &mut edit.before }) = Some(value.clone());
        }
        edits.into_values().filter(|it| !Value::are_same(&it.before, &it.after)).collect()
    }

    /// The member leaves the group.
    pub fn leaving(member: Uuid) -> Option<Self> {
        let Values { syntax, mut items } = Values::references([member])?;
        Some(Self { attribute: "member".into(), syntax, is_single: false, before: items.pop(), after: None })
    }

    pub fn sides(&self) -> [Option<&Value>; 2] {
        [self.before.as_ref(), self.after.as_ref()]
    }

    pub fn value(&self) -> Option<&Value> {
        self.after.as_ref().or(self.before.as_ref())
    }

    pub fn target(&self) -> Option<Uuid> {
        self.value()?.target()
    }

    pub fn role(&self) -> Role {
        Attribute::of(&self.attribute, self.value().map_or(&[], slice::from_ref)).role
    }

    /// Whether taking it back would let someone in. `allows_recovery`: a mail address gets reset links.
    pub fn revokes(&self, allows_recovery: bool) -> bool {
        let times = |unset| self.sides().map(|it| it.and_then(Value::as_time).unwrap_or(unset));
        match self.role() {
            Role::Credential(_) => self.before.is_some(),
            Role::Mail => allows_recovery && self.after.is_none(),
            Role::Badlist => self.before.is_none(),
            Role::Validity if &*self.attribute == "account_expire" => !times(Timestamp::MAX).is_sorted(),
            // Recovering an account makes it valid from that moment, which locks nothing.
            Role::Validity => times(Timestamp::MIN).is_sorted() && times(Timestamp::MIN)[1] > Timestamp::now(),
            _ => false,
        }
    }
}

impl Value {
    /// Tells it from the other values of its attribute, whatever else of it changes. It is no secret.
    pub(crate) fn key(&self) -> Self {
        match self {
            Self::Mail { address, .. } => Self::Text(address.clone()),
            Self::ScopeMap(map) => Self::Reference(map.group),
            Self::Claim(claim) => Self::Text(format!("{} {}", claim.name, claim.group.unwrap_or_default()).into()),
            Self::Secret(_) => Self::Text(credentials::Credential::of(self).digest().into()),
            other => other.clone(),
        }
    }

    /// What a login rewrites inside a credential is no difference.
    pub(crate) fn are_same(one: &Option<Self>, other: &Option<Self>) -> bool {
        let gains = |a, b| !credentials::gained(slice::from_ref(a), slice::from_ref(b)).is_empty();
        match one.as_ref().zip(other.as_ref()) {
            Some((a @ Self::Secret(_), b)) => !gains(a, b) && !gains(b, a),
            Some((a @ Self::Opaque(_), b)) => a.json() == b.json(),
            _ => one == other,
        }
    }
}
