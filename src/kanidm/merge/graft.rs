//! What each entry is to be, once some of a donor's entries are put into a base. Memberships' mirrors aside.

use std::collections::{BTreeMap, BTreeSet};

use uuid::Uuid;

use super::{
    directory::{self, Directory, Unique, is_naming},
    draft::Draft,
    keeping::{Keeping, Others},
    kept::Kept,
};
use crate::{
    kanidm::{
        attributes::{APPLICATION_PASSWORD, Role},
        backup::entry::State,
        references::{self, References, Syntax},
        schema::UNREPLICATED,
    },
    model::Failure,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Base,
    Donor,
}

/// A last change to an entry of the base, given the donor's live version of it.
pub type Edit<'a> = Box<dyn Fn(&mut Draft, Option<&Draft>, &Graft) + 'a>;

pub struct Graft<'a> {
    pub base: &'a Directory<'a>,
    pub donor: &'a Directory<'a>,
    /// The side that has today's data.
    pub now: Side,
    /// These get the donor's state, present or absent.
    pub take: BTreeSet<Uuid>,
    /// These stay as they are today, and in the groups that they are in today.
    pub pinned: BTreeSet<Uuid>,
    /// Nothing, if the backup's entries bring their own credentials.
    pub keeping: Option<Keeping<'a>>,
    /// Entries that come back from the recycle bin, each with the groups that it was last in.
    pub last_groups: BTreeMap<Uuid, Vec<Uuid>>,
    pub edits: BTreeMap<Uuid, Edit<'a>>,
}

/// A reference that an entry has lost on the way.
pub struct Dropped {
    pub attribute: String,
    pub target: Uuid,
}

#[derive(Default)]
pub struct Outcome {
    /// Nothing, if the entry is to have no row.
    pub entry: Option<Draft>,
    pub dropped: Vec<Dropped>,
    pub kept: Vec<Kept>,
}

impl<'a> Graft<'a> {
    /// It takes those entries from today's data, and does no more.
    pub fn from_today(base: &'a Directory, today: &'a Directory, take: BTreeSet<Uuid>) -> Self {
        let (pinned, keeping, last_groups, edits) = Default::default();
        Self { base, donor: today, now: Side::Donor, take, pinned, keeping, last_groups, edits }
    }

    pub fn origin(&self, uuid: Uuid) -> Side {
        if self.take.contains(&uuid) { Side::Donor } else { Side::Base }
    }

