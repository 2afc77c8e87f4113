//! What a merge keeps in memory of one database: where each entry is, and what ties it to others.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use rusqlite::Connection;
use uuid::Uuid;

use super::draft::Draft;
use crate::{
    kanidm::{
        Series,
        attributes::{APPLICATION_PASSWORD, Role},
        backup::entry::{Cid, DOMAIN_INFO, Entry, State},
        index_keys, references, schema,
    },
    model::{Failure, Reason},
};

/// Besides `member`, the references that an entry gets back when it is no longer deleted.
pub fn is_naming(attribute: &str) -> bool {
    matches!(Role::of(attribute, None), Role::Manager | Role::Map)
        || ["acp_receiver_group", APPLICATION_PASSWORD].contains(&attribute)
}

pub struct Row {
    pub uuid: Uuid,
    pub id: u32,
    pub state: State,
    /// Equal digests mean equal credentials and mail addresses.
    pub credentials: u64,
    /// It has a session or a reset link.
    pub is_in_use: bool,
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

/// All but `rows` and `deleted_applications` is of live entries only.
pub struct Directory<'a> {
    pub database: &'a Connection,
    pub rows: Vec<Row>,
    /// How many rows were passed over, because they cannot be read.
    pub unreadable: usize,
    pub series: Option<Series>,
    /// The domain's UUID, as its own entry has it.
    pub installation: Option<Uuid>,
    /// People can ask for a reset link by mail.
    pub allows_recovery: bool,
    pub groups: BTreeMap<Uuid, Group>,
    /// An entry, and one that it names in an attribute that [`is_naming`].
    pub naming: Vec<(Uuid, Uuid)>,
    pub dependents: Vec<Dependent>,
    /// When each one in the recycle bin went there. Its row may have been rewritten by the time that this is asked.
    pub deleted_applications: BTreeMap<Uuid, Cid>,
    /// The digest of each unique value, in order.
    unique: Vec<(u64, Uuid)>,
}

impl<'a> Directory<'a> {
    pub fn read(database: &'a Connection) -> Result<Self, Failure> {
        Some(Self::salvage(database)?).filter(|directory| directory.unreadable == 0).ok_or_else(unknown_form)
    }

    /// As much of it as can be read. It must not be written to.
    pub fn salvage(database: &'a Connection) -> Result<Self, Failure> {
        let mut directory = Self::empty(database);
        directory.unreadable = scan(database, |id, uuid, entry| directory.add(id, uuid, entry))?;
        directory.rows.sort_unstable_by_key(|row| row.uuid);
        directory.unique.sort_unstable();
        Ok(directory)
    }

    /// It knows no entry, whatever `database` holds.
    pub fn empty(database: &'a Connection) -> Self {
        let (rows, unreadable, series, installation, allows_recovery, groups, naming, dependents, unique) =
            Default::default();
        Self {
            database,
            rows,
            unreadable,
            series,
            installation,
            allows_recovery,
            groups,
            naming,
            dependents,
            deleted_applications: BTreeMap::new(),
            unique,
        }
    }

