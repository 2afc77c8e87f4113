//! The values that a diff may show. Any other attribute is shown as changed, and no more.

use std::collections::BTreeSet;

use itertools::Itertools;
use model::AttributeDiff;
use uuid::Uuid;

use crate::{Edit, Entry, Role, Snapshot, Value, credentials};

/// An edit, with what can be shown of it.
pub struct Changed<'a> {
    pub edit: &'a Edit,
    pub name: &'a str,
    pub role: Role,
    pub removed: Vec<Shown>,
    pub added: Vec<Shown>,
}

/// An entry is told by its UUID, so that one which was only renamed is no change to those that name it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Shown {
    pub entry: Option<Uuid>,
    pub rest: Box<str>,
}

impl<'a> Changed<'a> {
    /// `entries` are those before and after the edit.
    pub fn new(edit: &'a Edit, entries: [Option<&Entry>; 2]) -> Self {
        let (name, role) = (&*edit.attribute, edit.role());
        let shown = |values: &[Value], entry: Option<&Entry>| -> BTreeSet<_> {
            let has_choice = entry.is_some_and(|entry| entry.values(name).len() > 1);
            values.iter().filter_map(|value| Shown::of(name, role, value, has_choice)).collect()
        };
        let (mut old, mut new) = (shown(&edit.removed, entries[0]), shown(edit.added(), entries[1]));
        new.retain(|value| !old.remove(value));
        Self { edit, name, role, removed: old.into_iter().collect(), added: new.into_iter().collect() }
    }

    pub fn diff(&self, live: &Snapshot, staged: &Snapshot) -> AttributeDiff {
        let texts = |values: &[Shown], side| values.iter().map(|value| value.text(side)).sorted_unstable().collect();
        let (removed, added) = (texts(&self.removed, live), texts(&self.added, staged));
        AttributeDiff { name: self.name.to_owned(), removed, added }
    }
}

impl Shown {
    /// Nothing, for a value that may be secret and has no label.
    pub fn of(attribute: &str, role: Role, value: &Value, has_choice: bool) -> Option<Self> {
        if !role.is_public() {
            return Some(Self { entry: None, rest: credentials::Credential::of(value).label()?.into() });
        }
        let rest = match value {
            Value::Reference(_) => String::new(),
            Value::ScopeMap(map) => format!(": {}", map.scopes.iter().join(" ")),
            Value::Claim(claim) => {
                claim.group.map(|_| format!(": {}={}", claim.name, claim.values.iter().join(",")))?
            }
            Value::Mail { address, is_primary: true } if has_choice => format!("{address} (primary)"),
            Value::Text(class) if attribute == "class" && &**class == "memberof" => return None,
            Value::Number(code) if attribute == "credential_type_minimum" => {
                let names = [(0, "any"), (10, "mfa"), (20, "passkey"), (30, "attested_passkey")];
                let name = names.iter().find(|(known, _)| code.as_u64() == Some(*known));
                name.map_or_else(|| code.to_string(), |(_, name)| (*name).to_owned())
            }
            other => other.text()?,
        };
        Some(Self { entry: value.target(), rest: rest.into() })
    }

    /// Such as `staff: email openid`, or `staff: role=editor`.
    pub fn text(&self, side: &Snapshot) -> String {
        self.entry.map(|uuid| side.label(uuid)).unwrap_or_default() + &self.rest
    }
}
