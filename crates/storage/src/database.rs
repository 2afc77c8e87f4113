//! A SQLite database as a source. It and its WAL are only read, into a copy of ours.

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};

use directory::{
    Tables,
    backup::{self, Compression, Encoding, Form, Inspection, Problem, Visit, limits},
};
use itertools::Itertools;
use kanidmd::{DbFile, database::copy, files};
use model::text::size;

use super::{Error, age, names::base_name, output::Metered};

const NAME: &str = "source.db";

/// Removed when dropped, unless it is kept.
pub struct Copy {
    file: DbFile,
    output: Metered,
    compression: Vec<Compression>,
    has_wal: bool,
    is_kept: bool,
}

/// The names that the WAL of the file at `path` may have, since each file may have been compressed by itself.
pub fn wal_names(path: &str) -> Vec<String> {
    let name = base_name(path);
    if let Some(plain) = name.strip_suffix(age::ENDING) {
        return wal_names(plain).into_iter().map(|wal| wal + age::ENDING).chain([format!("{name}-wal")]).collect();
    }
    let stem = [".gz", ".zst", ".zstd"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    let alike = [format!("{stem}-wal{}", &name[stem.len()..]), format!("{name}-wal")];
    alike.into_iter().chain(["", ".gz", ".zst"].map(|ending| format!("{stem}-wal{ending}"))).dedup().collect()
}

impl Copy {
    pub fn of(source: impl Read, compression: Vec<Compression>, folder: &Path, budget: u64) -> Result<Self, Problem> {
        let file = DbFile::new(folder.join(NAME));
        files::or_warn(file.remove());
        let output = Metered::create(file.path(), budget);
        let mut copy = Self { file, output, compression, has_wal: false, is_kept: false };
        copy.write(source).map(|_| copy)
    }

    pub fn add_wal(&mut self, wal: impl Read) -> Result<(), Problem> {
        let torn = |problem| match problem {
            Problem::Truncated => Problem::Torn("its WAL is cut off".to_owned()),
            other => other,
        };
        self.output.go_on_in(&self.file.wal());
        // Folding it into the database may take as much again.
        self.output.wanted += backup::unpack(wal).and_then(|wal| self.write(wal.stream)).map_err(torn)?;
        self.has_wal = true;
        Ok(())
    }

    fn write(&mut self, source: impl Read) -> Result<u64, Problem> {
        let bytes = io::copy(&mut source.take(limits::PLAIN_BYTES + 1), &mut self.output)?;
        if bytes > limits::PLAIN_BYTES {
            return Err(Problem::TooLarge(format!("it is larger than {}", size(limits::PLAIN_BYTES))));
        }
        Ok(bytes)
    }

    pub fn fits(&self) -> Result<(), Error> {
        self.output.fits(self.file.path())
    }

    /// Checks it, and leaves it as one file. The caller fills in the hash.
    pub fn settle(&self) -> Result<Inspection, Problem> {
        copy::settle(&self.file, Form { compression: self.compression.clone(), encoding: Encoding::Sqlite })
    }

    /// Once it is settled.
    pub fn visit(&self, visit: Visit) -> Result<(), Problem> {
        let mut visited = Ok(());
        let each = |entry: &[u8]| visited = visited.clone().and_then(|()| visit(entry));
        let read = self.file.open_alone().and_then(|database| database.for_each_entry(each));
        read.map_err(|error| Problem::Source(self.file.failure("read", error))).and(visited)
    }

    pub fn warning(&self, name: &str) -> Option<String> {
        (!self.has_wal).then(|| {
            format!("No WAL was found beside {name:?}. If that is a copy of a server's files, its last writes are in the -wal file, and are missing.")
        })
    }

    pub fn keep(mut self) -> PathBuf {
        self.is_kept = true;
        self.file.path().to_owned()
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        if !self.is_kept {
            files::or_warn(self.file.remove());
        }
    }
}
