//! Where each entry of a directory is, and what ties it to others.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::Arc,
};

use itertools::Itertools;
use model::EntryKind;
use uuid::Uuid;

use super::{Place, Row, Rows};
use crate::{Attribute, DOMAIN_INFO, Domain, Entry, Property, Role, State, Value};

/// All but `rows` and `referrers` is of live entries only.
#[derive(Clone, Default)]
pub struct Index {
    pub(crate) rows: Rows,
    /// How many rows were passed over, because they cannot be read.
    pub unreadable: usize,
    pub(crate) domain: Domain,
    pub(crate) groups: BTreeMap<Uuid, Group<Place>>,
    /// The groups that wait until all their members have been added.
    unplaced: Vec<(Uuid, Group<Uuid>)>,
    /// An entry, and one that it names in a returning attribute.
    pub(crate) naming: Vec<(Uuid, Uuid)>,
    pub(crate) dependents: Vec<Dependent>,
    /// The digest of each unique value, in sorted runs that copies share. A digest is short, and its row may have gone,
    /// so only the entry can tell whether it has a value.
    pub(crate) unique: Vec<Arc<Vec<(u32, Place)>>>,
    /// The next run.
    unsorted: Vec<(u32, Place)>,
    /// The strongest reference to each entry, apart from those in `groups`.
    pub(crate) referrers: BTreeMap<Uuid, (Tie, Uuid)>,
    /// Those of `referrers` that may have become weaker, or gone.
    pub(super) doubted: BTreeSet<Uuid>,
    /// Attributes that an entry must have and lacks, or has and must not.
    pub(crate) unfit: Vec<(Uuid, String)>,
}

/// Both lists are in order of UUID.
#[derive(Clone)]
pub struct Group<Member> {
    members: Vec<Member>,
    /// Nothing, unless the group is dynamic.
    dynamic: Option<Vec<Member>>,
}

/// An entry that comes and goes with its owner.
#[derive(Clone, Copy)]
pub struct Dependent {
    pub uuid: Uuid,
    pub owner: Uuid,
    /// It reserves the names of a deleted account. Any other is a client certificate.
    pub is_memorial: bool,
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

/// A value that no other entry may have.
#[derive(Hash, PartialEq)]
pub struct Unique<'a> {
    pub attribute: &'a str,
    pub value: String,
}

impl Index {
    /// Takes out these entries. The rows of the others are left to the caller.
    pub(super) fn forget(&mut self, gone: &BTreeSet<Uuid>) {
        self.groups.retain(|uuid, _| !gone.contains(uuid));
        self.naming.retain(|(uuid, _)| !gone.contains(uuid));
        self.dependents.retain(|it| !gone.contains(&it.uuid));
        self.unfit.retain(|(uuid, _)| !gone.contains(uuid));
        self.doubted.extend(self.referrers.iter().filter(|(_, (_, from))| gone.contains(from)).map(|(to, _)| *to));
        if gone.contains(&DOMAIN_INFO) {
            self.domain = Domain::default();
        }
    }

    /// After entries have been added.
    pub(super) fn sort(&mut self) {
        self.rows.sort();
        for (uuid, Group { members, dynamic }) in std::mem::take(&mut self.unplaced) {
            let mut place = |list: Vec<Uuid>| list.iter().map(|member| self.rows.place(*member)).collect();
            self.groups.insert(uuid, Group { members: place(members), dynamic: dynamic.map(place) });
        }
        self.unsorted.sort_unstable_by_key(|(digest, _)| *digest);
        self.unique.push(std::mem::take(&mut self.unsorted).into());
        self.naming.sort();
        self.dependents.sort_by_key(|it| it.uuid);
        self.unfit.sort();
    }

    pub(super) fn add(&mut self, id: u32, parsed: Option<(Entry, u64)>) {
        let Some((ref entry, checksum)) = parsed else {
            self.unreadable += 1;
            return;
        };
        let (uuid, state) = (entry.uuid, entry.state());
        let is_live = state == State::Live;
        let (name, kind) = (entry.name().map(Into::into), entry.kind().filter(|_| is_live));
        let groups = digest_of_all(entry.targets("directmemberof")) as u32;
        let mut row = Row { uuid, checksum, state, kind, name, groups, ..Row::default() };
        let group = Group::of(entry).filter(|_| is_live);
        for (name, values) in &entry.attributes {
            let attribute @ Attribute { role, properties, .. } = Attribute::of(name, &values.items);
            if !matches!(role, Role::Derived | Role::CredentialState) {
                let digest = digest_of((name, digest_of_all(&values.items)));
                row.digest ^= digest;
                row.credentials ^= if role.is_kept() || role == Role::Mail { digest } else { 0 };
            }
            row.is_in_use |= matches!(role, Role::Sessions | Role::ResetLinks);

            let is_listed = |it: &Group<_>| role == Role::Member || (&**name == "dynmember" && it.dynamic.is_some());
            for target in entry.targets(name).take_while(|_| !group.as_ref().is_some_and(is_listed)) {
                let referrer = (Tie::of(attribute, is_live), uuid);
                let known = self.referrers.entry(target).or_insert(referrer);
                if referrer >= *known {
                    *known = referrer;
                    self.doubted.remove(&target);
                }
                self.naming.extend((is_live && properties.contains(&Property::Returning)).then_some((uuid, target)));
            }
        }
        let place = self.rows.add(id, row);
        if !is_live {
            return;
        }
        self.unfit.extend(entry.unfit().map(|name| (uuid, name.to_owned())));
        self.unsorted.extend(Unique::all(entry).map(|value| (digest_of(value) as u32, place)));
        self.unplaced.extend(group.map(|group| (uuid, group)));
        for (attribute, is_memorial) in [("refers", false), ("in_memoriam", true)] {
            self.dependents.extend(entry.uuid_in(attribute).map(|owner| Dependent { uuid, owner, is_memorial }));
        }
        if let Some(domain) = Domain::of(entry) {
            self.domain = domain;
        }
    }

