//! Finds what `kanidmd database verify` would where it can run, and what a secondary would refuse in a refresh.

use std::{
    collections::{BTreeSet, HashMap},
    hash::BuildHasher,
};

use rusqlite::Connection;
use uuid::Uuid;

use super::Tables;
use crate::kanidm::{
    Series,
    attributes::{Attribute, Role},
    backup::entry::{DOMAIN_INFO, Entry, State},
    index_keys, references,
    schema::{REQUIRED, REQUIRED_REFERENCES, UNIQUE, UNREPLICATED},
};

/// Entries go by their UUIDs, which are safe to publish.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("an entry cannot be read")]
    Unreadable,
    #[error("two entries have the UUID {0}")]
    SameUuid(Uuid),
    #[error("{0} and {1} have the same name, mail address or number")]
    SameName(Uuid, Uuid),
    #[error("{from} refers to {to}, which does not exist")]
    Dangling { from: Uuid, to: Uuid, tie: Tie },
    /// It will dangle once the server has reaped the tombstone, which it may do as it starts.
    #[error("{from} refers to the tombstone {to}")]
    Doomed { from: Uuid, to: Uuid },
    #[error("{member} and group {group} disagree on whether it is a member")]
    Membership { member: Uuid, group: Uuid },
    #[error("the attribute {attribute} of {entry} does not fit its classes")]
    Schema { entry: Uuid, attribute: String },
}

/// How much a reference matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// Each server works it out for itself.
    Derived,
    /// Kanidm itself leaves such references behind, as it does the sessions of a deleted client.
    Leftover,
    Plain,
    Required,
}

impl Tie {
    pub(crate) fn of(attribute: &str, is_live: bool) -> Self {
        match attribute {
            _ if UNREPLICATED.contains(&attribute) => Self::Derived,
            _ if !is_live || Role::of(attribute, None).goes_with_its_target() => Self::Leftover,
            _ if REQUIRED_REFERENCES.contains(&attribute) => Self::Required,
            _ => Self::Plain,
        }
    }
}

impl Flaw {
    /// Which of several entries with the same dangling reference is named depends on their order.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dangling { to, .. }, Self::Dangling { to: other, .. }) => to == other,
            _ => self == other,
        }
    }

    /// Whether it says that data was lost or altered. A lone server works well with any other.
    pub(crate) fn is_damage(&self) -> bool {
        !matches!(self, Self::Dangling { tie: Tie::Leftover, .. } | Self::Doomed { .. } | Self::Schema { .. })
    }

    /// Whether dropping a reference mends it.
    pub(crate) fn can_be_mended(&self) -> bool {
        matches!(self, Self::Dangling { tie: Tie::Derived | Tie::Leftover | Tie::Plain, .. } | Self::Doomed { .. })
    }

    /// The supplier sends such data without complaint, and every consumer refuses all of it.
    pub(crate) fn fails_a_refresh(&self) -> bool {
        !matches!(self, Self::Dangling { tie: Tie::Derived, .. } | Self::Doomed { .. } | Self::Membership { .. })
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
    series: Option<Series>,
    numbers: HashMap<Uuid, Number>,
    nodes: Vec<Node>,
    /// The hash of each unique value.
    names: Vec<(u64, Number)>,
    /// A member and its group, as the group has it and as the member does.
    listed: Vec<(Number, Number)>,
    claimed: Vec<(Number, Number)>,
}

type Number = u32;

struct Node {
    uuid: Uuid,
    /// Nothing, while it has only been referred to.
    state: Option<State>,
    /// The entry that has the strongest reference to it.
    referrer: Option<(Tie, Number)>,
}

impl Index {
    fn number(&mut self, uuid: Uuid) -> Number {
        *self.numbers.entry(uuid).or_insert_with(|| {
            self.nodes.push(Node { uuid, state: None, referrer: None });
            self.nodes.len() as Number - 1
        })
    }

    fn add(&mut self, uuid: Uuid, entry: &Entry) {
        let (own, classes) = (self.number(uuid), entry.classes());
        let has = |class: &str| classes.iter().any(|own| own == class);
        let state = State::of(&classes);
        let is_live = state == State::Live;
        if self.nodes[own as usize].state.replace(state).is_some() {
            self.flaws.push(Flaw::SameUuid(uuid));
        }
        for attribute in entry.attributes() {
            for to in references::targets(entry, attribute) {
                let (to, tie) = (self.number(to), Tie::of(attribute, is_live));
                let referrer = &mut self.nodes[to as usize].referrer;
                *referrer = Some((tie, own)).max(*referrer);
                match attribute {
                    "directmemberof" if is_live => self.claimed.push((own, to)),
                    "member" | "dynmember" if is_live && has("group") => self.listed.push((to, own)),
                    _ => {}
                }
            }
        }
        if !is_live {
            return;
        }
        if uuid == DOMAIN_INFO {
            self.series = entry.values("version").pop().map(Series::of_level);
        }
        for attribute in UNIQUE {
            let values = entry.json(attribute).and_then(index_keys::equality).unwrap_or_default();
            self.names.extend(values.iter().map(|value| (self.numbers.hasher().hash_one((attribute, value)), own)));
        }
        let required =
            REQUIRED.iter().filter(|(class, _)| has(class)).flat_map(|(_, required)| required.iter().copied());
        let is_stray =
            |name: &&str| Attribute::of(name, None).class.is_some_and(|it| !has(it) && !has("extensibleobject"));
        let unfit = required.filter(|name| entry.json(name).is_none()).chain(entry.attributes().filter(is_stray));
        self.flaws.extend(unfit.map(|attribute| Flaw::Schema { entry: uuid, attribute: attribute.to_owned() }));
    }

    fn into_flaws(self) -> Vec<Flaw> {
        let Self { mut flaws, series, nodes, mut names, mut listed, mut claimed, .. } = self;
        // The schema of an untested series may have changed.
        let knows =
            |attribute: &str| series.is_some_and(|it| it.is_tested() && Attribute::of(attribute, None).since <= series);
        flaws.retain(|flaw| !matches!(flaw, Flaw::Schema { attribute, .. } if !knows(attribute)));

        let node = |number: Number| &nodes[number as usize];
        names.sort_unstable();
        let twins = names.array_windows().filter(|[first, second]| first.0 == second.0 && first.1 != second.1);
        let twins: BTreeSet<_> = twins.map(|[first, second]| (node(first.1).uuid, node(second.1).uuid)).collect();
        flaws.extend(twins.into_iter().map(|(first, second)| Flaw::SameName(first, second)));

        flaws.extend(nodes.iter().filter_map(|target| {
            let (tie, from) = target.referrer?;
            let (from, to) = (node(from).uuid, target.uuid);
            match target.state {
                Some(State::Tombstone) if tie != Tie::Required => Some(Flaw::Doomed { from, to }),
                Some(State::Tombstone) | None => Some(Flaw::Dangling { from, to, tie }),
                Some(State::Live | State::Recycled) => None,
            }
        }));

        listed.sort_unstable();
        claimed.sort_unstable();
        for (pairs, others) in [(&listed, &claimed), (&claimed, &listed)] {
            let disputed = pairs.iter().filter(|pair| others.binary_search(pair).is_err());
            let disputed = disputed.map(|&(member, group)| (node(member), node(group)));
            let disputed =
                disputed.filter(|(member, group)| member.state == Some(State::Live) && group.state.is_some());
            flaws.extend(disputed.map(|(member, group)| Flaw::Membership { member: member.uuid, group: group.uuid }));
        }
        flaws
    }
}
