//! A small index of one database's entries.

use std::hash::{DefaultHasher, Hash, Hasher};

use rusqlite::{Connection, Transaction};
use uuid::Uuid;

use crate::{
    kanidm::{
        attributes::Role,
        backup::entry::{DOMAIN_INFO, Entry},
        schema,
    },
    model::{EntryKind, Failure, Reason},
};

/// Which of the two databases, for messages.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Live,
    Staged,
}

pub struct Row {
    pub uuid: Uuid,
    pub kind: EntryKind,
    /// Equal digests mean equal entries. Unequal ones may still differ only in bookkeeping.
    pub digest: u64,
    id: u32,
}

pub struct Directory<'a> {
    database: &'a Connection,
    side: Side,
    rows: Vec<Row>,
    /// The server goes on writing, and every read must see the same moment.
    _snapshot: Option<Transaction<'a>>,
}

impl<'a> Directory<'a> {
    pub fn read(database: &'a Connection, side: Side) -> Result<Self, Failure> {
        let failed = |error| unreadable(side, error);
        let snapshot =
            database.is_autocommit().then(|| database.unchecked_transaction()).transpose().map_err(failed)?;
        let mut statement = database.prepare("SELECT data, id FROM id2entry").map_err(failed)?;
        let mut stored = statement.query([]).map_err(failed)?;
        let mut rows = Vec::new();
        while let Some(row) = stored.next().map_err(failed)? {
            let entry = parse(row, side)?;
            if let Some((kind, uuid)) = schema::kind_of(&entry).zip(entry.uuid()) {
                rows.push(Row { uuid, kind, digest: digest(&entry), id: row.get(1).map_err(failed)? });
            }
        }
        rows.sort_unstable_by_key(|row| row.uuid);
        Ok(Self { database, side, rows, _snapshot: snapshot })
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter()
    }

    pub fn find(&self, uuid: Uuid) -> Option<&Row> {
        self.rows.get(self.rows.binary_search_by_key(&uuid, |row| row.uuid).ok()?)
    }

    /// Lends the whole entry to `read`, or nothing if there is none.
    pub fn with<T>(&self, uuid: Uuid, read: impl FnOnce(Option<&Entry>) -> Result<T, Failure>) -> Result<T, Failure> {
        let (failed, Some(row)) = (|error| unreadable(self.side, error), self.find(uuid)) else { return read(None) };
        let mut statement = self.database.prepare_cached("SELECT data FROM id2entry WHERE id = ?1").map_err(failed)?;
        let found = statement.query_row([row.id], |row| Ok(parse(row, self.side).and_then(|entry| read(Some(&entry)))));
        found.map_err(failed)?
    }

    pub fn allows_recovery(&self) -> Result<bool, Failure> {
        self.with(DOMAIN_INFO, |domain| Ok(domain.is_some_and(schema::allows_recovery)))
    }

    /// The entry's name, or its UUID if it has none here.
    pub fn label(&self, uuid: Uuid) -> String {
        let name = self.with(uuid, |entry| Ok(entry.and_then(Entry::name)));
        name.ok().flatten().unwrap_or_else(|| uuid.to_string())
    }
}

fn parse<'r>(row: &'r rusqlite::Row, side: Side) -> Result<Entry<'r>, Failure> {
    let data = row.get_ref(0).ok().and_then(|value| value.as_bytes().ok());
    data.and_then(|data| Entry::parse(data).ok()).ok_or_else(|| unreadable(side, "an entry is in an unknown form"))
}

fn digest(entry: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    let hashed =
        entry.attributes().filter(|name| !matches!(Role::of(name, None), Role::Derived | Role::CredentialState));
    hashed.for_each(|attribute| (attribute, entry.json(attribute)).hash(&mut hasher));
    hasher.finish()
}

fn unreadable(side: Side, why: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::ComparisonFailed, format!("The {side} database cannot be read for the preview: {why}."))
}
