//! What Kanidm derives from the lists of members: `dynmember`, `directmemberof` and `memberof`.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Either;
use uuid::Uuid;

use crate::{Change, Entry, Snapshot, Values};

/// Learns the result's groups from the entries that change.
pub struct Regrouping<'a> {
    base: &'a Snapshot,
    /// The entries that come, go, or say that they are in other groups.
    moved: BTreeSet<Uuid>,
    /// Each group's members. Nothing, for one that is gone.
    changed: BTreeMap<Uuid, Option<Vec<Uuid>>>,
    /// Each dynamic group, and those of them that belong in it.
    joining: BTreeMap<Uuid, Vec<Uuid>>,
}

pub struct Memberships {
    dynamic: BTreeMap<Uuid, Vec<Uuid>>,
    /// The direct groups of every group, and of every entry that is affected.
    parents: BTreeMap<Uuid, Vec<Uuid>>,
    affected: BTreeSet<Uuid>,
}

impl<'a> Regrouping<'a> {
    pub fn new(base: &'a Snapshot) -> Self {
        let joining = base.groups.keys().filter(|group| base.is_dynamic(**group)).map(|group| (*group, Vec::new()));
        Self { base, moved: BTreeSet::new(), changed: BTreeMap::new(), joining: joining.collect() }
    }

    /// `entry` is the result of `change`, if that is live.
    pub fn note(&mut self, uuid: Uuid, entry: Option<&Entry>, change: &Change) {
        let group = entry.filter(|it| it.has_class("group")).map(|it| it.targets("member").collect());
        if group.is_some() || self.base.groups.contains_key(&uuid) {
            self.changed.insert(uuid, group);
        }
        if change.touches(|name| ["class", "directmemberof", "memberof"].contains(&name)) {
            self.moved.insert(uuid);
            // The built-in dynamic groups go by class, so the entry's own server has judged it rightly.
            for group in entry.iter().flat_map(|entry| entry.targets("directmemberof")) {
                self.joining.entry(group).and_modify(|joining| joining.push(uuid));
            }
        }
    }

    pub fn finish(self) -> Memberships {
        let Self { base, moved, changed, joining } = self;
        let is_gone = |group: &Uuid| matches!(changed.get(group), Some(None));
        let refill = |(group, joining): (Uuid, Vec<Uuid>)| {
            let staying = base.dynamic_members(group).filter(|member| !moved.contains(member) && base.knows(*member));
            (group, staying.chain(joining).collect::<Vec<_>>())
        };
        let dynamic: BTreeMap<_, _> = joining.into_iter().filter(|(group, _)| !is_gone(group)).map(refill).collect();
        let members_of = |group: Uuid| {
            let listed = match changed.get(&group) {
                Some(members) => Either::Left(members.iter().flatten().copied()),
                None => Either::Right(base.members(group)),
            };
            listed.chain(dynamic.get(&group).into_iter().flatten().copied())
        };

        let mut pending: Vec<_> = moved.iter().copied().collect();
        for &group in changed.keys() {
            let (old, new) = (BTreeSet::from_iter(base.all_members(group)), members_of(group).collect());
            pending.extend(old.symmetric_difference(&new));
        }
        let mut affected = BTreeSet::new();
        while let Some(uuid) = pending.pop() {
            if affected.insert(uuid) {
                pending.extend(members_of(uuid));
            }
        }

        let groups: BTreeSet<_> = base.groups.keys().chain(changed.keys()).copied().collect();
        let mut parents = BTreeMap::<_, Vec<_>>::new();
        for group in &groups {
            for member in members_of(*group).filter(|member| affected.contains(member) || groups.contains(member)) {
                parents.entry(member).or_default().push(*group);
            }
        }
        Memberships { dynamic, parents, affected }
    }
}

impl Memberships {
    /// The entries whose derived attributes may change.
    pub fn concerned(&self) -> impl Iterator<Item = Uuid> {
        self.affected.iter().chain(self.dynamic.keys()).copied()
    }

    pub fn derive(&self, entry: &mut Entry) {
        if let Some(members) = self.dynamic.get(&entry.uuid) {
            entry.set("dynmember", Values::references(members.iter().copied()));
        }
        if !self.affected.contains(&entry.uuid) {
            return;
        }
        let parents = |uuid: &Uuid| self.parents.get(uuid).cloned().unwrap_or_default();
        let direct = if entry.is_live() { parents(&entry.uuid) } else { Vec::new() };
        let (mut pending, mut all) = (direct.clone(), BTreeSet::new());
        while let Some(group) = pending.pop() {
            if all.insert(group) {
                pending.extend(parents(&group));
            }
        }
        if !direct.is_empty() {
            entry.set_class("memberof", true);
        }
        entry.set("directmemberof", Values::references(direct));
        entry.set("memberof", Values::references(all));
    }
}
