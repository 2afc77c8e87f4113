//! Turns a selection's names into UUIDs, once, so that the swap merges what the preview showed.

use std::collections::BTreeSet;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::directory::{Directory, scan};
use crate::{
    kanidm::{
        naming::{Names, Wanted},
        schema::{self, FIRST_DYNAMIC},
    },
    model::{EntryKind, Failure, Reason, Selection},
};

const MOST_PROBLEMS: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    /// Nothing, in a whole restore.
    only: Option<Only>,
    pub(super) except: BTreeSet<Uuid>,
    pub(super) keep_credentials: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Only {
    named: BTreeSet<Uuid>,
    /// Each is taken only if it is still deleted. What is deleted later is not among them.
    deleted: BTreeSet<Uuid>,
}

/// A name, and the entries that go by it. One that is deleted has no kind.
struct Search {
    wanted: Wanted,
    in_backup: Vec<(Uuid, Option<EntryKind>)>,
    in_live: Vec<(Uuid, Option<EntryKind>)>,
}

impl Choice {
    pub fn resolve(selection: &Selection, live: &Connection, backup: &Connection) -> Result<Self, Failure> {
        let names = selection.only.iter().flat_map(|only| &only.names);
        let search = |name: &String| Search { wanted: Wanted::new(name), in_backup: Vec::new(), in_live: Vec::new() };
        let mut searches: Vec<_> = names.clone().chain(&selection.except).map(search).collect();
        let (mut in_backup, mut in_live) = (BTreeSet::new(), BTreeSet::new());
        for (database, is_backup) in [(backup, true), (live, false)] {
            scan(database, |_, uuid, entry| {
                let (kind, Some(names)) = (schema::kind_of(entry), Names::of(entry)) else { return };
                (if is_backup { &mut in_backup } else { &mut in_live }).extend(kind.map(|_| uuid));
                for search in &mut searches {
                    if search.wanted.is(&names) {
                        (if is_backup { &mut search.in_backup } else { &mut search.in_live }).push((uuid, kind));
                    } else if kind.is_some_and(can_be_named) {
                        search.wanted.consider(&names);
                    }
                }
            })?;
        }

        let (named, excepted) = searches.split_at(names.count());
        let named: Vec<_> = named.iter().map(|search| search.to_restore(&in_backup).map(|uuid| vec![uuid])).collect();
        let excepted: Vec<_> = excepted.iter().map(Search::to_leave).collect();
        let problems: Vec<_> = named.iter().chain(&excepted).filter_map(|found| found.clone().err()).collect();
        if !problems.is_empty() {
            let more = problems.len().checked_sub(MOST_PROBLEMS).filter(|more| *more > 0);
            let more = more.map(|more| format!("{more} more names are wrong."));
            let shown: Vec<_> = problems.into_iter().take(MOST_PROBLEMS).chain(more).collect();
            return Err(Failure::new(Reason::EntryNotFound, shown.join(" ")));
        }
        let all = |found: Vec<Result<Vec<Uuid>, _>>| found.into_iter().flatten().flatten().collect();
        let only = selection.only.as_ref().map(|only| {
            let deleted = in_backup.difference(&in_live).filter(|uuid| only.deleted && **uuid >= FIRST_DYNAMIC);
            Only { named: all(named), deleted: deleted.copied().collect() }
        });
        Ok(Self { only, except: all(excepted), keep_credentials: selection.keep_credentials })
    }

    /// Whether the result is the live database with some entries changed, and not the backup.
    pub fn is_partial(&self) -> bool {
        self.only.is_some()
    }

    /// The entries that get the other side's state, present or absent.
    pub(super) fn taken(&self, live: &Directory, backup: &Directory) -> BTreeSet<Uuid> {
        let keeps_credentials = |uuid| self.keep_credentials && live.is_live(uuid) && backup.is_live(uuid);
        let Some(only) = &self.only else {
            let all = live.dependents.iter().chain(&backup.dependents);
            let following = all.filter(|it| self.except.contains(&it.owner) || keeps_credentials(it.owner));
            return following.map(|it| it.uuid).chain(self.except.iter().copied()).collect();
        };
        let chosen = only.named.iter().chain(only.deleted.iter().filter(|uuid| !live.is_live(**uuid)));
        let mut taken: BTreeSet<_> = chosen.filter(|uuid| !self.except.contains(uuid)).copied().collect();
        let comes_back = |taken: &BTreeSet<Uuid>, uuid| taken.contains(&uuid) && !live.is_live(uuid);
        for certificate in backup.dependents.iter().filter(|it| !it.is_memorial && !live.is_live(it.uuid)) {
            let owner = certificate.owner;
            if comes_back(&taken, owner) {
                taken.insert(certificate.uuid);
            } else if !live.is_live(owner) || self.except.contains(&owner) || keeps_credentials(owner) {
                taken.remove(&certificate.uuid);
            }
        }
        let memorials = live.dependents.iter().filter(|it| it.is_memorial && comes_back(&taken, it.owner));
        let memorials: Vec<_> = memorials.map(|it| it.uuid).collect();
        taken.extend(memorials);
        taken
    }
}

impl Search {
    /// The entry that has the name in the backup, or else the one that has been given it since.
    fn to_restore(&self, in_backup: &BTreeSet<Uuid>) -> Result<Uuid, String> {
        self.check_known("only.names")?;
        let mut found = self.in_backup.iter().chain(&self.in_live).map(|(uuid, _)| *uuid);
        found.find(|uuid| in_backup.contains(uuid)).ok_or_else(|| {
            format!(
                "{:?} in only.names is not in this backup: it was made later, or was deleted by then. The plugin's history command says which backups have it.",
                self.wanted.text
            )
        })
    }

    /// Every entry of that name, on either side.
    fn to_leave(&self) -> Result<Vec<Uuid>, String> {
        self.check_known("except")?;
        Ok(self.in_backup.iter().chain(&self.in_live).map(|(uuid, _)| *uuid).collect())
    }

    fn check_known(&self, field: &str) -> Result<(), String> {
        let (name, found) = (&self.wanted.text, || self.in_backup.iter().chain(&self.in_live));
        if found().next().is_none() {
            let nearest = self.wanted.suggestion();
            return Err(format!(
                "{name:?} in {field} is neither in the backup nor in the live data.{nearest} Correct it."
            ));
        }
        match found().filter_map(|(_, kind)| *kind).find(|kind| !can_be_named(*kind)) {
            Some(_) => Err(format!(
                "{name:?} in {field} is not a person, a service account, a group or an OAuth2 client. Only a whole restore changes it."
            )),
            None => Ok(()),
        }
    }
}

fn can_be_named(kind: EntryKind) -> bool {
    matches!(kind, EntryKind::Person | EntryKind::ServiceAccount | EntryKind::Group | EntryKind::Oauth2Client)
}
