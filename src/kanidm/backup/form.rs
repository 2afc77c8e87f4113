//! The compression and text encoding of a backup file.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Compression {
    Gzip,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Encoding {
    #[strum(to_string = "UTF-8")]
    Utf8,
    #[strum(to_string = "UTF-8 with a BOM")]
    Utf8Bom,
    #[strum(to_string = "UTF-16")]
    Utf16,
    /// No text at all, but a copy of the database.
    #[strum(to_string = "SQLite")]
    Sqlite,
}

/// How a backup was kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    /// Outermost first.
    pub compression: Vec<Compression>,
    pub encoding: Encoding,
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.compression.iter().try_for_each(|layer| write!(f, "{layer}, "))?;
        self.encoding.fmt(f)
    }
}
