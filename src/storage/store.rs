//! What every kind of source can do.

use std::io::Read;

use super::candidate::{Candidate, Listing};
use crate::{kanidm::backup::Problem, model::Failure};

/// A place that holds backups.
pub trait Store {
    /// The backup at `path`, or those under it.
    fn look(&self, path: Option<&str>) -> Result<Found, Failure>;

    /// Its bytes, decrypted.
    fn open(&self, candidate: &Candidate) -> Result<Box<dyn Read + '_>, Problem>;

    /// The file in the same folder that has the name `sibling`, if there is one.
    fn open_beside(&self, candidate: &Candidate, sibling: &str) -> Result<Option<Box<dyn Read + '_>>, Problem>;

    fn is_growing(&self, _candidate: &Candidate) -> bool {
        false
    }
}

pub enum Found {
    /// With any warnings.
    One(Candidate, Vec<String>),
    Many(Listing),
}
