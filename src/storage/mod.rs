//! Where backups lie: on a member's volume, on another PVC, or in a bucket.

mod candidate;
mod choice;
mod error;
mod fetch;
mod folder;
pub mod kaniop;
mod list;
mod load;
mod names;
mod origin;
mod output;
mod places;
mod request;
mod s3;
mod store;

pub(crate) use self::{choice::CHOICE_FILE, names::time_in_name};
pub use self::{
    error::Error,
    fetch::{Fetched, fetch},
    list::list,
    origin::Origin,
    places::{Mounts, Places},
    request::Request,
};
