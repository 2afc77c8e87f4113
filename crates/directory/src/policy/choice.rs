//! Turns a selection's names into UUIDs, once, so that the swap merges what the preview showed.

use std::collections::BTreeSet;

use model::{EntryKind, Failure, Reason, Selection, text::private};
use rusqlite::params;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Result, Snapshot,
    entry::{FIRST_DYNAMIC, State},
    log::Event,
    naming::Wanted,
    snapshot::Dependent,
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
    /// Those of `named` that the recycle bin has lent to the backup.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    recycled: BTreeSet<Uuid>,
}

/// A name, and the entries that go by it. One that is deleted has no kind.
struct Search {
    wanted: Wanted,
    in_backup: Vec<(Uuid, Option<EntryKind>)>,
    in_live: Vec<(Uuid, Option<EntryKind>)>,
}

impl Choice {
    /// Of a selection that names no entry.
    pub fn whole(keep_credentials: bool) -> Self {
        Self { keep_credentials, ..Self::default() }
    }

    pub fn resolve(selection: &Selection, live: &Snapshot, backup: &Snapshot) -> Result<Self, Failure> {
        let names = selection.only.iter().flat_map(|only| &only.names);
        let searches: Vec<_> =
            names.clone().chain(&selection.except).map(|name| Search::of(name, live, backup)).collect();
        let [in_backup, in_live]: [BTreeSet<_>; 2] =
            [backup, live].map(|side| side.rows.iter().filter(|row| row.kind.is_some()).map(|row| row.uuid).collect());
        let (named, excepted) = searches.split_at(names.count());
        let named: Vec<_> = named.iter().map(|search| search.to_restore(&in_backup, live)).collect();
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
            let named: BTreeSet<_> = all(named);
            Only { recycled: &named - &in_backup, named, deleted: deleted.copied().collect() }
        });
        Ok(Self { only, except: all(excepted), keep_credentials: selection.keep_credentials })
    }

    /// Gives the backup those of the named entries that only the recycle bin has, as they were last.
    pub fn lend_recycled(&self, live: &Snapshot, backup: &Snapshot) -> Result<()> {
        for &uuid in self.only.iter().flat_map(|only| &only.recycled) {
            let Some(mut entry) = live.get(uuid)? else { continue };
            entry.set_recycled(false);
            let row = params![backup.rows.id(uuid), entry.encode(&entry.change_state()?)?];
            backup.database.execute("INSERT OR REPLACE INTO id2entry (id, data) VALUES (?1, ?2)", row)?;
        }
        Ok(())
    }

    pub(super) fn is_recycled(&self, uuid: Uuid) -> bool {
        self.only.as_ref().is_some_and(|only| only.recycled.contains(&uuid))
    }

    /// Whether an event is of the named entries, if there are any, and concerns none of the excepted.
    pub(super) fn covers(&self, event: &Event) -> bool {
        let is_named = self.only.as_ref().is_none_or(|only| only.named.contains(&event.entry));
        is_named && !event.concerned().any(|uuid| self.except.contains(&uuid))
    }

    /// Whether the result is the live database with some entries changed, and not the backup.
    pub fn is_partial(&self) -> bool {
        self.only.is_some()
    }

    /// Whether the live data is needed for more than its credentials.
    pub fn names_entries(&self) -> bool {
        self.only.is_some() || !self.except.is_empty()
    }

    pub fn keeps_credentials(&self) -> bool {
        self.keep_credentials
    }

    /// The entries that get the other side's state, present or absent. `today` has the credentials that are kept.
    pub(super) fn taken(&self, live: &Snapshot, backup: &Snapshot, today: &Snapshot) -> Result<BTreeSet<Uuid>> {
        // A certificate goes to the recycle bin with its owner. Any other that today lacks has been revoked.
        let is_todays = |it: &Dependent| -> Result<bool> {
            let went_along =
                today.get_if(it.uuid, State::Recycled)?.is_some_and(|it| it.get("cascade_deleted").is_some());
            Ok(backup.is_live(it.owner)
                && (today.is_live(it.owner) || (today.knows(it.owner) && !went_along && !it.is_memorial)))
        };
        let Some(only) = &self.only else {
            let mut taken = self.except.clone();
            for dependent in live.dependents.iter().chain(&backup.dependents) {
                taken.extend(
                    (self.except.contains(&dependent.owner) || is_todays(dependent)?).then_some(dependent.uuid),
                );
            }
            return Ok(taken);
        };
        let chosen = only.named.iter().chain(only.deleted.iter().filter(|uuid| !live.is_live(**uuid)));
        let mut taken: BTreeSet<_> = chosen.filter(|uuid| !self.except.contains(uuid)).copied().collect();
        let comes_back = |taken: &BTreeSet<Uuid>, uuid| taken.contains(&uuid) && !live.is_live(uuid);
        for certificate in backup.dependents.iter().filter(|it| !it.is_memorial && !live.is_live(it.uuid)) {
            let (owner, is_revoked) = (certificate.owner, is_todays(certificate)?);
            if comes_back(&taken, owner) && !is_revoked {
                taken.insert(certificate.uuid);
            } else if !live.is_live(owner) || self.except.contains(&owner) || is_revoked {
                taken.remove(&certificate.uuid);
            }
        }
        let memorials = live.dependents.iter().filter(|it| it.is_memorial && comes_back(&taken, it.owner));
        let memorials: Vec<_> = memorials.map(|it| it.uuid).collect();
        taken.extend(memorials);
        Ok(taken)
    }
}

