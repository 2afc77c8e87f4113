//! What each entry is to be, once some entries of a source are put into a base.

use std::collections::{BTreeMap, BTreeSet};

use model::{EntryKind, Failure, text::private};
use uuid::Uuid;

use super::{
    Notes,
    credentials::{Keeping, Kept},
};
use crate::{
    ChangeSet, Entry, Property, Result, Role, Row, Snapshot, State, Tie, Unique, Value, Values, apply,
    attributes::APPLICATION_PASSWORD,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Base,
    Source,
}

/// A last change to an entry of the base, given the source's live version of it.
pub type LastEdit<'a> = Box<dyn Fn(&mut Entry, Option<&Entry>, &Merge) -> Result<()> + 'a>;
/// The references that an entry has lost on the way, each with its attribute.
type Dropped = BTreeSet<(Box<str>, Uuid)>;

pub struct Merge<'a> {
    pub base: &'a Snapshot,
    pub source: &'a Snapshot,
    /// The side that has today's data.
    pub now: Side,
    /// These get the source's state, present or absent.
    pub take: BTreeSet<Uuid>,
    /// These stay as they are today, and in the groups that they are in today.
    pub pinned: BTreeSet<Uuid>,
    /// Nothing, if the backup's entries bring their own credentials.
    pub keeping: Option<Keeping<'a>>,
    /// Entries that come back from the recycle bin, each with the groups that it was last in.
    pub last_groups: BTreeMap<Uuid, Vec<Uuid>>,
    pub last_edits: BTreeMap<Uuid, LastEdit<'a>>,
}

impl<'a> Merge<'a> {
    /// It takes those entries from today's data, and does no more.
    pub fn from_today(base: &'a Snapshot, today: &'a Snapshot, take: BTreeSet<Uuid>) -> Self {
        let (pinned, keeping, last_groups, last_edits) = Default::default();
        Self { base, source: today, now: Side::Source, take, pinned, keeping, last_groups, last_edits }
    }

    pub fn changes(&self, notes: &mut Notes) -> Result<ChangeSet, Failure> {
        let mut changes = ChangeSet { is_todays: self.now == Side::Source, ..ChangeSet::default() };
        let mut conflicts = Vec::new();
        for uuid in self.involved()? {
            let (stored, mut dropped) = (self.base.get(uuid)?, Dropped::new());
            let entry = self.result(uuid, stored.as_ref(), &mut dropped, &mut notes.kept)?;
            changes.add(stored.as_ref(), entry.as_ref())?;
            let Some(entry) = entry else { continue };
            for (attribute, target) in dropped {
                let (name, target) = (entry.label(), self.label(target));
                notes.dropped.push(format!("{target} in {attribute} of {name}"));
                if Property::Vital.holds_of(&attribute) && entry.get(&attribute).is_none() {
                    let (name, target) = (private(&name), private(&target));
                    conflicts.push(format!(
                        "{name} cannot exist without {target}, its {attribute}, which would not. Treat both alike in spec.only and spec.except."
                    ));
                }
            }
        }
        apply::refuse(conflicts).map(|()| changes)
    }

    fn origin(&self, uuid: Uuid) -> Side {
        if self.take.contains(&uuid) { Side::Source } else { Side::Base }
    }

    fn side(&self, side: Side) -> &Snapshot {
        if side == Side::Base { self.base } else { self.source }
    }

    /// A source's tombstone only matters to the source's peers.
    fn has_row(&self, uuid: Uuid) -> bool {
        if self.take.contains(&uuid) { self.source.knows(uuid) } else { self.base.state(uuid).is_some() }
    }

    fn comes_back(&self, uuid: Uuid) -> bool {
        self.exists(uuid) && !self.base.is_live(uuid)
    }

    pub fn label(&self, uuid: Uuid) -> String {
        let name = self.side(self.origin(uuid)).name(uuid).or(self.source.name(uuid));
        name.map_or_else(|| self.base.label(uuid), str::to_owned)
    }

