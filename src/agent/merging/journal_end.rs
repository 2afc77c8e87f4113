//! Where the live data is lost, the journal's end stands for today, so that what was revoked stays revoked.

use std::path::PathBuf;

use directory::policy::{self, Choice, Notes};
use jiff::Timestamp;
use kanidmd::{DbFile, Result, files};
use rusqlite::Connection;

use crate::agent::Folder;

/// For the end's entries, if they are later than those that are restored.
pub fn create(folder: &Folder) -> Result<Connection> {
    files::create(entries(folder).path())?;
    entries(folder).open()
}

pub fn note(folder: &Folder, time: Timestamp) -> Result<()> {
    files::write_json(&time_file(folder), &time)
}

/// Gives the folder's database the end's credentials. Returns their time, if there is a journal.
pub(super) fn merge(folder: &Folder) -> Result<Option<Timestamp>> {
    let (end, staged) = (entries(folder), folder.database());
    if end.exists()? {
        let result = staged.snapshot()?;
        let merged = policy::restore(Some(&end.snapshot()?), &result, &Choice::whole(true), &mut Notes::default())?;
        directory::apply(&result, &merged.changes, &result.database)?;
        super::close(result, &staged)?;
        end.remove()?;
    }
    let time = files::read_json(&time_file(folder))?;
    files::remove(&time_file(folder)).map(|()| time)
}

fn entries(folder: &Folder) -> DbFile {
    DbFile::new(folder.path().join("journal.db"))
}

fn time_file(folder: &Folder) -> PathBuf {
    folder.path().join("journal.json")
}
