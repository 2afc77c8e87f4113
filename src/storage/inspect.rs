//! Checks a backup or a database that is a file on this machine.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use super::{
    Identities,
    database::{self, Copy},
};
use crate::{
    kanidm::backup::{self, Hashed, Inspection, Problem},
    model::{Failure, Reason},
};

/// What it holds, and any warning. A database is checked in a temporary copy, with its WAL.
pub fn inspect(path: &Path, keys: &Identities) -> Result<(Inspection, Option<String>), Failure> {
    let name = path.to_string_lossy();
    let read = || -> Result<_, Problem> {
        let mut input = Hashed::new(File::open(path)?);
        let (inspection, warning) = describe(keys.open(&mut input, &name)?, path, keys)?;
        Ok((Inspection { sha256: input.finish()?, ..inspection }, warning))
    };
    read().map_err(|problem| problem.failure(&name))
}

/// The WAL that lies beside a file on this machine.
pub fn wal_beside(path: &Path) -> Option<PathBuf> {
    database::wal_names(&path.to_string_lossy())
        .into_iter()
        .map(|wal| path.with_file_name(wal))
        .find(|wal| wal.exists())
}

fn describe(input: impl io::Read, path: &Path, keys: &Identities) -> Result<(Inspection, Option<String>), Problem> {
    let (file, name) = (backup::unpack(input)?, path.to_string_lossy());
    if !file.is_database() {
        return Ok((backup::copy_json(file, io::sink())?, None));
    }
    let folder = tempfile::tempdir()?;
    let mut copy = Copy::of(file.stream, file.compression, folder.path(), u64::MAX)?;
    if let Some(wal) = wal_beside(path) {
        copy.add_wal(keys.open(File::open(wal)?, &name)?)?;
    }
    copy.fits().map_err(|error| {
        let message = format!("{name:?} is checked in a copy, which failed: {error}. Set TMPDIR to another folder.");
        Problem::Source(Failure::new(Reason::InsufficientSpace, message))
    })?;
    Ok((copy.settle()?, copy.warning(&name)))
}
