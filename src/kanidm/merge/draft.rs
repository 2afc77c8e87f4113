//! An entry that can be edited. It has no `Debug`, because it holds secrets.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use uuid::Uuid;

use crate::kanidm::{
    attributes::Role,
    backup::entry::{self, Cid, Entry, State},
    schema::UNREPLICATED,
};

const LAST_MODIFIED: &str = "last_modified_cid";

#[derive(Clone)]
pub struct Draft {
    pub uuid: Uuid,
    /// When it was made, or became a tombstone.
    pub made: Cid,
    /// The last change to each attribute, its removal included. Kanidm replicates no attribute that has none.
    pub changes: BTreeMap<String, Cid>,
    /// As they are stored.
    pub attributes: BTreeMap<String, String>,
}

impl Draft {
    pub fn parse(json: &[u8]) -> Option<Self> {
        let entry = Entry::parse(json).ok()?;
        let (made, changes) = entry.history().ok()?;
        let attributes = entry.attributes().filter_map(|name| Some((name.to_owned(), entry.json(name)?.to_owned())));
        Some(Self { uuid: entry.uuid()?, made, changes, attributes: attributes.collect() })
    }

    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        let attributes = self.attributes.iter().map(|(name, stored)| Ok((name, serde_json::from_str(stored)?)));
        let attributes: BTreeMap<_, &RawValue> = attributes.collect::<serde_json::Result<_>>()?;
        let (state, attributes) =
            (json!({"V1Live": {"at": self.made, "changes": self.changes}}), serde_json::to_string(&attributes)?);
        Ok(format!(r#"{{"ent":{{"V3":{{"changestate":{state},"attrs":{attributes}}}}}}}"#).into_bytes())
    }

    pub fn get(&self, attribute: &str) -> Option<&str> {
        self.attributes.get(attribute).map(String::as_str)
    }

    pub fn values<T: DeserializeOwned>(&self, attribute: &str) -> Vec<T> {
        self.get(attribute).map(entry::values_of).unwrap_or_default()
    }

    pub fn set(&mut self, attribute: &str, stored: Option<impl Into<String>>) {
        match stored {
            Some(stored) => self.attributes.insert(attribute.to_owned(), stored.into()),
            None => self.attributes.remove(attribute),
        };
    }

    pub fn has_class(&self, class: &str) -> bool {
        self.values::<String>("class").iter().any(|own| own == class)
    }

    pub fn set_class(&mut self, class: &str, has_it: bool) {
        if self.has_class(class) != has_it {
            let mut classes: Vec<String> = self.values("class");
            classes.retain(|own| own != class);
            classes.extend(has_it.then(|| class.to_owned()));
            classes.sort_unstable();
            self.set("class", Some(json!({"I8": classes}).to_string()));
        }
    }

    pub fn role(&self, attribute: &str) -> Role {
        Role::of(attribute, self.get(attribute))
    }

    pub fn is_live(&self) -> bool {
        State::of(&self.values("class")) == State::Live
    }

    pub fn label(&self) -> String {
        self.values::<String>("name").pop().unwrap_or_else(|| self.uuid.to_string())
    }

    /// The attributes in which it differs from `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let parsed = |stored: Option<&str>| serde_json::from_str::<Value>(stored?).ok();
        let only_theirs = other.attributes.keys().filter(|name| !self.attributes.contains_key(*name));
        self.attributes.keys().chain(only_theirs).map(String::as_str).filter(move |name| {
            let (ours, theirs) = (self.get(name), other.get(name));
            // A long list of members is not worth parsing, and is always written in order.
            let may_be_reordered = ours.map(str::len) == theirs.map(str::len);
            *name != LAST_MODIFIED && ours != theirs && !(may_be_reordered && parsed(ours) == parsed(theirs))
        })
    }

    /// Makes it a change of `stored`, at `now`. Nothing, if it is no change.
    ///
    /// The other side's change IDs cannot be kept: a refresh fails if an entry is ahead of its supplier's RUV.
    pub fn into_change_of(mut self, stored: Option<&Self>, now: Cid) -> Option<Self> {
        let changed: Vec<String> = match stored.filter(|stored| !stored.has_class("tombstone")) {
            Some(stored) => {
                self.set("created_at_cid", stored.get("created_at_cid"));
                (self.made, self.changes) = (stored.made, stored.changes.clone());
                self.set(LAST_MODIFIED, stored.get(LAST_MODIFIED));
                Some(self.differences(stored).map(str::to_owned).collect()).filter(|all: &Vec<_>| !all.is_empty())?
            }
            None => {
                self.changes.clear();
                self.attributes.keys().cloned().collect()
            }
        };
        for attribute in changed.into_iter().filter(|name| !UNREPLICATED.contains(&name.as_str())) {
            self.changes.insert(attribute, now);
            self.set(LAST_MODIFIED, Some(json!({"CI": [now]}).to_string()));
        }
        Some(self)
    }
}
