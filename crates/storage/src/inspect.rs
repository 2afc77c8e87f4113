//! Checks a backup or a database that is a file on this machine.

use std::{
    env,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use directory::{
    EntryTable,
    backup::{self, Hashed, Inspection, Problem, Visit},
};
use model::{Failure, Reason};
use rusqlite::Connection;

use super::{
    Identities,
    database::{self, Copy},
};

type Described = (Inspection, Option<String>);

/// What it holds, and any warning. A database is checked in a temporary copy, with its WAL.
pub fn inspect(path: &Path, keys: &Identities) -> Result<Described, Failure> {
    visit_file(path, keys, &mut |_| Ok(()))
}

/// Also puts its entries in `database`, which is new.
pub fn load_entries(path: &Path, keys: &Identities, database: &Connection) -> Result<Described, Failure> {
    let unwritten = |error: rusqlite::Error| {
        let is_full = error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull);
        let reason = if is_full { Reason::InsufficientSpace } else { Reason::VolumeUnusable };
        Failure::new(reason, format!("Cannot unpack {path:?}: {error}. Check the free space."))
    };
    let mut table = EntryTable::create(database).map_err(unwritten)?;
    let described =
        visit_file(path, keys, &mut |entry| table.add(entry).map_err(|error| Problem::Source(unwritten(error))))?;
    table.finish().map_err(unwritten)?;
    Ok(described)
}

fn visit_file(path: &Path, keys: &Identities, visit: Visit) -> Result<Described, Failure> {
    let name = path.to_string_lossy();
    let mut read = || -> Result<_, Problem> {
        let (mut input, wal) = (Hashed::new(File::open(path)?), || Ok(wal_beside(path).map(File::open).transpose()?));
        let (inspection, warning) = describe(&mut input, wal, &name, keys, &env::temp_dir(), visit)?;
        Ok((Inspection { sha256: input.finish()?, ..inspection }, warning))
    };
    read().map_err(|problem| problem.failure(&name))
}

/// The WAL that lies beside a file on this machine.
pub fn wal_beside(path: &Path) -> Option<PathBuf> {
    let names = database::wal_names(&path.to_string_lossy());
    names.iter().map(|wal| path.with_file_name(wal)).find(|wal| wal.exists())
}

pub(super) fn describe<W: Read>(
    input: impl Read,
    wal: impl FnOnce() -> Result<Option<W>, Problem>,
    name: &str,
    keys: &Identities,
    scratch: &Path,
    visit: Visit,
) -> Result<Described, Problem> {
    let file = backup::unpack(keys.open(input, name)?)?;
    if !file.is_database() {
        return Ok((backup::visit_json(file, visit)?, None));
    }
    let folder = tempfile::tempdir_in(scratch)?;
    let mut copy = Copy::of(file.stream, file.compression, folder.path(), u64::MAX)?;
    wal()?.map_or(Ok(()), |wal| copy.add_wal(keys.open(wal, name)?))?;
    copy.fits().map_err(|error| {
        let message = format!("{name:?} is checked in a copy, which failed: {error}. Set TMPDIR to another folder.");
        Problem::Source(Failure::new(Reason::InsufficientSpace, message))
    })?;
    let inspection = copy.settle()?;
    copy.visit(visit)?;
    Ok((inspection, copy.warning(name)))
}
