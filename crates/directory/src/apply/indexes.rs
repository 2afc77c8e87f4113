//! Keeps Kanidm's indexes in step with the entries. Rebuilding them at boot would make the outage grow with the database.

use std::collections::{BTreeMap, BTreeSet};

use idlset::v2::IDLBitRange;
use rusqlite::{Connection, OptionalExtension, params};
use strum::IntoEnumIterator;
use tracing::warn;

use crate::{
    Entry, Result, Value, Values,
    codec::index_keys::{self, IndexType},
};

/// Edits wait in memory, since many entries share a key.
const MOST_WAITING: usize = 50_000;

pub struct Indexes<'a> {
    database: &'a Connection,
    tables: BTreeSet<String>,
    /// By table and key: the rows that come, or go.
    edits: BTreeMap<(String, String), Vec<(u32, bool)>>,
    waiting: usize,
}

impl<'a> Indexes<'a> {
    pub fn open(database: &'a Connection) -> Result<Self> {
        let mut statement = database.prepare("SELECT name FROM sqlite_master WHERE type = 'table'")?;
        let tables = statement.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        Ok(Self { database, tables, edits: BTreeMap::new(), waiting: 0 })
    }

    pub fn update(&mut self, id: u32, old: Option<&Entry>, new: Option<&Entry>) -> Result<()> {
        let attributes: BTreeSet<_> = old.into_iter().chain(new).flat_map(|entry| entry.attributes.keys()).collect();
        for attribute in attributes {
            let [old, new] = [old, new].map(|entry| entry?.get(attribute));
            if old != new {
                IndexType::iter().try_for_each(|index| self.update_attribute(id, attribute, index, [old, new]))?;
            }
        }
        let is_found = |entry: &&Entry| !entry.has_class("recycled") && !entry.has_class("tombstone");
        old.filter(is_found).map_or(Ok(()), |entry| self.forget_names(entry))?;
        new.filter(is_found).map_or(Ok(()), |entry| self.note_names(entry))?;
        if self.waiting > MOST_WAITING { self.flush() } else { Ok(()) }
    }

    fn update_attribute(
        &mut self,
        id: u32,
        attribute: &str,
        index: IndexType,
        versions: [Option<&Values>; 2],
    ) -> Result<()> {
        let table = format!("idx_{index}_{attribute}");
        if !self.tables.contains(&table) {
            return Ok(());
        }
        let keys =
            |stored: Option<&Values>| Some(BTreeSet::from_iter(stored.map_or(Some(Vec::new()), |it| index.keys(it))?));
        let [Some(old), Some(new)] = versions.map(keys) else {
            warn!(attribute, "its syntax is unknown, so Kanidm will rebuild its indexes as it starts");
            return leave_to_kanidm(self.database);
        };
        for key in old.symmetric_difference(&new) {
            self.edits.entry((table.clone(), key.clone())).or_default().push((id, new.contains(key)));
            self.waiting += 1;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        for ((table, key), edits) in std::mem::take(&mut self.edits) {
            let run =
                |statement: &str| self.database.prepare_cached(&statement.replace("{}", &table.replace('"', "\"\"")));
            let stored: Option<Vec<u8>> =
                run(r#"SELECT idl FROM "{}" WHERE key = ?1"#)?.query_row([&key], |row| row.get(0)).optional()?;
            let mut rows: IDLBitRange =
                stored.map(|json| serde_json::from_slice(&json)).transpose()?.unwrap_or_default();
            for (id, is_in) in edits {
                if is_in { rows.insert_id(id.into()) } else { rows.remove_id(id.into()) }
            }
            if rows.is_empty() {
                run(r#"DELETE FROM "{}" WHERE key = ?1"#)?.execute([key])?;
            } else {
                let json = serde_json::to_vec(&rows)?;
                run(r#"INSERT OR REPLACE INTO "{}" (key, idl) VALUES (?1, ?2)"#)?.execute(params![key, json])?;
            }
        }
        self.waiting = 0;
        Ok(())
    }

    /// Only while they are still its own: another entry may have taken one a moment ago.
    fn forget_names(&self, entry: &Entry) -> Result<()> {
        let uuid = entry.uuid.to_string();
        for (table, column, name) in names(entry) {
            let statement = format!("DELETE FROM {table} WHERE {column} = ?1 AND uuid = ?2");
            self.database.prepare_cached(&statement)?.execute([&name, &uuid])?;
        }
        self.database.prepare_cached("DELETE FROM idx_uuid2spn WHERE uuid = ?1")?.execute([&uuid])?;
        self.database.prepare_cached("DELETE FROM idx_uuid2rdn WHERE uuid = ?1")?.execute([&uuid])?;
        Ok(())
    }

    fn note_names(&self, entry: &Entry) -> Result<()> {
        let uuid = entry.uuid.to_string();
        for (table, column, name) in names(entry) {
            let statement = format!("INSERT OR REPLACE INTO {table} ({column}, uuid) VALUES (?1, ?2)");
            self.database.prepare_cached(&statement)?.execute([&name, &uuid])?;
        }
        let (spn, rdn) = index_keys::spn_and_rdn(entry);
        self.database
            .prepare_cached("INSERT OR REPLACE INTO idx_uuid2spn VALUES (?1, ?2)")?
            .execute(params![uuid, spn])?;
        self.database.prepare_cached("INSERT OR REPLACE INTO idx_uuid2rdn VALUES (?1, ?2)")?.execute([uuid, rdn])?;
        Ok(())
    }
}

/// Has the server rebuild every index as it starts.
pub fn leave_to_kanidm(database: &Connection) -> Result<()> {
    database.execute("UPDATE db_version SET version = 0 WHERE id = 'indexv'", [])?;
    Ok(())
}

/// What the entry can be looked up by, each with its table and column.
fn names(entry: &Entry) -> impl Iterator<Item = (&'static str, &'static str, String)> {
    let by_name = ["spn", "name", "gidnumber"].map(|attribute| ("idx_name2uuid", "name", attribute));
    by_name.into_iter().chain([("idx_externalid2uuid", "eid", "sync_external_id")]).flat_map(
        |(table, column, attribute)| {
            entry.values(attribute).iter().filter_map(Value::text).map(move |key| (table, column, key))
        },
    )
}
