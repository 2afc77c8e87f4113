//! One state of a directory: a database, and the one index of it. Whole entries stay in the database.

mod index;
mod reading;
mod rows;

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashSet;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use uuid::Uuid;

pub use self::{
    index::{Dependent, Index, Tie, Unique, digest_of},
    rows::{Place, Row, Rows},
};
use crate::{ChangeState, Cid, Entry, EntryTable, Error, Result, State, Tables, Time, replication::Author};

#[derive(derive_more::Deref)]
pub struct Snapshot {
    pub database: Connection,
    /// Of what is written on top of it. Without one, that is a change of its own server's.
    pub author: Option<Author>,
    #[deref(forward)]
    index: Arc<Index>,
}

impl Snapshot {
    /// As much of it as can be read. That is quick for a database much like one that this thread has read before.
    pub fn read(database: Connection) -> Result<Self> {
        Ok(Self { index: reading::read(&database)?, database, author: None })
    }

    /// For when its database has been written to.
    pub fn refresh(&mut self) -> Result<()> {
        self.index = Arc::default();
        self.index = reading::read(&self.database)?;
        Ok(())
    }

    /// Of entries that are in no database.
    pub(crate) fn of<'a>(mut entries: impl Iterator<Item = (&'a ChangeState, &'a Entry)>) -> Result<Self> {
        let database = Connection::open_in_memory()?;
        let mut table = EntryTable::create(&database)?;
        entries.try_for_each(|(state, entry)| -> Result<()> { Ok(table.add(&entry.encode(state)?)?) })?;
        table.finish()?;
        Ok(Self { index: reading::afresh(&database)?.into(), database, author: None })
    }

    pub(crate) fn empty() -> Result<Self> {
        Ok(Self { database: Connection::open_in_memory()?, index: Arc::default(), author: None })
    }

    /// An error, if some entry cannot be read.
    pub(crate) fn whole(&self) -> Result<&Self> {
        if self.unreadable == 0 { Ok(self) } else { Err(Error::UnknownForm) }
    }

    /// The entry, whatever its state.
    pub fn get(&self, uuid: Uuid) -> Result<Option<Entry>> {
        let Some(id) = self.rows.id(uuid) else { return Ok(None) };
        let mut statement = self.database.prepare_cached("SELECT data FROM id2entry WHERE id = ?1")?;
        statement.query_row([id], |row| Ok(Entry::parse(row.get_ref(0)?.as_bytes()?)))?.map(Some)
    }

    /// Without the members that it has in `other` too, so that a group of everyone is not held twice to be compared.
    pub(crate) fn get_beside(&self, uuid: Uuid, other: &Self) -> Result<Option<Entry>> {
        let mut entry = self.get(uuid)?;
        let group = entry.as_mut().filter(|_| self.groups.contains_key(&uuid) && other.groups.contains_key(&uuid));
        if let Some(members) = group.and_then(|it| it.attributes.get_mut("member")) {
            let both = self.members(uuid).dedup().merge_join_by(other.members(uuid), Uuid::cmp);
            let own: HashSet<_> = both.filter(|it| it.is_left()).filter_map(|it| it.left()).collect();
            members.items.retain(|value| value.target().is_none_or(|member| own.contains(&member)));
            members.items.shrink_to_fit();
        }
        Ok(entry)
    }

    pub(crate) fn get_if(&self, uuid: Uuid, state: State) -> Result<Option<Entry>> {
        if self.state(uuid) == Some(state) { self.get(uuid) } else { Ok(None) }
    }

    /// The entry, live or in the recycle bin.
    pub(crate) fn get_known(&self, uuid: Uuid) -> Result<Option<Entry>> {
        if self.knows(uuid) { self.get(uuid) } else { Ok(None) }
    }

    /// The live entries that have a unique value. One that cannot be read may have it.
    pub(crate) fn holders(&self, value: &Unique) -> impl Iterator<Item = Uuid> {
        let digest = digest_of(value) as u32;
        let later = self.unique.iter().map(move |run| &run[run.partition_point(|(known, _)| *known < digest)..]);
        let alike = later.flat_map(move |run| run.iter().take_while(move |(known, _)| *known == digest));
        let has_it = move |entry: Entry| Unique::all(&entry).any(|its| its == *value);
        let suspects = BTreeSet::from_iter(alike.map(|(_, place)| self.rows[*place].uuid)).into_iter();
        suspects.filter(move |uuid| self.get_if(*uuid, State::Live).map_or(true, |entry| entry.is_some_and(has_it)))
    }

    /// The entries with a reference, in the attribute of that name, that is sought. Each such reference must pass
    /// `may_be`, as must any stronger one to the same entry. Where none does, only groups need to be read.
    pub(crate) fn referring(
        &self,
        may_be: impl Fn(Uuid, Tie) -> bool,
        is_sought: impl Fn(&Entry, &str, Uuid) -> bool,
    ) -> Result<Vec<Uuid>> {
        let is_anywhere = self.referrers.iter().any(|(target, (tie, _))| may_be(*target, *tie));
        let lists_one = |uuid| self.all_members(uuid).any(|it| may_be(it, Tie::Plain));
        let mut found = Vec::new();
        for Row { uuid, .. } in self.rows.iter().filter(|row| is_anywhere || lists_one(row.uuid)) {
            let has_one = |entry: Entry| entry.references().any(|(name, target)| is_sought(&entry, name, target));
            found.extend(self.get(*uuid)?.is_some_and(has_one).then_some(uuid));
        }
        Ok(found)
    }

    /// Later than this server's last change and than `latest`, whatever this node's clock says.
    pub(crate) fn next_change(&self, latest: Timestamp) -> Result<Cid> {
        let own = self.database.only_row("db_sid")?;
        let server = self.author.map(|author| author.server).or(own).ok_or(Error::UnknownForm)?;
        let latest = self.database.only_row("db_op_ts")?.map_or(latest, |Time(last)| last.max(latest));
        let after = latest.checked_add(SignedDuration::from_nanos(1)).map_err(|_| Error::UnknownForm)?;
        Ok(Cid { at: Time(after.max(Timestamp::now())), server })
    }
}
