//! What an index knows of each entry. Two states of a directory have most rows in common, and keep those once.

use std::{ops, sync::Arc};

use compact_str::CompactString;
use model::EntryKind;
use uuid::Uuid;

use crate::entry::State;

const PAGE: usize = 1024;

#[derive(Clone, Default)]
pub struct Rows {
    /// They only grow, so a copy shares every full page, and a [`Place`] stays valid once its entry has gone.
    pages: Vec<Arc<Vec<Row>>>,
    /// Those that the database has, by UUID, each with its ID there.
    present: Vec<(Place, u32)>,
}

/// Stands for a row, in a quarter of a UUID's size.
#[derive(Clone, Copy)]
pub struct Place(u32);

#[derive(Clone, Default)]
pub struct Row {
    pub uuid: Uuid,
    /// Equal checksums mean equal bytes.
    pub(super) checksum: u64,
    pub state: State,
    /// Nothing, if it is deleted or the server's own.
    pub kind: Option<EntryKind>,
    pub name: Option<CompactString>,
    /// Equal digests mean equal entries, but for what the server derives.
    pub digest: u64,
    /// The same, for credentials and mail addresses.
    pub credentials: u64,
    /// The same, for the groups that it says it is a direct member of.
    pub groups: u32,
    /// It has a session or a reset link.
    pub is_in_use: bool,
}

impl ops::Index<Place> for Rows {
    type Output = Row;

    fn index(&self, Place(place): Place) -> &Row {
        &self.pages[place as usize / PAGE][place as usize % PAGE]
    }
}

impl Rows {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Row> {
        self.present.iter().map(|(place, _)| &self[*place])
    }

    /// In the same order.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.present.iter().map(|(_, id)| *id)
    }

    pub fn position(&self, uuid: Uuid) -> Option<usize> {
        self.present.binary_search_by_key(&uuid, |(place, _)| self[*place].uuid).ok()
    }

    pub fn find(&self, uuid: Uuid) -> Option<&Row> {
        Some(&self[self.present[self.position(uuid)?].0])
    }

    pub fn id(&self, uuid: Uuid) -> Option<u32> {
        Some(self.present[self.position(uuid)?].1)
    }

    /// How many it keeps, present or not.
    pub(super) fn kept(&self) -> usize {
        self.pages.last().map_or(0, |last| (self.pages.len() - 1) * PAGE + last.len())
    }

    /// Nothing can be found until [`Self::sort`].
    pub(super) fn add(&mut self, id: u32, row: Row) -> Place {
        let place = self.keep(row);
        self.present.push((place, id));
        place
    }

    /// An entry that the database lacks gets a place too.
    pub(super) fn place(&mut self, uuid: Uuid) -> Place {
        match self.position(uuid) {
            Some(position) => self.present[position].0,
            None => self.keep(Row { uuid, ..Row::default() }),
        }
    }

    fn keep(&mut self, row: Row) -> Place {
        let place = self.kept();
        if place.is_multiple_of(PAGE) {
            self.pages.push(Vec::with_capacity(PAGE).into());
        }
        Arc::make_mut(&mut self.pages[place / PAGE]).push(row);
        Place(place as u32)
    }

    /// Gives each row its ID in another database, and takes out those that have none.
    pub(super) fn renumber(&mut self, mut id_of: impl FnMut(&Row) -> Option<u32>) {
        let mut present = std::mem::take(&mut self.present);
        present.retain_mut(|(place, id)| id_of(&self[*place]).map(|new| *id = new).is_some());
        self.present = present;
    }

    pub(super) fn sort(&mut self) {
        let mut present = std::mem::take(&mut self.present);
        present.sort_by_key(|&(place, id)| (self[place].uuid, id));
        self.present = present;
    }
}
