//! Where backups lie: on a member's volume, on another PVC, or in a bucket.

mod candidate;
mod choice;
mod database;
mod dates;
mod error;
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
mod request;
mod s3;
mod store;

pub(crate) use self::{choice::CHOICE_FILE, dates::time_in_name, fetch::fetch_beside};
pub use self::{
    error::Error,
    fetch::{Fetched, fetch},
    inspect::inspect,
    list::list,
    origin::Origin,
    places::{Mounts, Places},
    request::Request,
};
