//! Where each entry of a directory is, and what ties it to others.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use model::EntryKind;
use uuid::Uuid;

use crate::{
    Entry, Value,
    attributes::{Attribute, Role},
    entry::{DOMAIN_INFO, Domain, State},
};

/// All but `rows` and `referrers` is of live entries only.
#[derive(Clone, Default)]
pub struct Index {
    /// By UUID.
    pub(crate) rows: Vec<Row>,
    /// How many rows were passed over, because they cannot be read.
    pub unreadable: usize,
    pub(crate) domain: Domain,
    pub(crate) groups: BTreeMap<Uuid, Group>,
    /// An entry, and one that it names in a returning attribute.
    pub(crate) naming: Vec<(Uuid, Uuid)>,
    pub(crate) dependents: Vec<Dependent>,
    /// The digest of each unique value, in order.
    pub(crate) unique: Vec<(u64, Uuid)>,
    /// The strongest reference to each entry, apart from those in `groups`.
    pub(crate) referrers: BTreeMap<Uuid, (Tie, Uuid)>,
    /// Those of `referrers` that may have become weaker, or gone.
    pub(super) doubted: BTreeSet<Uuid>,
    /// Attributes that an entry must have and lacks, or has and must not.
    pub(crate) unfit: Vec<(Uuid, String)>,
}

#[derive(Clone)]
pub struct Row {
    pub uuid: Uuid,
    pub id: u32,
    /// Equal checksums mean equal bytes.
    pub(super) checksum: u64,
    pub state: State,
    /// Nothing, if it is deleted or the server's own.
    pub kind: Option<EntryKind>,
    pub name: Option<Box<str>>,
    /// Equal digests mean equal entries, but for what the server derives.
    pub digest: u64,
    /// The same, for credentials and mail addresses.
    pub credentials: u64,
    /// The same, for the groups that it says it is a direct member of.
    pub groups: u64,
    /// It has a session or a reset link.
    pub is_in_use: bool,
}

