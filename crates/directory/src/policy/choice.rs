//! Turns a selection's names into UUIDs, once, so that the swap merges what the preview showed.

use std::collections::BTreeSet;

use itertools::Itertools;
use model::{EntryKind, Failure, Reason, Selection, text::private};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    FIRST_DYNAMIC, Result, Row, Snapshot, State, Tables, log::Event, naming::Wanted, refuse_briefly,
    snapshot::Dependent,
};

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

/// A name, and the entries that go by it.
struct Search {
    wanted: Wanted,
    in_backup: Vec<Uuid>,
    in_live: Vec<Uuid>,
}

impl Choice {
    /// Of a selection that names no entry.
    pub fn whole(keep_credentials: bool) -> Self {
        Self { keep_credentials, ..Self::default() }
    }

    pub fn resolve(selection: &Selection, live: &Snapshot, backup: &Snapshot) -> Result<Self, Failure> {
        let names = selection.only.iter().flat_map(|only| &only.names);
        let named = names.map(|name| Search::of(name, "spec.only.names", live, backup)?.to_restore(live, backup));
        let (named, mut problems): (BTreeSet<_>, Vec<_>) = named.flatten_ok().partition_result();
        let mut except = BTreeSet::new();
        for name in &selection.except {
            match Search::of(name, "spec.except", live, backup) {
                Ok(search) => except.extend(search.all()),
                Err(problem) => problems.push(problem),
            }
        }
        refuse_briefly(Reason::EntryNotFound, problems, |more| format!("{more} more names are wrong."))?;
        let only = selection.only.as_ref().map(|only| {
            let own = backup.rows.iter().filter(|row| only.deleted && row.kind.is_some() && row.uuid >= FIRST_DYNAMIC);
            let deleted = own.map(|row| row.uuid).filter(|uuid| live.kind(*uuid).is_none()).collect();
            let recycled = named.iter().copied().filter(|uuid| backup.kind(*uuid).is_none()).collect();
            Only { named, deleted, recycled }
        });
        Ok(Self { only, except, keep_credentials: selection.keep_credentials })
    }

    /// Gives the backup those of the named entries that only the recycle bin has, as they were last.
    pub fn lend_recycled(&self, live: &Snapshot, backup: &Snapshot) -> Result<()> {
        for &uuid in self.only.iter().flat_map(|only| &only.recycled) {
            let Some(mut entry) = live.get(uuid)? else { continue };
            entry.set_recycled(false);
            backup.database.put_entry(backup.rows.id(uuid), entry.stored()?.as_bytes())?;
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
            for it in live.dependents.iter().chain(&backup.dependents) {
                taken.extend((self.except.contains(&it.owner) || is_todays(it)?).then_some(it.uuid));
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
        taken.extend(live.memorials(|owner| comes_back(&taken, owner)));
        Ok(taken)
    }
}

impl Search {
    fn of(name: &str, field: &str, live: &Snapshot, backup: &Snapshot) -> Result<Self, String> {
        let wanted = Wanted::new(name, &backup.domain.name);
        let is_nameable = |row: &&Row| row.kind.is_some_and(can_be_named);
        let fits = |row: &&Row| wanted.is(row.uuid, row.name.as_deref()) && (!wanted.is_pattern() || is_nameable(row));
        let found = [backup, live].map(|side| side.rows.iter().filter(fits).collect_vec());
        let name = private(&wanted.text);
        if found.iter().all(Vec::is_empty) {
            let rows = backup.rows.iter().chain(live.rows.iter()).filter(is_nameable);
            let nearest = wanted.suggestion(rows.filter_map(|row| row.name.as_deref()));
            return Err(format!(
                "{name} in {field} is neither in the backup nor in the live data.{nearest} Correct it."
            ));
        }
        if !found.iter().flatten().filter_map(|row| row.kind).all(can_be_named) {
            return Err(format!(
                "{name} in {field} is not a person, a service account, a group or an OAuth2 client. Only a whole restore changes it."
            ));
        }
        let [in_backup, in_live] = found.map(|rows| rows.iter().map(|row| row.uuid).collect());
        Ok(Self { wanted, in_backup, in_live })
    }

    /// Every entry of that name, on either side.
    fn all(&self) -> impl Iterator<Item = Uuid> {
        self.in_backup.iter().chain(&self.in_live).copied()
    }

    /// The entry that has the name in the backup, or else the one that has been given it since, or else the last of
    /// that name to go to the recycle bin. A pattern takes all that the backup has.
    fn to_restore(&self, live: &Snapshot, backup: &Snapshot) -> Result<Vec<Uuid>, String> {
        let found = self.all().filter(|uuid| backup.kind(*uuid).is_some());
        let mut found: Vec<_> = found.take(if self.wanted.is_pattern() { usize::MAX } else { 1 }).collect();
        if found.is_empty() {
            let recycled = self.in_live.iter().filter_map(|uuid| live.get_if(*uuid, State::Recycled).ok()?);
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
}

fn can_be_named(kind: EntryKind) -> bool {
    matches!(kind, EntryKind::Person | EntryKind::ServiceAccount | EntryKind::Group | EntryKind::Oauth2Client)
}
