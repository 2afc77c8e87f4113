//! Checks references, memberships and unique names, as `kanidmd database verify` does where it can run.

use std::{
    collections::{BTreeSet, HashMap},
    hash::BuildHasher,
};

use rusqlite::Connection;
use uuid::Uuid;

use super::Tables;
use crate::kanidm::{
    backup::entry::Entry,
    references::{self, Syntax},
};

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

impl Flaw {
    /// Which of several entries with the same dangling reference is named depends on their order.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dangling { to, .. }, Self::Dangling { to: other, .. }) => to == other,
            _ => self == other,
        }
    }
}

pub fn check(database: &Connection) -> rusqlite::Result<Vec<Flaw>> {
    let mut index = Index::default();
    database.for_each_entry(|row| match Entry::parse(row).ok().and_then(|entry| Some((entry.uuid()?, entry))) {
        Some((uuid, entry)) => index.add(uuid, &entry),
        None => index.flaws.push(Flaw::Unreadable),
    })?;
    Ok(index.into_flaws())
}

/// Entries go by numbers here, so that 200,000 of them take a few tens of megabytes.
#[derive(Default)]
struct Index {
    flaws: Vec<Flaw>,
    numbers: HashMap<Uuid, Number>,
    nodes: Vec<Node>,
    /// The hash of each unique name.
    names: Vec<(u64, Number)>,
    /// A member and its group, as the group has it and as the member does.
    listed: Vec<(Number, Number)>,
    claimed: Vec<(Number, Number)>,
}

type Number = u32;

struct Node {
    uuid: Uuid,
    /// Nothing, while it has only been referred to.
    is_live: Option<bool>,
    /// An entry that refers to it.
    referrer: Option<Number>,
}

impl Index {
    fn number(&mut self, uuid: Uuid) -> Number {
        *self.numbers.entry(uuid).or_insert_with(|| {
            self.nodes.push(Node { uuid, is_live: None, referrer: None });
            self.nodes.len() as Number - 1
        })
    }

    fn add(&mut self, uuid: Uuid, entry: &Entry) {
        let (own, is_live) = (self.number(uuid), entry.is_live());
        if self.nodes[own as usize].is_live.replace(is_live).is_some() {
            self.flaws.push(Flaw::SameUuid(uuid));
        }
        if !is_live {
            return;
        }
        let names = UNIQUE.iter().flat_map(|attribute| entry.values::<serde_json::Value>(attribute));
        self.names.extend(names.map(|name| (self.numbers.hasher().hash_one(name), own)));
        for to in references(entry) {
            let to = self.number(to);
            self.nodes[to as usize].referrer = Some(own);
        }
        for group in entry.values("directmemberof") {
            let group = self.number(group);
            self.claimed.push((own, group));
        }
        let lists = ["member", "dynmember"].into_iter().filter(|_| entry.has_class("group"));
        for member in lists.flat_map(|attribute| entry.values(attribute)) {
            let member = self.number(member);
            self.listed.push((member, own));
        }
    }

    fn into_flaws(self) -> Vec<Flaw> {
        let Self { mut flaws, nodes, mut names, mut listed, mut claimed, .. } = self;
        let node = |number: Number| &nodes[number as usize];
        names.sort_unstable();
        let twins = names.array_windows().filter(|[first, second]| first.0 == second.0 && first.1 != second.1);
        let twins: BTreeSet<_> = twins.map(|[first, second]| (node(first.1).uuid, node(second.1).uuid)).collect();
        flaws.extend(twins.into_iter().map(|(first, second)| Flaw::SameName(first, second)));

        let missing = nodes.iter().filter(|node| node.is_live.is_none());
        flaws.extend(missing.filter_map(|to| Some(Flaw::Dangling { from: node(to.referrer?).uuid, to: to.uuid })));

        listed.sort_unstable();
        claimed.sort_unstable();
        for (pairs, others) in [(&listed, &claimed), (&claimed, &listed)] {
            let disputed = pairs.iter().filter(|pair| others.binary_search(pair).is_err());
            let disputed = disputed.map(|&(member, group)| (node(member), node(group)));
            let disputed = disputed.filter(|(member, group)| member.is_live == Some(true) && group.is_live.is_some());
            flaws.extend(disputed.map(|(member, group)| Flaw::Membership { member: member.uuid, group: group.uuid }));
        }
        flaws
    }
}

/// Kanidm leaves the sessions of a deleted client in place, until their account is next written to.
fn references(entry: &Entry) -> Vec<Uuid> {
    let is_checked =
        |attribute: &&str| entry.json(attribute).and_then(Syntax::of).is_some_and(|it| !it.is_credential());
    entry.attributes().filter(is_checked).flat_map(|attribute| references::targets(entry, attribute)).collect()
}
