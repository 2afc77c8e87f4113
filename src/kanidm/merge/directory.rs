//! What a merge keeps in memory of one database: where each entry is, and what ties it to others.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use rusqlite::Connection;
use uuid::Uuid;

use super::{credentials, draft::Draft};
use crate::{
    kanidm::{
        Series,
        backup::entry::{DOMAIN_INFO, Entry},
        references, schema,
    },
    model::{Failure, Reason},
};

/// Besides `member`, the references that an entry gets back when it is no longer deleted.
pub const NAMING: [&str; 5] =
    ["entry_managed_by", "acp_receiver_group", schema::OAUTH2_MAPS[0], schema::OAUTH2_MAPS[1], schema::OAUTH2_MAPS[2]];

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Live,
    Recycled,
    Tombstone,
}

pub struct Row {
    pub uuid: Uuid,
    pub id: u32,
    pub state: State,
    /// Equal digests mean equal credentials.
    pub credentials: u64,
}

/// An entry that comes and goes with its owner.
#[derive(Clone, Copy)]
pub struct Dependent {
    pub uuid: Uuid,
    pub owner: Uuid,
    /// It reserves the names of a deleted account. Any other is a client certificate.
    pub is_memorial: bool,
}

#[derive(Default)]
pub struct Group {
    pub members: Vec<Uuid>,
    /// Nothing, unless the group is dynamic.
    pub dynamic: Option<Vec<Uuid>>,
}

/// All but `rows` is of live entries only.
pub struct Directory<'a> {
    pub database: &'a Connection,
    pub rows: Vec<Row>,
    pub series: Option<Series>,
    pub groups: BTreeMap<Uuid, Group>,
    /// An entry, and one that it names in [`NAMING`].
    pub naming: Vec<(Uuid, Uuid)>,
    pub dependents: Vec<Dependent>,
    /// The digest of each unique value, in order.
    pub unique: Vec<(u64, Uuid)>,
}

impl<'a> Directory<'a> {
    pub fn read(database: &'a Connection) -> Result<Self, Failure> {
        let (rows, naming, dependents, unique) = Default::default();
        let mut directory = Self { database, rows, series: None, groups: BTreeMap::new(), naming, dependents, unique };
        scan(database, |id, uuid, entry| directory.add(id, uuid, entry))?;
        directory.rows.sort_unstable_by_key(|row| row.uuid);
        directory.unique.sort_unstable();
        Ok(directory)
    }

    fn add(&mut self, id: u32, uuid: Uuid, entry: &Entry) {
        let state = State::of(entry);
        self.rows.push(Row { uuid, id, state, credentials: credentials::digest(entry) });
        if state != State::Live {
            return;
        }
        if uuid == DOMAIN_INFO {
            self.series = entry.values("version").pop().map(Series::of_level);
        }
        if entry.has_class("group") {
            let dynamic = entry.has_class("dyngroup").then(|| entry.values("dynmember"));
            self.groups.insert(uuid, Group { members: entry.values("member"), dynamic });
        }
        let named = NAMING.iter().flat_map(|attribute| references::targets(entry, attribute));
        self.naming.extend(named.map(|target| (uuid, target)));
        for (attribute, is_memorial) in [("refers", false), ("in_memoriam", true)] {
            let owners = entry.values(attribute).into_iter();
            self.dependents.extend(owners.map(|owner| Dependent { uuid, owner, is_memorial }));
        }
        self.unique.extend(Unique::all(|attribute| entry.json(attribute)).map(|value| (value.digest(), uuid)));
    }

    pub fn find(&self, uuid: Uuid) -> Option<&Row> {
        self.rows.get(self.rows.binary_search_by_key(&uuid, |row| row.uuid).ok()?)
    }

    pub fn is_live(&self, uuid: Uuid) -> bool {
        self.find(uuid).is_some_and(|row| row.state == State::Live)
    }

    /// The entry, whatever its state.
    pub fn get(&self, uuid: Uuid) -> Result<Option<Draft>, Failure> {
        let Some(row) = self.find(uuid) else { return Ok(None) };
        let mut statement =
            self.database.prepare_cached("SELECT data FROM id2entry WHERE id = ?1").map_err(unreadable)?;
        let draft = statement.query_row([row.id], |row| Ok(Draft::parse(row.get_ref(0)?.as_bytes()?)));
        draft.map_err(unreadable)?.map(Some).ok_or_else(unknown_form)
    }

    pub fn get_live(&self, uuid: Uuid) -> Result<Option<Draft>, Failure> {
        if self.is_live(uuid) { self.get(uuid) } else { Ok(None) }
    }
}

impl State {
    pub fn of(entry: &Entry) -> Self {
        match entry.is_live() {
            true => Self::Live,
            false if entry.has_class("tombstone") => Self::Tombstone,
            false => Self::Recycled,
        }
    }
}

/// A value that no other entry may have.
#[derive(Hash)]
pub struct Unique {
    pub attribute: &'static str,
    pub value: String,
}

impl Unique {
    pub fn all<'e>(stored: impl Fn(&str) -> Option<&'e str>) -> impl Iterator<Item = Self> {
        schema::UNIQUE.into_iter().flat_map(move |attribute| {
            let values = stored(attribute).and_then(super::index_keys::equality).unwrap_or_default();
            values.into_iter().map(move |value| Self { attribute, value })
        })
    }

    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

/// Visits every entry, with its row's ID and its UUID.
pub fn scan(database: &Connection, mut visit: impl FnMut(u32, Uuid, &Entry)) -> Result<(), Failure> {
    let mut statement = database.prepare("SELECT id, data FROM id2entry").map_err(unreadable)?;
    let mut rows = statement.query([]).map_err(unreadable)?;
    while let Some(row) = rows.next().map_err(unreadable)? {
        let data = row.get_ref(1).ok().and_then(|value| value.as_bytes().ok());
        let entry = data.and_then(|data| Entry::parse(data).ok()).ok_or_else(unknown_form)?;
        visit(row.get(0).map_err(unreadable)?, entry.uuid().ok_or_else(unknown_form)?, &entry);
    }
    Ok(())
}

pub fn unknown_form() -> Failure {
    unreadable("an entry is in an unknown form")
}

pub fn unreadable(why: impl std::fmt::Display) -> Failure {
    let message = format!("The databases cannot be merged: {why}. Choose another backup, or restore it whole.");
    Failure::new(Reason::MergeConflict, message)
}