    fn add(&mut self, id: u32, uuid: Uuid, entry: &Entry) {
        let classes = entry.classes();
        let (state, has) = (State::of(&classes), |class: &str| classes.iter().any(|own| own == class));
        let (mut credentials, mut is_in_use) = (DefaultHasher::new(), false);
        for (attribute, stored) in entry.attributes().map(|attribute| (attribute, entry.json(attribute))) {
            let role = Role::of(attribute, stored);
            is_in_use |= matches!(role, Role::Sessions | Role::ResetLinks);
            if role.is_kept() || role == Role::Mail {
                (attribute, stored).hash(&mut credentials);
            }
        }
        self.rows.push(Row { uuid, id, state, credentials: credentials.finish(), is_in_use });
        if state == State::Recycled && has("application") {
            let deleted = entry.history().ok().and_then(|(_, mut changes)| changes.remove("class"));
            self.deleted_applications.extend(deleted.map(|at| (uuid, at)));
        }
        if state != State::Live {
            return;
        }
        if uuid == DOMAIN_INFO {
            self.series = entry.values("version").pop().map(Series::of_level);
            (self.installation, self.allows_recovery) =
                (entry.values("domain_uuid").pop(), schema::allows_recovery(entry));
        }
        if has("group") {
            let dynamic = has("dyngroup").then(|| entry.values("dynmember"));
            self.groups.insert(uuid, Group { members: entry.values("member"), dynamic });
        }
        let named = entry
            .attributes()
            .filter(|attribute| is_naming(attribute))
            .flat_map(|attribute| references::targets(entry, attribute));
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

    pub fn state(&self, uuid: Uuid) -> Option<State> {
        self.find(uuid).map(|row| row.state)
    }

    pub fn is_live(&self, uuid: Uuid) -> bool {
        self.state(uuid) == Some(State::Live)
    }

    /// Whether more than a tombstone is left of it.
    pub fn knows(&self, uuid: Uuid) -> bool {
        self.state(uuid).is_some_and(|state| state != State::Tombstone)
    }

    /// The live entries that have a unique value.
    pub fn holders(&self, value: &Unique) -> impl Iterator<Item = Uuid> + use<'_> {
        let digest = value.digest();
        let from = self.unique.iter().skip(self.unique.partition_point(|(known, _)| *known < digest));
        from.take_while(move |(known, _)| *known == digest).map(|(_, holder)| *holder)
    }

    /// The entry, whatever its state.
    pub fn get(&self, uuid: Uuid) -> Result<Option<Draft>, Failure> {
        let Some(row) = self.find(uuid) else { return Ok(None) };
        let mut statement =
            self.database.prepare_cached("SELECT data FROM id2entry WHERE id = ?1").map_err(unreadable)?;
        let draft = statement.query_row([row.id], |row| Ok(Draft::parse(row.get_ref(0)?.as_bytes()?)));
        draft.map_err(unreadable)?.map(Some).ok_or_else(unknown_form)
    }

    pub fn get_if(&self, uuid: Uuid, state: State) -> Result<Option<Draft>, Failure> {
        if self.state(uuid) == Some(state) { self.get(uuid) } else { Ok(None) }
    }

    /// The entry, live or in the recycle bin.
    pub fn get_known(&self, uuid: Uuid) -> Result<Option<Draft>, Failure> {
        if self.knows(uuid) { self.get(uuid) } else { Ok(None) }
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
            let values = stored(attribute).and_then(index_keys::equality).unwrap_or_default();
            values.into_iter().map(move |value| Self { attribute, value })
        })
    }

    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

/// Visits every entry, with its row's ID and its UUID. Returns how many cannot be read.
pub fn scan(database: &Connection, mut visit: impl FnMut(u32, Uuid, &Entry)) -> Result<usize, Failure> {
    let mut statement = database.prepare("SELECT id, data FROM id2entry").map_err(unreadable)?;
    let (mut rows, mut passed_over) = (statement.query([]).map_err(unreadable)?, 0);
    while let Some(row) = rows.next().map_err(unreadable)? {
        let data = row.get_ref(1).ok().and_then(|value| value.as_bytes().ok());
        match data.and_then(|data| Entry::parse(data).ok()).and_then(|entry| Some((entry.uuid()?, entry))) {
            Some((uuid, entry)) => visit(row.get(0).map_err(unreadable)?, uuid, &entry),
            None => passed_over += 1,
        }
    }
    Ok(passed_over)
}

pub fn unknown_form() -> Failure {
    unreadable("an entry is in an unknown form")
}

pub fn unreadable(why: impl std::fmt::Display) -> Failure {
    let message = format!(
        "The databases cannot be merged: {why}. Choose another backup, or restore it whole with keepCredentials: false."
    );
    Failure::new(Reason::MergeConflict, message)
}
