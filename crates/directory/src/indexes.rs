//! Writes Kanidm's indexes. kanidmd builds them in a time that grows faster than the directory does.

use std::collections::BTreeSet;

use foldhash::HashMap;
use idlset::v2::IDLBitRange;
use itertools::Itertools;
use rusqlite::{Connection, OptionalExtension};
use strum::IntoEnumIterator;
use tracing::warn;

use crate::{
    Entry, Result, Tables, Value, Values,
    codec::index_keys::{self, IndexType},
};

const NAME_TABLES: [&str; 4] = ["idx_name2uuid", "idx_externalid2uuid", "idx_uuid2spn", "idx_uuid2rdn"];

/// Edits wait in memory until [`Self::flush`], since many entries share a key.
pub struct Indexes<'a> {
    database: &'a Connection,
    by_attribute: HashMap<Box<str>, Vec<Table>>,
}

struct Table {
    kind: IndexType,
    name: String,
    /// By key, the rows that gain it and those that lose it.
    coming: HashMap<String, Vec<u32>>,
    going: HashMap<String, Vec<u32>>,
}

impl<'a> Indexes<'a> {
    pub fn open(database: &'a Connection) -> Result<Self> {
        let mut by_attribute = HashMap::<_, Vec<_>>::default();
        database.for_each("SELECT name FROM sqlite_master WHERE type = 'table'", |name| {
            let name = String::from_utf8_lossy(name);
            for kind in IndexType::iter() {
                let Some(attribute) = name.strip_prefix(&format!("idx_{kind}_")) else { continue };
                let table =
                    Table { kind, name: name.to_string(), coming: HashMap::default(), going: HashMap::default() };
                by_attribute.entry(attribute.into()).or_default().push(table);
            }
        })?;
        Ok(Self { database, by_attribute })
    }

    /// Empties every index.
    pub fn clear(&self) -> Result<()> {
        for table in self.by_attribute.values().flatten().map(|table| table.name.as_str()).chain(NAME_TABLES) {
            self.database.execute(&format!("DELETE FROM {}", quoted(table)), [])?;
        }
        Ok(())
    }

    pub fn update(&mut self, id: u32, old: Option<&Entry>, new: Option<&Entry>) -> Result<()> {
        let attributes: BTreeSet<_> = old.into_iter().chain(new).flat_map(|entry| entry.attributes.keys()).collect();
        for attribute in attributes {
            let [old, new] = [old, new].map(|entry| entry?.get(attribute));
            let mut tables = self.by_attribute.get_mut(attribute).filter(|_| old != new).into_iter().flatten();
            if tables.any(|table| table.update(id, [old, new]).is_none()) {
                warn!(attribute, "its syntax is unknown, so Kanidm will rebuild the indexes");
                leave_to_kanidm(self.database)?;
            }
        }
        let is_found = |entry: &&Entry| !entry.has_class("recycled") && !entry.has_class("tombstone");
        old.filter(is_found).map_or(Ok(()), |entry| self.forget_names(entry))?;
        new.filter(is_found).map_or(Ok(()), |entry| self.note_names(entry))
    }

    pub fn flush(self) -> Result<()> {
        self.by_attribute.into_values().flatten().try_for_each(|table| table.write(self.database))
    }

    /// As [`Self::flush`] after [`Self::clear`]. It also rates each index, for the order of a search's terms.
    pub fn flush_and_rate(self) -> Result<()> {
        self.database.execute("DELETE FROM idxslope_analysis", [])?;
        for table in self.by_attribute.values().flatten().filter(|table| !table.coming.is_empty()) {
            self.database.run("INSERT INTO idxslope_analysis VALUES (?1, ?2)", (&table.name, table.slope()))?;
        }
        self.flush()
    }

    /// Only while they are still its own: another entry may have taken one a moment ago.
    fn forget_names(&self, entry: &Entry) -> Result<()> {
        let uuid = entry.uuid.to_string();
        for (table, column, name) in names(entry) {
            self.database.run(&format!("DELETE FROM {table} WHERE {column} = ?1 AND uuid = ?2"), [&name, &uuid])?;
        }
        self.database.run("DELETE FROM idx_uuid2spn WHERE uuid = ?1", [&uuid])?;
        Ok(self.database.run("DELETE FROM idx_uuid2rdn WHERE uuid = ?1", [&uuid])?)
    }