    pub fn side(&self, side: Side) -> &Directory<'_> {
        if side == Side::Base { self.base } else { self.donor }
    }

    fn backup(&self) -> &Directory<'_> {
        if self.now == Side::Base { self.donor } else { self.base }
    }

    /// A donor's tombstone only matters to the donor's peers.
    fn has_row(&self, uuid: Uuid) -> bool {
        if self.take.contains(&uuid) { self.donor.knows(uuid) } else { self.base.find(uuid).is_some() }
    }

    fn comes_back(&self, uuid: Uuid) -> bool {
        self.exists(uuid) && !self.base.is_live(uuid)
    }

    pub fn label(&self, uuid: Uuid) -> Result<String, Failure> {
        let mut label = uuid.to_string();
        for side in [self.side(self.origin(uuid)), self.donor, self.base] {
            if label == uuid.to_string() {
                label = side.get(uuid)?.map_or(label, |entry| entry.label());
            }
        }
        Ok(label)
    }

    /// The entries that are taken or edited, and those whose references to them may change.
    pub fn involved(&self) -> Result<BTreeSet<Uuid>, Failure> {
        let mut involved = self.take.clone();
        involved.extend(self.edits.keys().chain(self.last_groups.values().flatten()));
        let is_news = |uuid: &Uuid| self.take.contains(uuid) && (self.pinned.contains(uuid) || self.comes_back(*uuid));
        for side in [self.base, self.donor] {
            let groups = side.groups.iter().filter(|(_, group)| group.members.iter().any(is_news));
            involved.extend(groups.map(|(uuid, _)| *uuid));
        }
        involved.extend(self.donor.naming.iter().filter(|(_, target)| is_news(target)).map(|(from, _)| *from));

        let is_lost = |uuid: &Uuid| {
            (self.base.is_live(*uuid) && !self.exists(*uuid))
                || (self.base.find(*uuid).is_some() && !self.has_row(*uuid))
        };
        let lost: BTreeSet<_> = self.take.iter().copied().filter(is_lost).collect();
        if !lost.is_empty() {
            directory::scan(self.base.database, |_, uuid, entry| {
                let own = entry.attributes().filter(|attribute| !UNREPLICATED.contains(attribute));
                if own.flat_map(|attribute| references::targets(entry, attribute)).any(|target| lost.contains(&target))
                {
                    involved.insert(uuid);
                }
            })?;
        }
        involved.retain(|uuid| self.take.contains(uuid) || self.base.find(*uuid).is_some());
        Ok(involved)
    }

    /// The entries that stay the backup's, but for today's credentials. Those in its recycle bin could be revived.
    pub fn with_new_credentials(&self) -> impl Iterator<Item = Uuid> {
        let keeping = self.keeping.filter(|_| self.now == Side::Donor);
        let differs = move |row: &&directory::Row| {
            keeping.is_some_and(|Keeping { today, .. }| match today.find(row.uuid).filter(|_| today.knows(row.uuid)) {
                Some(todays) => todays.credentials != row.credentials,
                None => row.is_in_use,
            })
        };
        self.base.rows.iter().filter(|row| row.state != State::Tombstone).filter(differs).map(|row| row.uuid)
    }

    pub fn outcome(&self, uuid: Uuid) -> Result<Outcome, Failure> {
        let (origin, mut dropped, mut kept) = (self.origin(uuid), Vec::new(), Vec::new());
        let Some(mut entry) = self.side(origin).get(uuid)?.filter(|_| self.has_row(uuid)) else {
            return Ok(Outcome::default());
        };
        let other_side = if origin == Side::Base { self.donor } else { self.base };
        let other = other_side.get_if(uuid, State::Live)?.filter(|_| self.exists(uuid));
        let today = other.as_ref().filter(|_| origin != self.now);

        if origin == Side::Base && self.exists(uuid) && !self.pinned.contains(&uuid) {
            other.iter().for_each(|donors| self.name_again(donors, &mut entry));
            self.rejoin(&mut entry);
        }
        if origin != self.now && self.exists(uuid) && entry.has_class("group") {
            self.pin_members(today, &mut entry, &mut dropped);
        }
        match self.keeping {
            Some(keeping) if origin != self.now => kept = self.keep_credentials(keeping, &mut entry)?,
            // A certificate is an entry of its own.
            Some(_)
                if origin == Side::Donor && other.is_none() && self.exists(uuid) && entry.get("refers").is_some() =>
            {
                kept = Kept::all(None, &entry, &entry, false);
            }
            _ => {}
        }
        // The names that an account has had stay reserved.
        if let Some(names) = today.filter(|_| origin == Side::Donor).and_then(|it| it.get("hmac_name_history")) {
            entry.set("hmac_name_history", Some(names));
        }
        if let Some(edit) = self.edits.get(&uuid) {
            edit(&mut entry, other.as_ref(), self);
        }
        self.drop_dangling(&mut entry, &mut dropped);
        Ok(Outcome { entry: Some(entry), dropped, kept })
    }

    fn keep_credentials(&self, keeping: Keeping, entry: &mut Draft) -> Result<Vec<Kept>, Failure> {
        let Some(today) = keeping.today.get_known(entry.uuid)? else {
            keeping.sign_out(entry);
            return Ok(Vec::new());
        };
        let backups = entry.clone();
        keeping.keep(&today, entry, self, |_| true);
        self.return_application_passwords(&backups, &today, entry);
        Ok(if entry.is_live() { Kept::all(Some(&backups), entry, &today, keeping.allows_recovery) } else { Vec::new() })
    }

    /// Deleting an application takes its passwords from everyone, so their absence is no sign that they were revoked.
    /// A person whom that deletion did not touch had none left by then.
    fn return_application_passwords(&self, backups: &Draft, today: &Draft, entry: &mut Draft) {
        let Some(mut returning) = backups.get(APPLICATION_PASSWORD).and_then(References::read) else { return };
        let (todays_side, mut items) = (self.side(self.now), Vec::new());
        for (application, password) in std::mem::take(&mut returning.items) {
            let deleted = todays_side.deleted_applications.get(&application).filter(|_| self.keeping.is_some());
            let was_touched = today.changes.get(APPLICATION_PASSWORD) >= deleted;
            if self.exists(application) && !todays_side.is_live(application) && was_touched {
                items.push((application, password));
            }
        }
        if !items.is_empty() {
            returning.items =
                entry.get(APPLICATION_PASSWORD).and_then(References::read).map_or(Vec::new(), |it| it.items);
            returning.items.extend(items);
            entry.set(APPLICATION_PASSWORD, returning.into_stored());
        }
    }

    /// Adds the references that the donor's version has to entries which come back.
    fn name_again(&self, donors: &Draft, entry: &mut Draft) {
        for attribute in donors.attributes.keys().map(String::as_str).filter(|it| is_naming(it) || *it == "member") {
            let Some(mut theirs) = donors.get(attribute).and_then(References::read) else { continue };
            let is_known = |target: &Uuid| attribute == "member" && self.last_groups.contains_key(target);
            theirs.items.retain(|(target, _)| self.comes_back(*target) && !is_known(target));
            let ours = entry.get(attribute).and_then(References::read);
            let is_settled = match attribute {
                // There is one manager, and a new one has been named.
                "entry_managed_by" => ours.is_some(),
                // It is another kind of access control now.
                "acp_receiver_group" => ours.is_none(),
                APPLICATION_PASSWORD if self.now == Side::Base => {
                    self.return_application_passwords(donors, &entry.clone(), entry);
                    true
                }
                _ => false,
            };
            if !theirs.items.is_empty() && !is_settled {
                let mut ours = ours.map(|ours| ours.items).unwrap_or_default();
                ours.retain(|(target, _)| !self.comes_back(*target));
                theirs.items.splice(..0, ours);
                entry.set(attribute, theirs.into_stored());
            }
        }
    }

    /// The server fills a dynamic group by its filter.
    fn rejoin(&self, group: &mut Draft) {
        if !self.last_groups.is_empty() && group.has_class("group") && !group.has_class("dyngroup") {
            let last_here = self.last_groups.iter().filter(|(_, groups)| groups.contains(&group.uuid));
            let members = group.values("member").into_iter().chain(last_here.map(|(member, _)| *member));
            group.set("member", references::list(members.collect()));
        }
    }

    fn pin_members(&self, today: Option<&Draft>, group: &mut Draft, dropped: &mut Vec<Dropped>) {
        let pinned = |group: &Draft| -> BTreeSet<Uuid> {
            group.values("member").into_iter().filter(|member| self.pinned.contains(member)).collect()
        };
        let (then, now) = (pinned(group), today.map(pinned).unwrap_or_default());
        if then != now {
            dropped.extend(then.difference(&now).map(|&target| Dropped { attribute: "member".to_owned(), target }));
            let others = group.values("member").into_iter().filter(|member| !then.contains(member));
            group.set("member", references::list(others.chain(now).collect()));
        }
    }

    /// A flaw that the base had is left alone, unless it concerns an entry that is taken.
    fn drop_dangling(&self, entry: &mut Draft, dropped: &mut Vec<Dropped>) {
        let (is_live, is_taken) = (self.exists(entry.uuid), self.take.contains(&entry.uuid));
        let is_edited = self.edits.contains_key(&entry.uuid);
        let own = entry.attributes.iter().filter(|(attribute, _)| !UNREPLICATED.contains(&attribute.as_str()));
        let all: Vec<_> = own.filter_map(|(name, stored)| Some((name.clone(), References::read(stored)?))).collect();
        for (attribute, mut references) in all {
            // Kanidm keeps a deleted client's sessions, revoked, and a recycled entry's owner.
            let may_be_deleted = !is_live || references.syntax == Syntax::Oauth2Sessions;
            let role = entry.role(&attribute);
            let is_grafted =
                is_taken || is_edited || (role.is_kept() && self.keeping.is_some() && self.now == Side::Donor);
            let dangles = |(target, _): &mut (Uuid, _)| {
                let is_there = if may_be_deleted { self.has_row(*target) } else { self.exists(*target) };
                !is_there && (is_grafted || self.take.contains(target))
            };
            let gone: BTreeSet<_> = references.items.extract_if(.., dangles).map(|(target, _)| target).collect();
            if gone.is_empty() {
                continue;
            }
            entry.set(&attribute, references.into_stored());
            if is_live && !role.goes_with_its_target() {
                dropped.extend(gone.into_iter().map(|target| Dropped { attribute: attribute.clone(), target }));
            }
        }
    }
}

impl Others for Graft<'_> {
    /// Whether it is live in the result.
    fn exists(&self, uuid: Uuid) -> bool {
        self.side(self.origin(uuid)).is_live(uuid)
    }

    /// `owner` has it today, so only one of the backup's entries can be in the way. One that has lost a mail address
    /// since does not get it back.
    fn is_free(&self, value: &Unique, owner: Uuid) -> bool {
        let has_lost_it = |holder: Uuid| {
            let today = self.side(self.now).get_if(holder, State::Live).ok().flatten();
            Role::of(value.attribute, None) == Role::Mail && today.is_some_and(|today| today.has_class("account"))
        };
        self.backup()
            .holders(value)
            .all(|holder| holder == owner || self.origin(holder) == self.now || has_lost_it(holder))
    }
}
