//! Writing a file that has its name only once it is whole.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use kanidmd::{PathContext, Result, files, shutdown};
use tracing::debug;

/// No source looks into it, and no name in it looks like a backup's.
const UNFINISHED: &str = ".unfinished";

pub fn write(folder: &Path, name: &str, content: &mut dyn Read) -> Result<()> {
    let unfinished = folder.join(UNFINISHED);
    files::create_folder(folder)?;
    // Whoever has the lock may remove what a killed writer left. Without locks, a second writer fails, and no more.
    let lock = files::open(folder)?;
    lock.lock().unwrap_or_else(|error| debug!(%error, "writing without a lock"));
    files::remove_tree(&unfinished)?;
    files::create_folder(&unfinished)?;
    let written = tempfile::NamedTempFile::new_in(&unfinished).context("write to", folder).and_then(|mut file| {
        let path = file.path().to_owned();
        shutdown::on_stop(move || files::remove(&path));
        io::copy(content, &mut file).and_then(|_| file.as_file().sync_all()).context("write to", folder)?;
        files::rename(file.path(), &folder.join(name))
    });
    fs::remove_dir(&unfinished).unwrap_or_else(|error| debug!(%error, "the folder for unfinished files stays"));
    written.and_then(|()| files::sync(folder))
}

pub fn try_writing(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder);
    tempfile::tempfile_in(existing).map(drop).context("write to", existing)
}
