//! Where backups lie: on a member's volume, on another PVC, or in a bucket.

pub(crate) mod age;
mod as_stored;
mod candidate;
mod choice;
mod database;
mod dates;
mod error;
mod every;
mod fetch;
mod folder;
mod inspect;
mod installations;
pub mod kaniop;
mod links;
mod list;
mod load;
mod names;
mod newest;
mod origin;
mod output;
mod passed_over;
mod places;
pub(crate) mod record;
mod request;
mod s3;
pub(crate) mod shelf;
mod store;

pub use self::{
    age::Identities,
    error::Error,
    fetch::{Fetched, fetch},
    inspect::inspect,
    list::list,
    origin::Origin,
    places::{Mounts, Places},
    request::Request,
};
pub(crate) use self::{
    as_stored::{AsStored, as_stored},
    choice::CHOICE_FILE,
    dates::time_in_name,
    every::every_backup,
    fetch::{GIVE_IDENTITY, fetch_beside},
    inspect::{load_entries, wal_beside},
    names::base_name,
};
