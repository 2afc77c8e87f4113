//! Lays patches over a state, and writes the result as a backup.

use std::{
    collections::{BTreeMap, btree_map::Entry as Place},
    io::{self, Write},
};

use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::Patch;
use crate::{ChangeState, Cid, Entry, Error, Result, Series, Stored, Tables, Time};

/// Kanidm forgets a server whose last change is older.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(7 * 24);

/// What a database says of itself at one moment.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Moment {
    pub series: Series,
    pub domain_uuid: Uuid,
    pub server_uuid: Uuid,
    /// A login's counts too.
    pub last_write: Time,
}

impl Moment {
    /// Nothing, until a server has set the database up. Finding the series takes a scan, so it can be given.
    pub fn read(database: &Connection, series: Option<Series>) -> Option<Self> {
        Some(Self {
            domain_uuid: database.domain_uuid().ok()??,
            server_uuid: database.only_row("db_sid").ok()??,
            last_write: database.only_row("db_op_ts").ok()??,
            series: series.or_else(|| database.series())?,
        })
    }
}

/// Any number of patches, as one for each entry. So replaying takes one pass, however often a large group has changed.
#[derive(Default)]
pub struct Overlay(BTreeMap<Uuid, Patch>);

impl Overlay {
    pub fn extend(&mut self, patches: Vec<Patch>) {
        for patch in patches {
            match self.0.entry(patch.uuid) {
                Place::Occupied(mut known) => known.get_mut().then(patch),
                Place::Vacant(place) => drop(place.insert(patch)),
            }
        }
    }

    /// What becomes of one entry of the state beneath.
    pub fn over(&mut self, row: &[u8]) -> Result<Option<Vec<u8>>> {
        let patch = if self.0.is_empty() { None } else { self.0.remove(&Entry::parse_only(row, &[])?.uuid) };
        patch.map_or_else(|| Ok(Some(row.to_vec())), |patch| patch.apply(Some(row)))
    }

    /// The entries that the state beneath did not have.
    pub fn rest(self) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.0.into_values().filter_map(|patch| patch.apply(None).transpose())
    }
}

/// Writes entries as a backup that kanidmd restores.
pub struct Writer<W> {
    output: W,
    /// A refresh fails if an entry is ahead of its supplier's RUV.
    newest: BTreeMap<Uuid, Timestamp>,
    pub entries: u32,
    pub bytes: u64,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> Self {
        Self { output, newest: BTreeMap::new(), entries: 0, bytes: 0 }
    }

    pub fn add(&mut self, row: &[u8]) -> io::Result<()> {
        let state = Stored::parse(row).map_err(Error::from).and_then(|it| ChangeState::decode(it.changestate));
        state.map_err(io::Error::other)?.all().for_each(|change| change.note_in(&mut self.newest));
        let lead = if self.entries == 0 { r#"{"keyhandles":{},"entries":["# } else { "," };
        (self.entries, self.bytes) = (self.entries + 1, self.bytes + row.len() as u64);
        self.output.write_all(lead.as_bytes())?;
        self.output.write_all(row)
    }

    pub fn finish(mut self, moment: &Moment) -> io::Result<()> {
        let Moment { series, domain_uuid, server_uuid, last_write } = *moment;
        Cid { at: last_write, server: server_uuid }.note_in(&mut self.newest);
        let recent = self.newest.iter().filter(|(_, at)| last_write.0.duration_since(**at) < REMEMBERED);
        let ruv: Vec<_> = recent.map(|(&server, &at)| Cid { at: Time(at), server }).collect();
        let rest = json!({
            "version": series.to_string(), "db_s_uuid": server_uuid, "db_d_uuid": domain_uuid, "db_ts_max": last_write,
            "repl_meta": {"V1": {"ruv": ruv}},
        });
        write!(self.output, "],{}", &rest.to_string()[1..])
    }
}
