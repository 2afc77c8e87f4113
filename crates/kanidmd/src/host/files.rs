//! File operations whose errors name the path.

use std::{
    fs::{self, DirBuilder, File, Metadata, OpenOptions},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use model::{Failure, Reason};
use serde::{Serialize, de::DeserializeOwned};
use tracing::warn;

use super::Result;

pub const MAKE_ROOM: &str = "Free some space there, or grow the volume.";

pub trait PathContext<T> {
    /// Turns an error into "Cannot `verb` `path`", with the way out.
    fn context(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> PathContext<T> for Result<T, E> {
    fn context(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let (reason, advice) = if is_full(&error) {
                (Reason::InsufficientSpace, MAKE_ROOM)
            } else {
                (Reason::VolumeUnusable, "Check that the server's user can read and write that volume.")
            };
            Failure::new(reason, format!("Cannot {verb} {}: {error}. {advice}", path.display()))
        })
    }
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// For cleanup, which must not fail a task that has done its work.
pub fn or_warn(result: Result<()>) {
    if let Err(failure) = result {
        warn!("{failure}");
    }
}

/// Nothing, in place of the error that a file is not there.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn metadata(path: &Path) -> Result<Option<Metadata>> {
    if_present(fs::metadata(path)).context("look at", path)
}

pub fn exists(path: &Path) -> Result<bool> {
    Ok(metadata(path)?.is_some())
}

/// Zero for a file that is not there.
pub fn size(path: &Path) -> Result<u64> {
    Ok(metadata(path)?.map_or(0, |found| found.len()))
}

/// Whether `path` still names the file that `known` describes.
pub fn is_same_file(path: &Path, known: &Metadata) -> Result<bool> {
    Ok(metadata(path)?.is_some_and(|found| (found.dev(), found.ino()) == (known.dev(), known.ino())))
}

/// What a folder holds, in order. A missing folder holds nothing.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = if_present(fs::read_dir(folder)).context("list", folder)?.into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>().context("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// Makes a folder and its parents, for their owner alone.
pub fn create_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).context("create", path)
}

pub fn open(path: &Path) -> Result<File> {
    File::open(path).context("read", path)
}

/// Makes or empties a file, for its owner alone.
pub fn create(path: &Path) -> Result<File> {
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path).context("create", path)
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    create(path)?.write_all(bytes).context("write", path)
}

/// Copies a file if it is there. The copy is private.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let Some(mut source) = if_present(File::open(from)).context("read", from)? else { return remove(to) };
    io::copy(&mut source, &mut create(to)?).map(drop).context(&format!("copy {} to", from.display()), to)
}

/// As [`copy`], but it leaves alone the parts of `to` that are right already.
pub fn update(from: &Path, to: &Path) -> Result<()> {
    const PART: u64 = 64 << 10;
    let source = open(from)?;
    let update = || {
        let copy = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(to)?;
        let (mut new, mut old, mut at) = (Vec::new(), Vec::new(), 0);
        while (&source).take(PART).read_to_end(&mut new)? > 0 {
            (&copy).take(PART).read_to_end(&mut old)?;
            if new != old {
                copy.write_all_at(&new, at)?;
            }
            at = (&copy).seek(SeekFrom::Start(at + new.len() as u64))?;
            new.clear();
            old.clear();
        }
        copy.set_len(at)
    };
    update().context(&format!("copy {} to", from.display()), to)
}

pub fn link(from: &Path, to: &Path) -> Result<()> {
    fs::hard_link(from, to).context("make a hard link to", from)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).context(&format!("move {} to", from.display()), to)
}

pub fn remove(path: &Path) -> Result<()> {
    if_present(fs::remove_file(path)).map(drop).context("remove", path)
}

/// Removes a file, or a folder with all that it holds. Links are not followed.
pub fn remove_tree(path: &Path) -> Result<()> {
    match if_present(fs::symlink_metadata(path)).context("look at", path)? {
        Some(found) if found.is_dir() => if_present(fs::remove_dir_all(path)).map(drop).context("remove", path),
        Some(_) => remove(path),
        None => Ok(()),
    }
}

pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).context("sync", path)
}

/// Makes the creation, renaming or removal of `path` survive a loss of power.
pub fn sync_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), sync)
}

/// Writes a private file that is whole or absent, whenever the writer is killed.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let partial = path.with_extension("part");
    let text = serde_json::to_vec(value).context("write", path)?;
    let mut file = create(&partial)?;
    file.write_all(&text).and_then(|()| file.sync_all()).context("write", &partial)?;
    rename(&partial, path)?;
    sync_parent(path)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = if_present(fs::read(path)).context("read", path)? else { return Ok(None) };
    // The parser's own message may quote the file, which may hold a key.
    serde_json::from_slice(&text).map(Some).map_err(|_| {
        let message = format!(
            "{} is damaged, or of a format that this release does not know. Use the release that wrote it.",
            path.display()
        );
        Failure::new(Reason::VolumeUnusable, message)
    })
}
