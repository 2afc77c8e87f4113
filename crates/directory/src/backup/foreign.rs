//! Names the things that get mistaken for a backup.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Foreign {
    pub what: &'static str,
    pub way_out: &'static str,
}

const UNPACK: &str = "Unpack it, and give the backup that is inside.";
const RECOMPRESS: &str = "Decompress it first: only gzip and zstd are read.";
const DECRYPT: &str = "Decrypt it first.";
const DOWNLOAD: &str = "The download probably saved an error page: fetch the backup again.";
const CHOOSE: &str = "Give a backup file that Kanidm wrote.";

const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"SQLite format 3\0", Foreign::DATABASE.what, Foreign::DATABASE.way_out),
    (b"\x37\x7f\x06", "a SQLite write-ahead log", "Give the database beside it: its WAL is read with it."),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (b"\xfd7zXZ\0", "an xz file", RECOMPRESS),
    (b"BZh", "a bzip2 file", RECOMPRESS),
    (b"\x04\x22\x4d\x18", "an LZ4 file", RECOMPRESS),
    (b"age-encryption.org/", "a file encrypted with age", DECRYPT),
    (b"-----BEGIN AGE", "a file encrypted with age", DECRYPT),
    (b"-----BEGIN PGP", "a PGP message", DECRYPT),
    (b"Salted__", "a file encrypted with OpenSSL", DECRYPT),
    (b"-----BEGIN ", "a PEM key or certificate", CHOOSE),
    (b"H4sI", "base64 text", "Decode it first."),
    (b"eyJ", "base64 text", "Decode it first."),
    (b"version https://git-lfs", "a Git LFS pointer", "Fetch the real file from Git LFS."),
    (b"\x1f\xef\xbf\xbd", "a gzip file that was mangled as text", "Copy it again in binary mode, with no terminal."),
    (b"<?xml", "an XML document", DOWNLOAD),
    (b"<Error", "an XML document", DOWNLOAD),
    (b"<", "an HTML page", DOWNLOAD),
];

impl Foreign {
    /// Only to a reader of JSON.
    pub const DATABASE: Self = Self { what: "a SQLite database", way_out: "Give it as the source of a restore." };
    pub const OTHER_DATABASE: Self = Self { what: "a SQLite database of another program", way_out: CHOOSE };
    pub const OTHER_JSON: Self = Self { what: "JSON of another kind", way_out: CHOOSE };
    pub const UTF_32: Self = Self { what: "UTF-32 text", way_out: "Save it as UTF-8." };
    pub const MANIFEST: Self = Self {
        what: "a Kubernetes or Kaniop manifest",
        way_out: "Give a Kaniop manifest.json through source.s3, or give the file in the payload folder beside it.",
    };

    /// Names a file that starts with `head` and is not a JSON object.
    pub fn identify(head: &[u8]) -> Self {
        if head.get(257..262) == Some(b"ustar") {
            return Self { what: "a tar archive", way_out: UNPACK };
        }
        let head = head.trim_ascii_start();
        if let Some(&(_, what, way_out)) = SIGNATURES.iter().find(|(start, ..)| head.starts_with(start)) {
            return Self { what, way_out };
        }
        // The head may end in the middle of a character.
        let is_text = str::from_utf8(head).err().is_none_or(|error| error.error_len().is_none());
        match head.first() {
            Some(b'[') if is_text => Self::OTHER_JSON,
            _ if is_text && !head.contains(&0) => Self {
                what: "text",
                way_out: "If a backup is in there, remove the log lines, comments or fences around its JSON.",
            },
            _ => Self {
                what: "binary data of an unknown kind",
                way_out: "If it is the encrypted payload of a Kaniop repository, give its manifest.json instead.",
            },
        }
    }
}
