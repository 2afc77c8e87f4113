//! Our own copy of the live database. A merge and its preview must see the same moment of it.

use directory::Tables;
use kanidmd::{
    database::{DbFile, copy_live},
    host::{Result, files},
};
use model::{Failure, Reason};

use super::member::Member;

pub struct LiveCopy {
    /// In the scratch folder, so that a whole restore needs no room for it on the volume.
    pub file: DbFile,
    /// Otherwise only its entries can be relied on.
    pub is_intact: bool,
}

impl LiveCopy {
    /// Nothing, if the database is missing or its entries cannot be read.
    pub fn take(member: &Member) -> Result<Option<Self>> {
        let (live, file) = (&member.volume.live, place(member));
        if live.is_blank()? {
            return Ok(None);
        }
        // A full scratch folder is no reason to grow the member's volume.
        let copied = files::create(file.path()).and_then(|_| copy_live(live, &file));
        copied.map_err(|failure| Failure::new(Reason::VolumeUnusable, failure.message))?;
        let readable = file.open_alone().ok().filter(|database| database.domain_if_readable().is_some());
        Ok(readable.map(|database| Self { file, is_intact: database.domain_if_intact().is_some() }))
    }
}

pub fn place(member: &Member) -> DbFile {
    DbFile::new(member.scratch.join("today.db"))
}
