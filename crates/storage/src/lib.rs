//! Where backups lie: on a member's volume, on another PVC, or in a bucket.

pub mod age;
mod candidate;
mod catalog;
mod chunks;
mod database;
mod dates;
mod destination;
mod fetch;
mod folder;
mod inspect;
pub mod journal;
pub mod kaniop;
mod lines;
mod names;
mod newest;
mod output;
mod places;
mod queries;
pub mod record;
pub mod repository;
mod restores;
mod retention;
mod retrying;
mod s3;
mod source;

use model::{Failure, text::size};

pub use self::{
    age::Identities,
    dates::time_in_name,
    destination::{Destination, Inventory, Stored},
    fetch::{CHOICE_FILE, Fetched, GIVE_IDENTITY, Request},
    inspect::{inspect, load_entries, wal_beside},
    lines::{Ancestor, OwnLine},
    names::{base_name, name_for},
    places::{Mounts, Places},
    queries::{AsStored, State, States},
    restores::{Descent, PastRestore, Restores},
    source::{Origin, Source},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error("the backup needs {}, and {} is free", size(*.needed), size(*.available))]
    OutOfSpace { needed: u64, available: u64 },
}
