//! What each entry is to be, once some of a donor's entries are put into a base. Memberships' mirrors aside.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::{
    credentials,
    directory::{self, Directory, NAMING, State},
    draft::Draft,
};
use crate::{
    kanidm::{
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

pub struct Graft<'a> {
    pub base: &'a Directory<'a>,
    pub donor: &'a Directory<'a>,
    /// The side that has today's data.
    pub now: Side,
    /// These get the donor's state, present or absent.
    pub take: BTreeSet<Uuid>,
    /// These stay as they are today, and in the groups that they are in today.
    pub pinned: &'a BTreeSet<Uuid>,
    pub keeps_credentials: bool,
}

/// A reference that an entry has lost on the way.
pub struct Dropped {
    pub attribute: String,
    pub target: Uuid,
}

pub struct Outcome {
    /// Nothing, if the entry is to have no row.
    pub entry: Option<Draft>,
    pub dropped: Vec<Dropped>,
}

impl Graft<'_> {
    pub fn origin(&self, uuid: Uuid) -> Side {
        if self.take.contains(&uuid) { Side::Donor } else { Side::Base }
    }

    pub fn side(&self, side: Side) -> &Directory<'_> {
        if side == Side::Base { self.base } else { self.donor }
    }

    /// Whether it is live in the result.
    pub fn exists(&self, uuid: Uuid) -> bool {
        self.side(self.origin(uuid)).is_live(uuid)
    }

    /// A donor's tombstone only matters to the donor's peers.
    fn has_row(&self, uuid: Uuid) -> bool {
        let origin = self.origin(uuid);
        self.side(origin).find(uuid).is_some_and(|row| origin == Side::Base || row.state != State::Tombstone)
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

    /// The entries that are taken, and those whose references to them may change.
    pub fn involved(&self) -> Result<BTreeSet<Uuid>, Failure> {
        let mut involved = self.take.clone();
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

    /// The entries that stay the base's, but for the donor's credentials.
    pub fn with_new_credentials(&self) -> impl Iterator<Item = Uuid> {
        let differs =
            |row: &&directory::Row| self.donor.find(row.uuid).is_some_and(|it| it.credentials != row.credentials);
        let applies = self.keeps_credentials && self.now == Side::Donor;
        self.base.rows.iter().filter(move |row| applies && row.state == State::Live).filter(differs).map(|row| row.uuid)
    }

    pub fn outcome(&self, uuid: Uuid) -> Result<Outcome, Failure> {
        let (origin, mut dropped) = (self.origin(uuid), Vec::new());
        let Some(mut entry) = self.side(origin).get(uuid)?.filter(|_| self.has_row(uuid)) else {
            return Ok(Outcome { entry: None, dropped });
        };
        let other_side = if origin == Side::Base { self.donor } else { self.base };
        let other = other_side.get_live(uuid)?.filter(|_| self.exists(uuid));
        let today = other.as_ref().filter(|_| origin != self.now);

        if let Some(donors) = other.as_ref().filter(|_| origin == Side::Base && !self.pinned.contains(&uuid)) {
            self.name_again(donors, &mut entry);
        }
        if origin != self.now && self.exists(uuid) && entry.has_class("group") {
            self.pin_members(today, &mut entry, &mut dropped);
        }
        if let Some(today) = today.filter(|_| self.keeps_credentials) {
            credentials::keep(today, &mut entry);
        }
        // The names that an account has had stay reserved.
        if let Some(names) = today.filter(|_| origin == Side::Donor).and_then(|it| it.get("hmac_name_history")) {
            entry.set("hmac_name_history", Some(names));
        }
        self.drop_dangling(&mut entry, &mut dropped);
        Ok(Outcome { entry: Some(entry), dropped })
    }

    /// Adds the references that the donor's version has to entries which come back.
    fn name_again(&self, donors: &Draft, entry: &mut Draft) {
        for attribute in NAMING.into_iter().chain(["member"]) {
            let Some(mut theirs) = donors.get(attribute).and_then(References::read) else { continue };
            theirs.items.retain(|(target, _)| self.comes_back(*target));
            let ours = entry.get(attribute).and_then(References::read);
            let is_settled = match attribute {
                // There is one manager, and a new one has been named.
                "entry_managed_by" => ours.is_some(),
                // It is another kind of access control now.
                "acp_receiver_group" => ours.is_none(),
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
        let own = entry.attributes.iter().filter(|(attribute, _)| !UNREPLICATED.contains(&attribute.as_str()));
        let all: Vec<_> = own.filter_map(|(name, stored)| Some((name.clone(), References::read(stored)?))).collect();
        for (attribute, mut references) in all {
            // Kanidm keeps a deleted client's sessions, revoked, and a recycled entry's owner.
            let may_be_deleted = !is_live || references.syntax == Syntax::Oauth2Sessions;
            let is_credential = credentials::attributes().any(|name| name == attribute);
            let is_grafted = is_taken || (is_credential && self.keeps_credentials && self.now == Side::Donor);
            let dangles = |(target, _): &mut (Uuid, _)| {
                let is_there = if may_be_deleted { self.has_row(*target) } else { self.exists(*target) };
                !is_there && (is_grafted || self.take.contains(target))
            };
            let gone: BTreeSet<_> = references.items.extract_if(.., dangles).map(|(target, _)| target).collect();
            if gone.is_empty() {
                continue;
            }
            entry.set(&attribute, references.into_stored());
            if is_live && !is_credential {
                dropped.extend(gone.into_iter().map(|target| Dropped { attribute: attribute.clone(), target }));
            }
        }
    }
}
