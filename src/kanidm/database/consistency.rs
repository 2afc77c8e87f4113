//! Checks references, memberships and unique names, as `kanidmd database verify` does where it can run.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;
use serde::{Deserialize, de::IgnoredAny};
use uuid::Uuid;

use super::Tables;
use crate::kanidm::backup::entry::Entry;

const UNIQUE: [&str; 2] = ["name", "spn"];

/// Entries go by their UUIDs, which are safe to publish.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("an entry cannot be read")]
    Unreadable,
    #[error("two entries have the UUID {0}")]
    SameUuid(Uuid),
    #[error("{0} and {1} have the same name")]
    SameName(Uuid, Uuid),
    #[error("{from} refers to {to}, which does not exist")]
    Dangling { from: Uuid, to: Uuid },
    #[error("{member} and group {group} disagree on whether it is a member")]
    Membership { member: Uuid, group: Uuid },
}

pub fn check(database: &Connection) -> rusqlite::Result<Vec<Flaw>> {
    let mut index = Index::default();
    database.for_each_entry(|row| match Entry::parse(row).ok().and_then(|entry| Some((entry.uuid()?, entry))) {
        Some((uuid, entry)) => index.add(uuid, &entry),
        None => index.flaws.push(Flaw::Unreadable),
    })?;
    Ok(index.into_flaws())
}

#[derive(Default)]
struct Index {
    flaws: Vec<Flaw>,
    /// Whether each entry is live.
    entries: BTreeMap<Uuid, bool>,
    names: BTreeMap<String, Uuid>,
    /// Each entry that is referred to, with one that does so.
    referred: BTreeMap<Uuid, Uuid>,
    /// A member and its group, as the group has it and as the member does.
    listed: BTreeSet<(Uuid, Uuid)>,
    claimed: BTreeSet<(Uuid, Uuid)>,
}

impl Index {
    fn add(&mut self, uuid: Uuid, entry: &Entry) {
        let is_live = entry.is_live();
        if self.entries.insert(uuid, is_live).is_some() {
            self.flaws.push(Flaw::SameUuid(uuid));
        }
        if !is_live {
            return;
        }
        let names = UNIQUE.iter().flat_map(|attribute| entry.values::<serde_json::Value>(attribute));
        let twin = names.filter_map(|name| self.names.insert(name.to_string(), uuid)).last();
        self.flaws.extend(twin.filter(|twin| *twin != uuid).map(|twin| Flaw::SameName(twin, uuid)));
        self.referred.extend(references(entry).into_iter().map(|to| (to, uuid)));
        self.claimed.extend(entry.values("directmemberof").into_iter().map(|group| (uuid, group)));
        if entry.has_class("group") {
            let members = ["member", "dynmember"].into_iter().flat_map(|attribute| entry.values(attribute));
            self.listed.extend(members.map(|member| (member, uuid)));
        }
    }

    fn into_flaws(self) -> Vec<Flaw> {
        let dangling = self.referred.iter().filter(|(to, _)| !self.entries.contains_key(to));
        let disputed = self.listed.symmetric_difference(&self.claimed);
        let disputed = disputed
            .filter(|(member, group)| self.entries.get(member) == Some(&true) && self.entries.contains_key(group));
        let mut flaws = self.flaws;
        flaws.extend(dangling.map(|(&to, &from)| Flaw::Dangling { from, to }));
        flaws.extend(disputed.map(|&(member, group)| Flaw::Membership { member, group }));
        flaws
    }
}

fn references(entry: &Entry) -> Vec<Uuid> {
    #[derive(Deserialize)]
    struct ScopeMap {
        u: Uuid,
    }
    #[derive(Deserialize)]
    enum ClaimMap {
        V1 { d: BTreeMap<Uuid, IgnoredAny> },
    }
    let of_attribute = |attribute| match entry.syntax(attribute).as_deref() {
        Some(syntax) if syntax.starts_with("RF") => entry.values(attribute),
        Some("OM") => entry.values(attribute).into_iter().map(|ScopeMap { u }| u).collect(),
        Some("OC") => entry.values(attribute).into_iter().flat_map(|ClaimMap::V1 { d }| d.into_keys()).collect(),
        _ => Vec::new(),
    };
    entry.attributes().flat_map(of_attribute).collect()
}
