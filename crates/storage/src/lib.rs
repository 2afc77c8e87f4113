//! Where backups lie: on a member's volume, on another PVC, or in a bucket.

pub mod age;
mod candidate;
mod catalog;
mod choice;
mod database;
mod dates;
mod destination;
mod error;
mod fetch;
mod folder;
mod inspect;
pub mod kaniop;
mod lines;
mod load;
mod names;
mod newest;
mod origin;
mod output;
mod passed_over;
mod places;
mod queries;
pub mod record;
pub mod repository;
mod restores;
pub mod retention;
mod retrying;
mod s3;
mod source;

pub use self::{
    age::Identities,
    destination::{Destination, Inventory, Stored},
    error::Error,
    fetch::Fetched,
    inspect::inspect,
    lines::{Ancestor, OwnLine},
    load::Request,
    names::name_for,
    origin::Origin,
    places::{Mounts, Places},
    queries::AsStored,
    restores::{Descent, PastRestore, Restores},
    source::Source,
};
pub use self::{
    choice::CHOICE_FILE,
    dates::time_in_name,
    fetch::GIVE_IDENTITY,
    inspect::{load_entries, wal_beside},
    names::base_name,
};