    /// The entries that are taken or edited, and those whose credentials or references to them may change.
    fn involved(&self) -> Result<BTreeSet<Uuid>> {
        let mut involved = self.take.clone();
        involved.extend(self.last_edits.keys().chain(self.last_groups.values().flatten()));
        let is_news = |uuid: &Uuid| self.take.contains(uuid) && (self.pinned.contains(uuid) || self.comes_back(*uuid));
        for side in [self.base, self.source] {
            involved.extend(side.groups.keys().filter(|group| side.members(**group).any(|it| is_news(&it))));
        }
        involved.extend(self.source.naming.iter().filter(|(_, target)| is_news(target)).map(|(from, _)| *from));
        let is_lost = |uuid: &Uuid| {
            (self.base.is_live(*uuid) && !self.exists(*uuid))
                || (self.base.state(*uuid).is_some() && !self.has_row(*uuid))
        };
        let lost: BTreeSet<_> = self.take.iter().copied().filter(is_lost).collect();
        if !lost.is_empty() {
            let may_be = |target, tie| tie != Tie::Derived && lost.contains(&target);
            let is_sought = |_: &Entry, name: &str, it| lost.contains(&it) && !Property::Local.holds_of(name);
            involved.extend(self.base.referring(may_be, is_sought)?);
        }
        // Those in the backup's recycle bin could be revived, so they get today's credentials too.
        if let Some(Keeping { today, .. }) = self.keeping.filter(|_| self.now == Side::Source) {
            let differs = |row: &&Row| match today.rows.find(row.uuid).filter(|_| today.knows(row.uuid)) {
                Some(todays) => todays.credentials != row.credentials,
                None => row.is_in_use,
            };
            involved.extend(self.base.rows.iter().filter(differs).map(|row| row.uuid));
        }
        involved.retain(|uuid| self.take.contains(uuid) || self.base.knows(*uuid));
        Ok(involved)
    }

    /// Nothing, if the entry is to have no row. Its mirrors of its groups' members are left to whoever writes it.
    fn result(
        &self,
        uuid: Uuid,
        stored: Option<&Entry>,
        dropped: &mut Dropped,
        kept: &mut BTreeSet<Kept>,
    ) -> Result<Option<Entry>> {
        let (origin, exists, sources) = (self.origin(uuid), self.exists(uuid), self.source.get_known(uuid)?);
        let (own, other) = if origin == Side::Base { (stored, sources.as_ref()) } else { (sources.as_ref(), stored) };
        let (Some(mut entry), other) = (own.cloned(), other.filter(|it| exists && it.is_live())) else {
            return Ok(None);
        };
        let today = other.filter(|_| origin != self.now);
        if origin == Side::Base && exists && !self.pinned.contains(&uuid) {
            other.iter().try_for_each(|sources| self.name_again(sources, &mut entry))?;
            self.rejoin(&mut entry);
        }
        if origin != self.now && exists && entry.has_class("group") {
            self.pin_members(today, &mut entry, dropped);
        }
        match self.keeping {
            Some(keeping) if origin != self.now => {
                let todays = if self.now == Side::Base { stored } else { sources.as_ref() };
                match todays.zip(own).filter(|_| keeping.today.knows(uuid)) {
                    Some((today, backups)) => {
                        keeping.keep(today, &mut entry, self, |_| true)?;
                        self.return_application_passwords(backups, today, &mut entry)?;
                        kept.extend(Kept::all(Some(backups), &entry, today, keeping.allows_recovery));
                    }
                    None => keeping.sign_out(&mut entry),
                }
            }
            // A certificate is an entry of its own.
            Some(_) if origin == Side::Source && other.is_none() && entry.get("refers").is_some() => {
                kept.extend(Kept::all(None, &entry, &entry, false));
            }
            _ => {}
        }
        // The names that an account has had stay reserved.
        if let Some(names) = today.filter(|_| origin == Side::Source).and_then(|it| it.get("hmac_name_history")) {
            entry.set("hmac_name_history", Some(names.clone()));
        }
        self.last_edits.get(&uuid).iter().try_for_each(|edit| edit(&mut entry, other, self))?;
        self.drop_dangling(&mut entry, dropped);
        Ok(Some(entry))
    }

    /// Deleting an application takes its passwords from everyone, so their absence is no sign that they were revoked.
    /// A person whom that deletion did not touch had none left by then.
    fn return_application_passwords(&self, backups: &Entry, today: &Entry, entry: &mut Entry) -> Result<()> {
        let (Some(passwords), todays_side) = (backups.get(APPLICATION_PASSWORD), self.side(self.now)) else {
            return Ok(());
        };
        for password in &passwords.items {
            let is_back = |application: &Uuid| self.exists(*application) && !todays_side.is_live(*application);
            let Some(application) = password.target().filter(is_back) else { continue };
            let recycled = todays_side.get_if(application, State::Recycled)?.filter(|_| self.keeping.is_some());
            if today.changed(APPLICATION_PASSWORD)? >= recycled.map_or(Ok(None), |it| it.changed("class"))? {
                entry.add(APPLICATION_PASSWORD, passwords, [password.clone()]);
            }
        }
        Ok(())
    }

