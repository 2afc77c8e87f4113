//! Which backup to fetch, and where to put it.

use std::path::Path;

use super::{Origin, Places};

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub origin: &'a Origin,
    pub places: &'a Places,
    /// This restore's staging folder.
    pub folder: &'a Path,
    /// How many bytes may be written there.
    pub budget: u64,
    pub sha256: Option<&'a str>,
    /// The live domain. It picks among the clusters that share a Kaniop repository, and refuses nothing.
    pub domain: Option<&'a str>,
}
