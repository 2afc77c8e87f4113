//! A small index of one database's accounts, groups and OAuth2 clients.

use std::hash::{DefaultHasher, Hash, Hasher};

use rusqlite::{Connection, Transaction};
use uuid::Uuid;

use super::attributes;
use crate::{
    kanidm::backup::entry::Entry,
    model::{Failure, Reason},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Account,
    Group,
    Oauth2Client,
}

/// Which of the two databases, for messages.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Live,
    Staged,
}

pub struct Row {
    pub uuid: Uuid,
    pub kind: Kind,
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
            if let Some((kind, uuid)) = kind_of(&entry).zip(entry.uuid()) {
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

    /// Lends the whole entry to `read`.
    pub fn with<T>(&self, row: &Row, read: impl FnOnce(&Entry) -> Result<T, Failure>) -> Result<T, Failure> {
        let failed = |error| unreadable(self.side, error);
        let mut statement = self.database.prepare("SELECT data FROM id2entry WHERE id = ?1").map_err(failed)?;
        statement.query_row([row.id], |row| Ok(parse(row, self.side).and_then(|entry| read(&entry)))).map_err(failed)?
    }
}

fn parse<'r>(row: &'r rusqlite::Row, side: Side) -> Result<Entry<'r>, Failure> {
    let data = row.get_ref(0).ok().and_then(|value| value.as_bytes().ok());
    data.and_then(|data| Entry::parse(data).ok()).ok_or_else(|| unreadable(side, "an entry is in an unknown form"))
}

fn kind_of(entry: &Entry) -> Option<Kind> {
    let classes = entry.classes();
    // An OAuth2 client is an account too, so it comes first.
    let kinds = [
        ("oauth2_resource_server", Kind::Oauth2Client),
        ("group", Kind::Group),
        ("account", Kind::Account),
        ("person", Kind::Account),
    ];
    let (_, kind) = kinds.into_iter().find(|(class, _)| classes.iter().any(|own| own == class))?;
    entry.is_live().then_some(kind)
}

fn digest(entry: &Entry) -> u64 {
    let mut hasher = DefaultHasher::new();
    attributes::compared(entry).for_each(|attribute| (attribute, entry.json(attribute)).hash(&mut hasher));
    hasher.finish()
}

fn unreadable(side: Side, why: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::VolumeUnusable, format!("The {side} database cannot be read for the preview: {why}."))
}
