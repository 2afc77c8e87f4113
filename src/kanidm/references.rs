//! The attributes in which one entry names others.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use uuid::Uuid;

use super::backup::entry::{self, Entry};

#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::IntoStaticStr)]
pub enum Syntax {
    #[strum(to_string = "RF")]
    List,
    #[strum(to_string = "OM")]
    ScopeMap,
    #[strum(to_string = "OC")]
    ClaimMap,
    #[strum(to_string = "OZ")]
    Oauth2Sessions,
    #[strum(to_string = "AP")]
    ApplicationPasswords,
}

impl Syntax {
    /// Of an attribute as it is stored. Nothing, if it names no entries.
    pub fn of(stored: &str) -> Option<Self> {
        entry::syntax_of(stored)?.parse().ok()
    }
}

/// The entries that an attribute names.
pub fn targets(entry: &Entry, attribute: &str) -> Vec<Uuid> {
    match entry.json(attribute).and_then(|stored| Some((Syntax::of(stored)?, stored))) {
        Some((Syntax::List, stored)) => entry::values_of(stored),
        Some((_, stored)) => References::read(stored).map(|found| found.targets().collect()).unwrap_or_default(),
        None => Vec::new(),
    }
}

/// One attribute's references, to be edited.
pub struct References {
    pub syntax: Syntax,
    /// Each with the value that holds it. A claim is split into one value for each group.
    pub items: Vec<(Uuid, Value)>,
}

impl References {
    /// Nothing, if the attribute names no entries or a value cannot be read.
    pub fn read(stored: &str) -> Option<Self> {
        let syntax = Syntax::of(stored)?;
        let values = || entry::values_of::<Value>(stored).into_iter();
        let named_by = |field: &str| {
            values().map(|value| Some((entry::field(&value, field)?.as_str()?.parse().ok()?, value))).collect()
        };
        let items: Option<Vec<_>> = match syntax {
            Syntax::List => Some(entry::values_of(stored).into_iter().map(|uuid| (uuid, Value::Null)).collect()),
            Syntax::ScopeMap => named_by("u"),
            Syntax::Oauth2Sessions => named_by("r"),
            Syntax::ApplicationPasswords => named_by("a"),
            Syntax::ClaimMap => values().map(split_claim).collect::<Option<Vec<_>>>().map(|claims| claims.concat()),
        };
        Some(Self { syntax, items: items? })
    }

    pub fn targets(&self) -> impl Iterator<Item = Uuid> {
        self.items.iter().map(|(target, _)| *target)
    }

    /// As it is stored. Nothing, if no reference is left.
    pub fn into_stored(mut self) -> Option<String> {
        if self.items.is_empty() {
            return None;
        }
        let tag: &str = self.syntax.into();
        if self.syntax == Syntax::List {
            return list(self.targets().collect());
        }
        let values = match self.syntax {
            Syntax::ClaimMap => join_claims(self.items),
            _ => {
                self.items.sort_by_key(|(target, _)| *target);
                self.items.into_iter().map(|(_, value)| value).collect()
            }
        };
        Some(json!({tag: values}).to_string())
    }
}

/// Plain references, as they are stored. Nothing, if there are none.
pub fn list(mut targets: Vec<Uuid>) -> Option<String> {
    targets.sort_unstable();
    targets.dedup();
    let stored = BTreeMap::from([(<&str>::from(Syntax::List), &targets)]);
    serde_json::to_string(&stored).ok().filter(|_| !targets.is_empty())
}

fn split_claim(claim: Value) -> Option<Vec<(Uuid, Value)>> {
    let (name, join) = (entry::field(&claim, "n")?, entry::field(&claim, "j")?);
    let groups = entry::field(&claim, "d")?.as_object()?.iter();
    groups.map(|(group, values)| Some((group.parse().ok()?, json!({"n": name, "j": join, "d": values})))).collect()
}

/// The first value of a claim says how its values are joined.
fn join_claims(items: Vec<(Uuid, Value)>) -> Vec<Value> {
    let mut claims = BTreeMap::new();
    for (group, item) in items {
        let claim = claims.entry(item["n"].to_string());
        let claim = claim.or_insert_with(|| json!({"V1": {"n": item["n"], "j": item["j"], "d": {}}}));
        claim["V1"]["d"][group.to_string()] = item["d"].clone();
    }
    claims.into_values().collect()
}
