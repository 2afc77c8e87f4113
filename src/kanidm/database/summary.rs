//! What a database says about itself.

use rusqlite::Connection;

use super::Tables;
use crate::kanidm::{Series, backup::entry::Entry};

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
    pub fn read(database: &Connection) -> rusqlite::Result<Self> {
        let mut summary = Self::default();
        database.for_each_entry(|row| {
            summary.entries = summary.entries.saturating_add(1);
            summary.plain_bytes += row.len() as u64;
            if summary.domain.is_empty()
                && let Ok(entry) = Entry::parse(row)
                && let Some(domain) = entry.domain_name()
            {
                summary.domain = domain;
                summary.series = entry.values("version").pop().map(Series::of_level);
            }
        })?;
        Ok(summary)
    }
}
