//! What is on a member's volume.

use std::collections::BTreeMap;

use ::api::{Uid, protocol::Certificate};
use api::protocol::Author;
use jiff::Timestamp;
use uuid::Uuid;

use crate::clock::Millis;

/// A replication identity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key(pub u64);

/// Databases of one lineage may replicate. Each restored backup begins another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lineage(pub u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Database {
    /// Nothing for the empty directory that a server makes when it finds no file.
    pub lineage: Option<Lineage>,
    pub domain: Uuid,
    /// One bit for each write that it holds.
    pub writes: u64,
    pub key: Key,
    pub health: Health,
    /// One bit for each author whose change it has got, whether or not that has won.
    pub changes: u64,
    pub attribute: Attribute,
}

/// The one that a partial restore changes. In replication, the later version wins whole.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Attribute {
    pub at: Millis,
    /// [`RESTORED`], and one bit for each client's write.
    pub values: u64,
    /// Nothing for a client.
    pub author: Option<Uuid>,
}

pub const RESTORED: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Sound,
    Unbootable,
    Damaged,
}

#[derive(Clone, Debug, Default)]
pub struct Disk {
    pub live: Option<Database>,
    /// Each restore's folder, which is empty until its backup has passed.
    pub staging: BTreeMap<Uid, Option<Staged>>,
    /// What swaps have replaced, oldest first.
    pub previous: Vec<Kept>,
    /// When each reverted swap was reverted.
    pub rejected: BTreeMap<Uid, Timestamp>,
    pub seeded_by: Option<Uid>,
    /// A server has turned ready on the live database.
    pub has_served: bool,
    /// A server has opened it.
    pub has_started: bool,
    /// When a client last wrote the attribute here.
    pub contested_at: Option<Millis>,
}

#[derive(Clone, Copy, Debug)]
pub struct Staged {
    pub database: Database,
    pub carried: Key,
    /// It gets the live database's writes at the swap.
    pub is_partial: bool,
}

#[derive(Clone, Debug)]
pub struct Kept {
    pub restore: Uid,
    pub at: Timestamp,
    pub database: Option<Database>,
    /// What the secondaries handed over.
    pub last_writes: u64,
    /// Of a change that the secondaries can pull.
    pub author: Option<Author>,
}

impl Kept {
    pub fn for_undo(&self) -> Option<Database> {
        self.database.map(|database| Database { writes: database.writes | self.last_writes, ..database })
    }
}

impl Key {
    pub fn certificate(self) -> Certificate {
        Certificate(format!("key.{}", self.0))
    }

    pub fn of(certificate: &str) -> Self {
        Self(certificate.strip_prefix("key.").unwrap().parse().unwrap())
    }
}

impl Disk {
    pub fn readable(&self) -> Option<Database> {
        self.live.filter(|database| database.health != Health::Damaged)
    }

    pub fn replaced_by(&self, restore: &Uid) -> Option<Database> {
        self.previous
            .iter()
            .find(|kept| kept.restore == *restore)?
            .database
            .filter(|database| database.health != Health::Damaged)
    }

    /// The writes that undoing this restore would bring back.
    pub fn undo_of(&self, restore: &Uid) -> Option<Database> {
        self.replaced_by(restore).and(self.previous.iter().find(|kept| kept.restore == *restore)?.for_undo())
    }

    pub fn lineage(&self) -> Option<Lineage> {
        self.readable()?.lineage
    }

    pub fn boots(&self) -> bool {
        self.live.is_none_or(|database| database.health == Health::Sound)
    }

    pub fn replace(&mut self, database: Option<Database>) -> Option<Database> {
        (self.has_served, self.has_started) = (false, false);
        std::mem::replace(&mut self.live, database)
    }
}
