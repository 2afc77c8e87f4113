//! The tables that the agent reads. Kanidm keeps JSON in them, as BLOBs.

use rusqlite::{Connection, OptionalExtension, Params, Result};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::{Domain, KeyHandle, Series, Stored};

/// The `id` of the identity's row: JSON too, so with its quotes.
pub const REPLICATION_KEY: &[u8] = br#""ReplicationKey""#;

#[easy_ext::ext(Tables)]
pub impl Connection {
    /// The domain's UUID, if the file is intact and holds entries.
    fn domain_if_intact(&self) -> Option<Uuid> {
        let verdict: String = self.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)).ok()?;
        let filled: bool = self.query_row("SELECT EXISTS (SELECT 1 FROM id2entry)", [], |row| row.get(0)).ok()?;
        self.domain_uuid().ok()?.filter(|_| verdict == "ok" && filled)
    }

    /// The same, if its entries can be read, whatever has become of its other tables.
    fn domain_if_readable(&self) -> Option<Uuid> {
        let mut filled = false;
        self.for_each_entry(|_| filled = true).ok()?;
        self.domain_uuid().ok()?.filter(|_| filled)
    }

    fn domain_uuid(&self) -> Result<Option<Uuid>> {
        self.only_row("db_did")
    }

    /// Zero has the server rebuild its indexes as it starts.
    fn index_version(&self) -> Option<i64> {
        self.query_row("SELECT version FROM db_version WHERE id = 'indexv'", [], |row| row.get(0)).ok()
    }

    fn series(&self) -> Option<Series> {
        let mut rows = self.prepare("SELECT data FROM id2entry").ok()?;
        let of = |row: &rusqlite::Row| Ok(Stored::parse(row.get_ref(0)?.as_bytes()?).ok().and_then(Domain::of_stored));
        rows.query_map([], of).ok()?.find_map(|domain| domain.ok()?)?.series
    }

    /// The size of the entries as JSON.
    fn data_bytes(&self) -> Result<u64> {
        let query = "SELECT coalesce(sum(length(data)), 0) FROM id2entry";
        self.query_row(query, [], |row| row.get(0)).map(i64::unsigned_abs)
    }

    fn identity(&self) -> Result<Option<KeyHandle>> {
        let query = "SELECT data FROM keyhandles WHERE id = ?1";
        let row = self.query_row(query, [REPLICATION_KEY], |row| Ok(KeyHandle::parse(row.get_ref(0)?.as_bytes()?)));
        Ok(row.optional()?.flatten())
    }

    fn set_identity(&self, identity: Option<&KeyHandle>) -> Result<()> {
        let transaction = self.unchecked_transaction()?;
        self.execute("CREATE TABLE IF NOT EXISTS keyhandles (id TEXT PRIMARY KEY, data TEXT)", [])?;
        self.execute("DELETE FROM keyhandles WHERE id = ?1", [REPLICATION_KEY])?;
        if let Some(identity) = identity {
            self.execute("INSERT INTO keyhandles (id, data) VALUES (?1, ?2)", [REPLICATION_KEY, identity.as_bytes()])?;
        }
        transaction.commit()
    }

    /// The value of a table that has one row.
    fn only_row<T: DeserializeOwned>(&self, table: &str) -> Result<Option<T>> {
        let mut found = None;
        self.for_each(&format!("SELECT data FROM {table}"), |data| found = serde_json::from_slice(data).ok())?;
        Ok(found)
    }

    fn for_each_entry(&self, visit: impl FnMut(&[u8])) -> Result<()> {
        self.for_each("SELECT data FROM id2entry", visit)
    }

    /// Visits the one column that `query` selects.
    fn for_each(&self, query: &str, mut visit: impl FnMut(&[u8])) -> Result<()> {
        self.prepare(query)?.query_map([], |row| Ok(row.get_ref(0)?.as_bytes().map(&mut visit)?))?.collect()
    }

    /// Without an ID, it gets a new row.
    fn put_entry(&self, id: Option<u32>, entry: &[u8]) -> Result<()> {
        self.run("INSERT OR REPLACE INTO id2entry (id, data) VALUES (?1, ?2)", (id, entry))
    }

    /// For a statement that is run often.
    fn run(&self, statement: &str, values: impl Params) -> Result<()> {
        self.prepare_cached(statement)?.execute(values).map(drop)
    }
}

/// What a database says about itself.
#[derive(Default)]
pub struct Summary {
    /// Empty, if no entry names it.
    pub domain: String,
    pub series: Option<Series>,
    pub entries: u32,
    /// The size of its entries as JSON.
    pub plain_bytes: u64,
}

impl Summary {
    pub fn read(database: &Connection) -> Result<Self> {
        let mut summary = Self::default();
        database.for_each_entry(|row| {
            summary.entries = summary.entries.saturating_add(1);
            summary.plain_bytes += row.len() as u64;
            if summary.domain.is_empty()
                && let Some(domain) = Stored::parse(row).ok().and_then(Domain::of_stored)
            {
                (summary.domain, summary.series) = (domain.name, domain.series);
            }
        })?;
        Ok(summary)
    }
}

/// A database that holds entries and nothing else. It can be compared and merged from, but no server can start on it.
pub struct EntryTable<'a>(&'a Connection);

impl<'a> EntryTable<'a> {
    pub fn create(database: &'a Connection) -> Result<Self> {
        database.pragma_update(None, "journal_mode", "OFF")?;
        database.execute_batch("BEGIN; CREATE TABLE id2entry (id INTEGER PRIMARY KEY, data BLOB NOT NULL)")?;
        Ok(Self(database))
    }

    pub fn add(&mut self, entry: &[u8]) -> Result<()> {
        self.0.put_entry(None, entry)
    }

    pub fn finish(self) -> Result<()> {
        self.0.execute_batch("COMMIT")
    }
}