    fn note_names(&self, entry: &Entry) -> Result<()> {
        let uuid = entry.uuid.to_string();
        for (table, column, name) in names(entry) {
            let statement = format!("INSERT OR REPLACE INTO {table} ({column}, uuid) VALUES (?1, ?2)");
            self.database.run(&statement, [&name, &uuid])?;
        }
        let (spn, rdn) = index_keys::spn_and_rdn(entry);
        self.database.run("INSERT OR REPLACE INTO idx_uuid2spn VALUES (?1, ?2)", (&uuid, spn))?;
        Ok(self.database.run("INSERT OR REPLACE INTO idx_uuid2rdn VALUES (?1, ?2)", [uuid, rdn])?)
    }
}

impl Table {
    /// Nothing, if the keys of this syntax are not known.
    fn update(&mut self, id: u32, versions: [Option<&Values>; 2]) -> Option<()> {
        let keys = |stored: Option<&Values>| {
            let keys = stored.map_or(Some(Vec::new()), |values| self.kind.keys(values))?;
            Some(keys.into_iter().sorted_unstable().dedup().collect_vec())
        };
        let (old, new) = (keys(versions[0])?, keys(versions[1])?);
        for key in old.iter().filter(|key| new.binary_search(key).is_err()) {
            self.going.entry(key.clone()).or_default().push(id);
        }
        for key in new.into_iter().filter(|key| old.binary_search(key).is_err()) {
            self.coming.entry(key).or_default().push(id);
        }
        Some(())
    }

    fn write(self, database: &Connection) -> Result<()> {
        if self.coming.is_empty() && self.going.is_empty() {
            return Ok(());
        }
        let name = quoted(&self.name);
        let mut select = database.prepare(&format!("SELECT idl FROM {name} WHERE key = ?1"))?;
        let mut delete = database.prepare(&format!("DELETE FROM {name} WHERE key = ?1"))?;
        let mut insert = database.prepare(&format!("INSERT OR REPLACE INTO {name} (key, idl) VALUES (?1, ?2)"))?;
        // SQLite appends much faster than it inserts.
        for key in self.coming.keys().chain(self.going.keys()).sorted_unstable().dedup() {
            let [coming, going] =
                [&self.coming, &self.going].map(|ids| ids.get(key).into_iter().flatten().map(|id| u64::from(*id)));
            let rows = match select.query_row([key], |row| row.get::<_, Vec<u8>>(0)).optional()? {
                None => coming.collect(),
                Some(stored) => {
                    let mut rows: IDLBitRange = serde_json::from_slice(&stored)?;
                    coming.for_each(|id| rows.insert_id(id));
                    going.for_each(|id| rows.remove_id(id));
                    rows
                }
            };
            if rows.is_empty() { delete.execute([key]) } else { insert.execute((key, serde_json::to_vec(&rows)?)) }?;
        }
        Ok(())
    }

    /// From 1 for many keys with few rows each, to 254 for few keys with many. The scale is Kanidm's.
    fn slope(&self) -> u8 {
        let (keys, lengths) = (self.coming.len() as f64, || self.coming.values().map(|rows| rows.len() as f64));
        let mean = lengths().sum::<f64>() / keys;
        let deviation = (lengths().map(|length| (length - mean).powi(2)).sum::<f64>() / (keys - 1.).max(1.)).sqrt();
        (((mean + deviation) / keys).atan().to_degrees() * 2.8).clamp(1., 254.) as u8
    }
}

fn quoted(table: &str) -> String {
    format!("\"{}\"", table.replace('"', "\"\""))
}

/// Has the server rebuild every index as it starts.
pub fn leave_to_kanidm(database: &Connection) -> Result<()> {
    Ok(database.run("UPDATE db_version SET version = 0 WHERE id = 'indexv'", [])?)
}

/// What the entry can be looked up by, each with its table and column.
fn names(entry: &Entry) -> impl Iterator<Item = (&'static str, &'static str, String)> {
    let keys = |attribute| entry.values(attribute).iter().filter_map(Value::text);
    let names = ["spn", "name", "gidnumber"].into_iter().flat_map(keys).map(|key| ("idx_name2uuid", "name", key));
    names.chain(keys("sync_external_id").map(|key| ("idx_externalid2uuid", "eid", key)))
}