/// Both lists are in order.
#[derive(Clone)]
pub struct Group {
    pub members: Vec<Uuid>,
    /// Nothing, unless the group is dynamic.
    pub dynamic: Option<Vec<Uuid>>,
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
        self.unique.retain(|(_, uuid)| !gone.contains(uuid));
        self.unfit.retain(|(uuid, _)| !gone.contains(uuid));
        self.doubted.extend(self.referrers.iter().filter(|(_, (_, from))| gone.contains(from)).map(|(to, _)| *to));
        if gone.contains(&DOMAIN_INFO) {
            self.domain = Domain::default();
        }
    }

    /// After entries have been added.
    pub(super) fn sort(&mut self) {
        self.rows.sort_by_key(|row| (row.uuid, row.id));
        self.unique.sort();
        self.naming.sort();
        self.dependents.sort_by_key(|it| it.uuid);
        self.unfit.sort();
    }

    pub(super) fn add(&mut self, id: u32, checksum: u64, entry: &Entry) {
        let (uuid, state) = (entry.uuid, entry.state());
        let is_live = state == State::Live;
        let (name, kind, groups) = (
            entry.name().map(Box::from),
            entry.kind().filter(|_| is_live),
            digest_of_all(entry.targets("directmemberof")),
        );
        let mut row =
            Row { uuid, id, checksum, state, kind, name, digest: 0, credentials: 0, groups, is_in_use: false };
        let group = Group::of(entry).filter(|_| is_live);
        for (name, values) in &entry.attributes {
            let attribute @ Attribute { role, .. } = Attribute::of(name, &values.items);
            if !matches!(role, Role::Derived | Role::CredentialState) {
                let digest = digest_of((name, digest_of_all(&values.items)));
                row.digest ^= digest;
                row.credentials ^= if role.is_kept() || role == Role::Mail { digest } else { 0 };
            }
            row.is_in_use |= matches!(role, Role::Sessions | Role::ResetLinks);

            let is_listed = |it: &Group| role == Role::Member || (&**name == "dynmember" && it.dynamic.is_some());
            for target in entry.targets(name).take_while(|_| !group.as_ref().is_some_and(is_listed)) {
                let referrer = (Tie::of(attribute, is_live), uuid);
                let known = self.referrers.entry(target).or_insert(referrer);
                if referrer >= *known {
                    *known = referrer;
                    self.doubted.remove(&target);
                }
                self.naming.extend((is_live && attribute.is_returning).then_some((uuid, target)));
            }
        }
        self.rows.push(row);
        if !is_live {
            return;
        }
        self.unfit.extend(entry.unfit().map(|name| (uuid, name.to_owned())));
        self.unique.extend(Unique::all(entry).map(|value| (digest_of(value), uuid)));
        self.groups.extend(group.map(|group| (uuid, group)));
        for (attribute, is_memorial) in [("refers", false), ("in_memoriam", true)] {
            self.dependents.extend(entry.uuid_in(attribute).map(|owner| Dependent { uuid, owner, is_memorial }));
        }
        if let Some(domain) = Domain::of(entry) {
            self.domain = domain;
        }
    }

    pub(crate) fn find(&self, uuid: Uuid) -> Option<&Row> {
        self.rows.get(self.rows.binary_search_by_key(&uuid, |row| row.uuid).ok()?)
    }

    pub(crate) fn state(&self, uuid: Uuid) -> Option<State> {
        self.find(uuid).map(|row| row.state)
    }

    pub(crate) fn is_live(&self, uuid: Uuid) -> bool {
        self.state(uuid) == Some(State::Live)
    }

    /// Whether more than a tombstone is left of it.
    pub(crate) fn knows(&self, uuid: Uuid) -> bool {
        self.state(uuid).is_some_and(|state| state != State::Tombstone)
    }

    pub(crate) fn name(&self, uuid: Uuid) -> Option<&str> {
        self.find(uuid)?.name.as_deref()
    }

    /// The entry's name, or its UUID if it has none here.
    pub(crate) fn label(&self, uuid: Uuid) -> String {
        self.name(uuid).map_or_else(|| uuid.to_string(), str::to_owned)
    }

    /// The live entries that have a unique value.
    pub(crate) fn holders(&self, value: &Unique) -> impl Iterator<Item = Uuid> + use<'_> {
        let digest = digest_of(value);
        let from = self.unique.iter().skip(self.unique.partition_point(|(known, _)| *known < digest));
        from.take_while(move |(known, _)| *known == digest).map(|(_, holder)| *holder)
    }
}

impl Group {
    pub fn of(entry: &Entry) -> Option<Self> {
        let list = |attribute| {
            let mut members: Vec<_> = entry.targets(attribute).collect();
            members.sort_unstable();
            members
        };
        let dynamic = || entry.has_class("dyngroup").then(|| list("dynmember"));
        entry.has_class("group").then(|| Self { members: list("member"), dynamic: dynamic() })
    }

    pub fn all_members(&self) -> impl Iterator<Item = Uuid> {
        let dynamic = self.dynamic.iter().flatten().filter(|member| self.members.binary_search(member).is_err());
        self.members.iter().chain(dynamic).copied()
    }

    pub fn has(&self, member: Uuid) -> bool {
        self.dynamic.iter().chain([&self.members]).any(|list| list.binary_search(&member).is_ok())
    }
}

impl Tie {
    pub(crate) fn of(attribute: Attribute, is_live: bool) -> Self {
        match attribute {
            _ if attribute.is_local => Self::Derived,
            _ if !is_live || attribute.role.goes_with_its_target() => Self::Leftover,
            _ if attribute.is_vital => Self::Required,
            _ => Self::Plain,
        }
    }
}

impl<'a> Unique<'a> {
    pub fn all(entry: &'a Entry) -> impl Iterator<Item = Self> {
        entry.attributes.iter().flat_map(|(name, values)| Self::among(name, &values.items))
    }

    pub fn among(attribute: &'a str, values: &'a [Value]) -> impl Iterator<Item = Self> {
        let values = if Attribute::named(attribute).is_unique { values } else { &[] };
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