impl Search {
    fn of(name: &str, live: &Snapshot, backup: &Snapshot) -> Self {
        let mut wanted = Wanted::new(name, &backup.domain.name);
        let [in_backup, in_live]: [Vec<_>; 2] = [backup, live].map(|side| {
            side.rows
                .iter()
                .filter(|row| wanted.is(row.uuid, row.name.as_deref()))
                .filter(|row| !wanted.is_pattern() || row.kind.is_some_and(can_be_named))
                .map(|row| (row.uuid, row.kind))
                .collect()
        });
        if in_backup.is_empty() && in_live.is_empty() {
            let rows = backup.rows.iter().chain(live.rows.iter()).filter(|row| row.kind.is_some_and(can_be_named));
            rows.for_each(|row| wanted.consider(row.name.as_deref()));
        }
        Self { wanted, in_backup, in_live }
    }

    /// The entry that has the name in the backup, or else the one that has been given it since, or else the last of
    /// that name to go to the recycle bin. A pattern takes all that the backup has.
    fn to_restore(&self, in_backup: &BTreeSet<Uuid>, live: &Snapshot) -> Result<Vec<Uuid>, String> {
        self.check_known("spec.only.names")?;
        let found =
            self.in_backup.iter().chain(&self.in_live).map(|(uuid, _)| *uuid).filter(|it| in_backup.contains(it));
        let mut found: Vec<_> = found.take(if self.wanted.is_pattern() { usize::MAX } else { 1 }).collect();
        if found.is_empty() {
            let recycled = self.in_live.iter().filter_map(|(uuid, _)| live.get_if(*uuid, State::Recycled).ok()?);
            let last =
                recycled.filter(|it| it.kind().is_some_and(can_be_named)).max_by_key(|it| it.changed("class").ok());
            found.extend(last.map(|entry| entry.uuid));
        }
        Some(found).filter(|found| !found.is_empty()).ok_or_else(|| {
            format!(
                "{} in spec.only.names is not in this backup: it was made later, or was deleted by then. The plugin's history command says which backups have it.",
                private(&self.wanted.text)
            )
        })
    }

    /// Every entry of that name, on either side.
    fn to_leave(&self) -> Result<Vec<Uuid>, String> {
        self.check_known("spec.except")?;
        Ok(self.in_backup.iter().chain(&self.in_live).map(|(uuid, _)| *uuid).collect())
    }

    fn check_known(&self, field: &str) -> Result<(), String> {
        let (name, found) = (private(&self.wanted.text), || self.in_backup.iter().chain(&self.in_live));
        if found().next().is_none() {
            let nearest = self.wanted.suggestion();
            return Err(format!(
                "{name} in {field} is neither in the backup nor in the live data.{nearest} Correct it."
            ));
        }
        match found().filter_map(|(_, kind)| *kind).find(|kind| !can_be_named(*kind)) {
            Some(_) => Err(format!(
                "{name} in {field} is not a person, a service account, a group or an OAuth2 client. Only a whole restore changes it."
            )),
            None => Ok(()),
        }
    }
}

fn can_be_named(kind: EntryKind) -> bool {
    matches!(kind, EntryKind::Person | EntryKind::ServiceAccount | EntryKind::Group | EntryKind::Oauth2Client)
}
