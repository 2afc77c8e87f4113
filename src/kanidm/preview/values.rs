//! The values that a diff may show. Any other attribute is shown as changed, and no more.

use std::collections::BTreeSet;

use serde_json::Value;
use uuid::Uuid;

use super::{differences, directory::Directory};
use crate::{
    kanidm::{
        attributes::Role,
        backup::entry::Entry,
        credentials::{self, Item},
        references::{References, Syntax},
    },
    model::AttributeDiff,
};

/// An attribute that differs.
pub struct Changed<'a> {
    pub name: &'a str,
    pub role: Role,
    /// As it is stored, on the live side and on the staged one.
    pub current: Option<&'a str>,
    pub restored: Option<&'a str>,
    pub removed: Vec<Shown>,
    pub added: Vec<Shown>,
}

impl<'a> Changed<'a> {
    pub fn new(name: &'a str, entries: [Option<&'a Entry>; 2]) -> Self {
        let [current, restored] = entries.map(|entry| entry?.json(name));
        let role = Role::of(name, current.or(restored));
        let [mut old, mut new] = entries.map(|entry| entry.map(|entry| shown(name, role, entry)).unwrap_or_default());
        new.retain(|value| !old.remove(value));
        Self { name, role, current, restored, removed: old.into_iter().collect(), added: new.into_iter().collect() }
    }

    pub fn diff(&self, live: &Directory, staged: &Directory) -> AttributeDiff {
        let texts = |values: &[Shown], directory| {
            let mut texts: Vec<_> = values.iter().map(|value| value.text(directory)).collect();
            texts.sort_unstable();
            texts
        };
        AttributeDiff {
            name: self.name.to_owned(),
            removed: texts(&self.removed, live),
            added: texts(&self.added, staged),
        }
    }
}

/// An entry is told by its UUID, so that one which was only renamed is no change to those that name it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Shown {
    pub entry: Option<Uuid>,
    pub rest: Box<str>,
}

impl Shown {
    pub fn text(&self, directory: &Directory) -> String {
        self.entry.map(|uuid| directory.label(uuid)).unwrap_or_default() + &self.rest
    }
}

fn shown(attribute: &str, role: Role, entry: &Entry) -> BTreeSet<Shown> {
    let text = |text: String| Shown { entry: None, rest: text.into() };
    let Some(stored) = entry.json(attribute).filter(|_| role.is_public()) else {
        return credentials::items(role, entry.json(attribute)).iter().filter_map(Item::label).map(text).collect();
    };
    let plain: Vec<_> = match (attribute, Syntax::of(stored)) {
        (_, Some(Syntax::List)) => {
            return entry
                .values(attribute)
                .into_iter()
                .map(|uuid| Shown { entry: Some(uuid), rest: "".into() })
                .collect();
        }
        (_, Some(Syntax::ScopeMap | Syntax::ClaimMap)) => {
            return References::read(stored).into_iter().flat_map(|map| map.items).map(grant).collect();
        }
        ("class", _) => differences::classes(entry),
        ("mail", _) => {
            let (primary, all) = entry.values::<(String, Vec<String>)>(attribute).pop().unwrap_or_default();
            let has_choice = all.len() > 1;
            all.into_iter().map(|it| if has_choice && it == primary { format!("{it} (primary)") } else { it }).collect()
        }
        ("credential_type_minimum", _) => entry.values(attribute).into_iter().map(credential_type).collect(),
        _ => entry.values(attribute).iter().filter_map(scalar).collect(),
    };
    plain.into_iter().map(text).collect()
}

/// Such as `staff: email openid`, or `staff: role=editor`.
fn grant((group, item): (Uuid, Value)) -> Shown {
    let words = |list: &Value| list.as_array().into_iter().flatten().filter_map(scalar).collect::<Vec<_>>();
    let granted = match item.get("n").and_then(scalar) {
        Some(claim) => format!("{claim}={}", words(&item["d"]).join(",")),
        None => words(&item["m"]).join(" "),
    };
    Shown { entry: Some(group), rest: format!(": {granted}").into() }
}

fn credential_type(code: u16) -> String {
    let names = [(0, "any"), (10, "mfa"), (20, "passkey"), (30, "attested_passkey")];
    names.iter().find(|(known, _)| *known == code).map_or_else(|| code.to_string(), |(_, name)| (*name).to_owned())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
