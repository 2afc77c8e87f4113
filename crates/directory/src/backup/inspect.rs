//! Reads a backup from end to end.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use model::Failure;

use super::{Hashed, Inspection, Problem, decode, document};

/// Checks the whole of a backup file, and describes it.
pub fn inspect(path: &Path) -> Result<Inspection, Failure> {
    let read = File::open(path).map_err(Problem::from).and_then(|file| normalise(&mut Hashed::new(file), io::sink()));
    read.map_err(|problem| problem.failure(&path.to_string_lossy()))
}

/// Checks a backup, and writes it to `output` as plain UTF-8 JSON with `keyhandles` emptied.
///
/// Some builds of kanidmd reject their own `keyhandles`, and the swap supplies the identity anyway.
/// After an error, what was written is of no use.
pub fn normalise(input: &mut Hashed<impl Read>, output: impl Write) -> Result<Inspection, Problem> {
    let inspection = copy_json(decode::unpack(&mut *input)?, output)?;
    Ok(Inspection { sha256: input.finish()?, ..inspection })
}

/// As [`normalise`], but the caller fills in the hash.
pub fn copy_json(file: decode::Unpacked, output: impl Write) -> Result<Inspection, Problem> {
    let (text, form) = decode::text_of(file)?;
    document::copy(text, form, output, &mut |_| Ok(()))
}

/// Checks a backup, and gives each entry to `visit`. The caller fills in the hash.
pub fn visit_json(file: decode::Unpacked, visit: document::Visit) -> Result<Inspection, Problem> {
    let (text, form) = decode::text_of(file)?;
    document::copy(text, form, io::sink(), visit)
}
