//! What every kind of source can do.

use std::io::Read;

use super::{
    candidate::{Candidate, Listing},
    names::base_name,
    record::{self, Record},
};
use crate::{kanidm::backup::Problem, model::Failure};

/// A place that holds backups.
pub trait Store {
    /// The backup at `path`, or those under it.
    fn look(&self, path: Option<&str>) -> Result<Found, Failure>;

    /// Its bytes. Those of a Kaniop repository are decrypted.
    fn open(&self, candidate: &Candidate) -> Result<Box<dyn Read + '_>, Problem>;

    /// The file in the same folder that has the name `sibling`, if there is one.
    fn open_beside(&self, candidate: &Candidate, sibling: &str) -> Result<Option<Box<dyn Read + '_>>, Problem>;

    /// What the record beside it says, if it has one that can be read.
    fn record(&self, candidate: &Candidate) -> Option<Record> {
        Record::read(self.open_beside(candidate, &record::name_for(base_name(&candidate.name))).ok()??)
    }

    fn is_growing(&self, _candidate: &Candidate) -> bool {
        false
    }
}

pub enum Found {
    /// With any warnings.
    One(Candidate, Vec<String>),
    Many(Listing),
}