    pub(crate) fn state(&self, uuid: Uuid) -> Option<State> {
        self.rows.find(uuid).map(|row| row.state)
    }

    pub(crate) fn kind(&self, uuid: Uuid) -> Option<EntryKind> {
        self.rows.find(uuid)?.kind
    }

    pub(crate) fn is_live(&self, uuid: Uuid) -> bool {
        self.state(uuid) == Some(State::Live)
    }

    /// Whether more than a tombstone is left of it.
    pub(crate) fn knows(&self, uuid: Uuid) -> bool {
        self.state(uuid).is_some_and(|state| state != State::Tombstone)
    }

    pub(crate) fn name(&self, uuid: Uuid) -> Option<&str> {
        self.rows.find(uuid)?.name.as_deref()
    }

    /// The entry's name, or its UUID if it has none here.
    pub(crate) fn label(&self, uuid: Uuid) -> String {
        self.name(uuid).map_or_else(|| uuid.to_string(), str::to_owned)
    }

    /// Those that reserve the names of these accounts.
    pub(crate) fn memorials(&self, is_wanted: impl Fn(Uuid) -> bool) -> Vec<Uuid> {
        self.dependents.iter().filter(|it| it.is_memorial && is_wanted(it.owner)).map(|it| it.uuid).collect()
    }

    /// Those that a live group lists in `member`.
    pub(crate) fn members(&self, group: Uuid) -> impl Iterator<Item = Uuid> {
        self.groups.get(&group).into_iter().flat_map(|it| &it.members).map(|place| self.rows[*place].uuid)
    }

    pub(crate) fn dynamic_members(&self, group: Uuid) -> impl Iterator<Item = Uuid> {
        let list = self.groups.get(&group).and_then(|it| it.dynamic.as_ref());
        list.into_iter().flatten().map(|place| self.rows[*place].uuid)
    }

    pub(crate) fn all_members(&self, group: Uuid) -> impl Iterator<Item = Uuid> {
        self.members(group).merge(self.dynamic_members(group)).dedup()
    }

    pub(crate) fn is_dynamic(&self, group: Uuid) -> bool {
        self.groups.get(&group).is_some_and(|it| it.dynamic.is_some())
    }

    /// The groups that list it.
    pub(crate) fn groups_of(&self, member: Uuid) -> impl Iterator<Item = Uuid> {
        let has_it = move |list: &Vec<Place>| list.binary_search_by_key(&member, |it| self.rows[*it].uuid).is_ok();
        self.groups.iter().filter(move |(_, it)| it.dynamic.iter().chain([&it.members]).any(has_it)).map(|it| *it.0)
    }
}

impl Group<Uuid> {
    fn of(entry: &Entry) -> Option<Self> {
        let list = |attribute| {
            let mut members = Vec::with_capacity(entry.values(attribute).len());
            members.extend(entry.targets(attribute));
            members.sort_unstable();
            members
        };
        let dynamic = || entry.has_class("dyngroup").then(|| list("dynmember"));
        entry.has_class("group").then(|| Self { members: list("member"), dynamic: dynamic() })
    }
}

impl Tie {
    pub(crate) fn of(attribute: Attribute, is_live: bool) -> Self {
        match attribute {
            _ if attribute.properties.contains(&Property::Local) => Self::Derived,
            _ if !is_live || attribute.role.goes_with_its_target() => Self::Leftover,
            _ if attribute.properties.contains(&Property::Vital) => Self::Required,
            _ => Self::Plain,
        }
    }
}

impl<'a> Unique<'a> {
    pub fn all(entry: &'a Entry) -> impl Iterator<Item = Self> {
        entry.attributes.iter().flat_map(|(name, values)| Self::among(name, &values.items))
    }

    pub fn among(attribute: &'a str, values: &'a [Value]) -> impl Iterator<Item = Self> {
        let values = if Property::Unique.holds_of(attribute) { values } else { &[] };
        values.iter().filter_map(move |value| Some(Self { attribute, value: value.text()? }))
    }
}

pub fn digest_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The same in any order.
fn digest_of_all(values: impl IntoIterator<Item = impl Hash>) -> u64 {
    values.into_iter().map(digest_of).fold(0, u64::wrapping_add)
}
