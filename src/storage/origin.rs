//! The kinds of source, and the store that reads each.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Places, folder::Folders, s3, store::Store};
use crate::model::{ClaimSource, Failure, LocalSource, PreviousSource, Reason, S3Source, Transfer};

/// A source that a Job can read. A `backupRef` has become one of these by now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Local(LocalSource),
    Claim(ClaimSource),
    S3(Box<S3Source>),
    Previous(PreviousSource),
    /// What the plugin sends. Once it has arrived, it is read as a folder.
    Upload(Transfer),
}

/// An origin, ready to be looked in.
pub struct Opened<'a> {
    pub store: Box<dyn Store + 'a>,
    pub path: Option<&'a str>,
    pub before: Option<Timestamp>,
}

pub fn open<'a>(origin: &'a Origin, places: &'a Places, live: Option<&Path>) -> Result<Opened<'a>, Failure> {
    let (store, path, before): (Box<dyn Store>, _, _) = match origin {
        Origin::Local(local) => (Box::new(Folders::of_volume(places, live)), local.file_name.as_deref(), local.before),
        Origin::Claim(claim) => (Box::new(Folders::of_pvc(places, claim, live)), claim.path.as_deref(), claim.before),
        Origin::S3(s3) => (Box::new(s3::Repository::connect(s3, places)?), s3.path.as_deref(), s3.before),
        Origin::Previous(_) | Origin::Upload(_) => {
            return Err(Failure::new(Reason::InvalidSpec, "This source is one file, and holds no backups."));
        }
    };
    Ok(Opened { store, path, before })
}
