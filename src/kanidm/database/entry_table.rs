//! A database that holds entries and nothing else. It can be compared and merged from, but no server can start on it.

use rusqlite::{Connection, Result, Statement};

pub struct EntryTable<'a> {
    database: &'a Connection,
    insert: Statement<'a>,
}

impl<'a> EntryTable<'a> {
    pub fn create(database: &'a Connection) -> Result<Self> {
        database.pragma_update(None, "journal_mode", "OFF")?;
        database.execute_batch("BEGIN; CREATE TABLE id2entry (id INTEGER PRIMARY KEY, data BLOB NOT NULL)")?;
        Ok(Self { database, insert: database.prepare("INSERT INTO id2entry (data) VALUES (?1)")? })
    }

    pub fn add(&mut self, entry: &[u8]) -> Result<()> {
        self.insert.execute([entry]).map(drop)
    }

    pub fn finish(self) -> Result<()> {
        self.database.execute_batch("COMMIT")
    }
}
