//! What Kanidm derives from the lists of members: `dynmember`, `directmemberof` and `memberof`.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::{
    directory::{Directory, Group},
    draft::Draft,
    graft::Graft,
    keeping::Others,
};
use crate::kanidm::references;

/// Learns the result's groups from the entries that change.
pub struct Regrouping<'a> {
    graft: &'a Graft<'a>,
    /// Nothing, for a group that is gone.
    changed: BTreeMap<Uuid, Option<Group>>,
    /// Each dynamic group, and the entries that are taken and belong in it.
    joining: BTreeMap<Uuid, Vec<Uuid>>,
}

pub struct Memberships {
    dynamic: BTreeMap<Uuid, Vec<Uuid>>,
    /// The direct groups of every group, and of every entry that is affected.
    parents: BTreeMap<Uuid, Vec<Uuid>>,
    affected: BTreeSet<Uuid>,
}

impl<'a> Regrouping<'a> {
    pub fn new(graft: &'a Graft<'a>) -> Self {
        let dynamic = graft.base.groups.iter().filter(|(_, group)| group.dynamic.is_some());
        Self { graft, changed: BTreeMap::new(), joining: dynamic.map(|(uuid, _)| (*uuid, Vec::new())).collect() }
    }

    pub fn note(&mut self, uuid: Uuid, entry: Option<&Draft>) {
        let entry = entry.filter(|_| self.graft.exists(uuid));
        let group = entry.filter(|entry| entry.has_class("group"));
        if group.is_some() || self.graft.base.groups.contains_key(&uuid) {
            self.changed.insert(uuid, group.map(|group| Group { members: group.values("member"), dynamic: None }));
        }
        // The built-in dynamic groups go by class, so the entry's own server has judged it rightly.
        let taken = entry.filter(|_| self.graft.take.contains(&uuid));
        for group in taken.map(|entry| entry.values::<Uuid>("directmemberof")).unwrap_or_default() {
            self.joining.entry(group).and_modify(|joining| joining.push(uuid));
        }
    }

    pub fn finish(self) -> Memberships {
        let Self { graft: Graft { base, take, .. }, changed, joining } = self;
        let is_gone = |group: &Uuid| matches!(changed.get(group), Some(None));
        let refill = |(group, joining): (Uuid, Vec<Uuid>)| {
            let old = base.groups.get(&group).and_then(|group| group.dynamic.as_ref()).into_iter().flatten();
            (group, old.copied().filter(|member| !take.contains(member)).chain(joining).collect::<Vec<_>>())
        };
        let dynamic: BTreeMap<_, _> = joining.into_iter().filter(|(group, _)| !is_gone(group)).map(refill).collect();
        let members_of = |uuid: &Uuid| {
            let group = changed.get(uuid).map_or(base.groups.get(uuid), Option::as_ref);
            group.into_iter().flat_map(|group| &group.members).chain(dynamic.get(uuid).into_iter().flatten()).copied()
        };

        let mut pending: Vec<_> = take.iter().copied().collect();
        for uuid in changed.keys() {
            let (old, new): (BTreeSet<_>, BTreeSet<_>) =
                (all_members(base, uuid).collect(), members_of(uuid).collect());
            pending.extend(old.symmetric_difference(&new));
        }
        let mut affected = BTreeSet::new();
        while let Some(uuid) = pending.pop() {
            if affected.insert(uuid) {
                pending.extend(members_of(&uuid));
            }
        }

        let groups: BTreeSet<_> = base.groups.keys().chain(changed.keys()).copied().collect();
        let mut parents = BTreeMap::<_, Vec<_>>::new();
        for group in &groups {
            for member in members_of(group).filter(|member| affected.contains(member) || groups.contains(member)) {
                parents.entry(member).or_default().push(*group);
            }
        }
        Memberships { dynamic, parents, affected }
    }
}

fn all_members<'a>(directory: &'a Directory, uuid: &Uuid) -> impl Iterator<Item = Uuid> + use<'a> {
    let group = directory.groups.get(uuid).into_iter();
    group.flat_map(|group| group.members.iter().chain(group.dynamic.iter().flatten())).copied()
}

impl Memberships {
    /// The entries whose derived attributes may change.
    pub fn concerned(&self) -> impl Iterator<Item = Uuid> {
        self.affected.iter().chain(self.dynamic.keys()).copied()
    }

    pub fn derive(&self, entry: &mut Draft) {
        if let Some(members) = self.dynamic.get(&entry.uuid) {
            entry.set("dynmember", references::list(members.clone()));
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
        entry.set("directmemberof", references::list(direct));
        entry.set("memberof", references::list(all.into_iter().collect()));
    }
}
