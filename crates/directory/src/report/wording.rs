//! The values that a diff may show. Any other attribute is shown as changed, and no more.

use std::collections::BTreeSet;

use model::AttributeDiff;
use uuid::Uuid;

use crate::{Edit, Entry, Snapshot, Value, attributes::Role, codec::credentials};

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
            match role.is_public() {
                true => values.iter().filter_map(|value| Shown::of(name, value, has_choice)).collect(),
                false => credentials::all(values)
                    .filter_map(|it| Some(Shown { entry: None, rest: it.label()?.into() }))
                    .collect(),
            }
        };
        let (mut old, mut new) = (shown(&edit.removed, entries[0]), shown(edit.added(), entries[1]));
        new.retain(|value| !old.remove(value));
        Self { edit, name, role, removed: old.into_iter().collect(), added: new.into_iter().collect() }
    }

    pub fn diff(&self, live: &Snapshot, staged: &Snapshot) -> AttributeDiff {
        let [removed, added] = [(&self.removed, live), (&self.added, staged)].map(|(values, side)| {
            let mut texts: Vec<_> = values.iter().map(|value| value.text(side)).collect();
            texts.sort_unstable();
            texts
        });
        AttributeDiff { name: self.name.to_owned(), removed, added }
    }
}

impl Shown {
    pub fn of(attribute: &str, value: &Value, has_choice: bool) -> Option<Self> {
        let words = |list: &BTreeSet<String>, gap| Vec::from_iter(list.iter().map(String::as_str)).join(gap);
        let rest = match value {
            Value::Reference(_) => String::new(),
            Value::ScopeMap(map) => format!(": {}", words(&map.scopes, " ")),
            Value::Claim(claim) => claim.group.map(|_| format!(": {}={}", claim.name, words(&claim.values, ",")))?,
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