    /// Adds the references that the source's version has to entries which come back.
    fn name_again(&self, sources: &Entry, entry: &mut Entry) -> Result<()> {
        let is_back = |value: &Value| value.target().is_some_and(|target| self.comes_back(target));
        for (attribute, theirs) in &sources.attributes {
            let is_known = |value: &Value| value.target().is_some_and(|target| self.last_groups.contains_key(&target));
            let returning = theirs.items.iter().filter(|value| match &**attribute {
                "member" => is_back(value) && !is_known(value),
                // There is one manager, and a new one may have been named.
                "entry_managed_by" => is_back(value) && entry.values(attribute).is_empty(),
                // It may be another kind of access control now.
                "acp_receiver_group" => is_back(value) && entry.get(attribute).is_some(),
                _ => is_back(value) && Property::Returning.holds_of(attribute),
            });
            let returning: Vec<_> = returning.cloned().collect();
            if &**attribute == APPLICATION_PASSWORD && self.now == Side::Base {
                self.return_application_passwords(sources, &entry.clone(), entry)?;
            } else if !returning.is_empty() {
                entry.remove_if(attribute, is_back);
                entry.add(attribute, theirs, returning);
            }
        }
        Ok(())
    }

    /// The server fills a dynamic group by its filter.
    fn rejoin(&self, group: &mut Entry) {
        if !self.last_groups.is_empty() && group.has_class("group") && !group.has_class("dyngroup") {
            let last_here = self.last_groups.iter().filter(|(_, groups)| groups.contains(&group.uuid)).map(|it| *it.0);
            group.set("member", Values::references(group.targets("member").chain(last_here)));
        }
    }

    fn pin_members(&self, today: Option<&Entry>, group: &mut Entry, dropped: &mut Dropped) {
        let pinned = |group: &Entry| BTreeSet::from_iter(group.targets("member").filter(|it| self.pinned.contains(it)));
        let (then, now) = (pinned(group), today.map(pinned).unwrap_or_default());
        if then != now {
            dropped.extend(then.difference(&now).map(|&target| ("member".into(), target)));
            group.set("member", Values::references(group.targets("member").filter(|it| !then.contains(it)).chain(now)));
        }
    }

    /// A flaw that the base had is left alone, unless it concerns an entry that is taken.
    fn drop_dangling(&self, entry: &mut Entry, dropped: &mut Dropped) {
        let is_live = self.exists(entry.uuid);
        let is_ours = self.take.contains(&entry.uuid) || self.last_edits.contains_key(&entry.uuid);
        let names: Vec<_> = entry.attributes.keys().filter(|name| !Property::Local.holds_of(name)).cloned().collect();
        for attribute in names {
            let role = entry.role(&attribute);
            // Kanidm keeps a deleted client's sessions, revoked, and a recycled entry's owner.
            let may_be_deleted = !is_live || role == Role::Sessions;
            let is_merged = is_ours || (role.is_kept() && self.keeping.is_some() && self.now == Side::Source);
            let dangles = |target: Uuid| {
                let is_there = if may_be_deleted { self.has_row(target) } else { self.exists(target) };
                !is_there && (is_merged || self.take.contains(&target))
            };
            let gone = entry.remove_if(&attribute, |value| value.target().is_some_and(dangles));
            if is_live && !role.goes_with_its_target() {
                dropped.extend(gone.iter().filter_map(Value::target).map(|target| (attribute.clone(), target)));
            }
        }
    }

    /// Whether it is live in the result.
    pub fn exists(&self, uuid: Uuid) -> bool {
        self.side(self.origin(uuid)).is_live(uuid)
    }

    /// Whether no entry but `owner` has this value in the result. `owner` has it today, so only one of the backup's
    /// entries can be in the way. An account that has lost a mail address since does not get it back.
    pub fn is_free(&self, value: &Unique, owner: Uuid) -> bool {
        let (backup, today) = if self.now == Side::Base { (self.source, self.base) } else { (self.base, self.source) };
        let has_lost_it = |holder: Uuid| {
            matches!(today.kind(holder), Some(EntryKind::Person | EntryKind::ServiceAccount | EntryKind::Oauth2Client))
                && Role::of(value.attribute) == Role::Mail
        };
        backup.holders(value).all(|holder| holder == owner || self.origin(holder) == self.now || has_lost_it(holder))
    }
}
