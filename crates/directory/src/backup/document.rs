//! The JSON object that a backup is: checks each field and entry, and copies it.

use std::{
    borrow::Cow,
    collections::BTreeSet,
    fmt,
    io::{BufRead, Write},
};

use jiff::Timestamp;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{Form, Problem, foreign::Foreign, limits, scanner::Scanner};
use crate::{Certificate, Time, codec::Stored, entry::Domain};

/// `repl_meta` is `{"V1": {"ruv": [...]}}`, and the list grows with a week's writes.
const REPL_META_LEVELS: u8 = 3;

/// What a backup holds. Every byte of it has been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    /// The series that wrote it, such as `1.10`.
    pub version: String,
    pub domain: String,
    pub domain_uuid: Uuid,
    pub entries: u32,
    /// The server's last write before the backup.
    pub last_change: Timestamp,
    pub identity: Option<CarriedIdentity>,
    /// The size of the normalised JSON.
    pub plain_bytes: u64,
    /// Of the file as it is kept.
    pub sha256: String,
    pub form: Form,
}

/// The replication identity of the member that took the backup.
#[derive(Clone, PartialEq, Eq)]
pub struct CarriedIdentity {
    /// The JSON of its `keyhandles` row. It holds the private key.
    pub key_handle: String,
    pub certificate: Certificate,
}

impl fmt::Debug for CarriedIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CarriedIdentity({})", self.certificate.fingerprint())
    }
}

/// Is given each entry as it is stored.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), Problem>;

/// The same, and says what is written in its place, if anything.
pub type Sift<'a> = &'a mut dyn for<'e> FnMut(&'e str) -> Result<Option<Cow<'e, str>>, Problem>;

/// Copies the backup in `text` to `output`. The caller fills in the hash.
pub fn copy(text: impl BufRead, form: Form, output: impl Write, sift: Sift) -> Result<Inspection, Problem> {
    let mut scanner = Scanner::new(text);
    if scanner.peek()?.is_none() {
        return Err(Problem::Empty);
    }
    let mut document = Document { output, sift, written: 0, found: Found::default() };
    document.write(r#"{"keyhandles":{}"#)?;
    scanner.object(|scanner, key| document.field(scanner, key))?;
    document.write("}")?;
    scanner.finish()?;
    document.found.into_inspection(form, document.written)
}

struct Document<'a, W> {
    output: W,
    sift: Sift<'a>,
    written: u64,
    found: Found,
}

#[derive(Default)]
struct Found {
    keys: BTreeSet<String>,
    version: Option<String>,
    server_uuid: Option<Uuid>,
    domain_uuid: Option<Uuid>,
    last_change: Option<Time>,
    identity: Option<CarriedIdentity>,
    domain: Option<String>,
    entries: u32,
}

impl<W: Write> Document<'_, W> {
    fn field(&mut self, scanner: &mut Scanner<impl BufRead>, key: String) -> Result<(), Problem> {
        if self.found.keys.len() > limits::FIELDS || key.len() > 256 {
            return Err(Problem::Foreign(Foreign::OTHER_JSON));
        }
        if !self.found.keys.insert(key.clone()) {
            return Err(Problem::damaged("one of its fields appears twice"));
        }
        if key == "keyhandles" {
            self.found.identity = carried_identity(scanner.field()?);
            return Ok(());
        }
        self.write_key(",", &key)?;
        match key.as_str() {
            "entries" => return self.entries(scanner),
            "version" => self.found.version = self.copy_as(scanner)?,
            "db_s_uuid" => self.found.server_uuid = self.copy_as(scanner)?,
            "db_d_uuid" => self.found.domain_uuid = self.copy_as(scanner)?,
            "db_ts_max" => self.found.last_change = self.copy_as(scanner)?,
            _ => self.copy_nested(scanner, REPL_META_LEVELS)?,
        }
        Ok(())
    }

    fn entries(&mut self, scanner: &mut Scanner<impl BufRead>) -> Result<(), Problem> {
        self.write("[")?;
        let mut separator = "";
        scanner.array(|scanner| {
            let number = self.found.entries + 1;
            if number > limits::ENTRIES {
                return Err(Problem::TooLarge(format!("it has more than {} entries", limits::ENTRIES)));
            }
            let text = scanner.entry()?;
            let entry = Stored::parse(text.as_bytes()).map_err(|error| match error.is_data() {
                true if self.found.domain_uuid.is_none() && number == 1 => Problem::Foreign(Foreign::OTHER_JSON),
                true => Problem::damaged(format!("entry {number} is not in a form that Kanidm 1.7 to 1.12 writes")),
                false => Problem::damaged(format!("the JSON of entry {number} is malformed")),
            })?;
            if let Some(domain) = Domain::of_stored(entry) {
                self.found.domain = Some(domain.name);
            }
            self.found.entries = number;
            let Some(kept) = (self.sift)(text)? else { return Ok(()) };
            self.write(std::mem::replace(&mut separator, ","))?;
            self.write(&kept)
        })?;
        self.write("]")
    }

    /// Copies a value, and gives it if it is a `T`.
    fn copy_as<T: DeserializeOwned>(&mut self, scanner: &mut Scanner<impl BufRead>) -> Result<Option<T>, Problem> {
        let text = scanner.field()?;
        if serde_json::from_str::<IgnoredAny>(text).is_err() {
            return Err(scanner.syntax());
        }
        self.write(text)?;
        Ok(serde_json::from_str(text).ok())
    }

    /// Copies a value of any size, by descending so many levels into it.
    fn copy_nested(&mut self, scanner: &mut Scanner<impl BufRead>, levels: u8) -> Result<(), Problem> {
        let mut separators = [""].into_iter();
        let mut separator = || separators.next().unwrap_or(",");
        match (scanner.peek()?, levels.checked_sub(1)) {
            (Some(b'{'), Some(levels)) => {
                self.write("{")?;
                scanner.object(|scanner, key| {
                    self.write_key(separator(), &key)?;
                    self.copy_nested(scanner, levels)
                })?;
                self.write("}")
            }
            (Some(b'['), Some(levels)) => {
                self.write("[")?;
                scanner.array(|scanner| {
                    self.write(separator())?;
                    self.copy_nested(scanner, levels)
                })?;
                self.write("]")
            }
            _ => self.copy_as::<IgnoredAny>(scanner).map(drop),
        }
    }

    fn write_key(&mut self, separator: &str, key: &str) -> Result<(), Problem> {
        self.write(&format!("{separator}{}:", serde_json::Value::from(key)))
    }

    fn write(&mut self, text: &str) -> Result<(), Problem> {
        self.written += text.len() as u64;
        Ok(self.output.write_all(text.as_bytes())?)
    }
}

impl Found {
    fn into_inspection(self, form: Form, plain_bytes: u64) -> Result<Inspection, Problem> {
        let has = |key: &str| self.keys.contains(key);
        if !has("entries") && !has("db_d_uuid") {
            return Err(Problem::Foreign(if has("apiVersion") { Foreign::MANIFEST } else { Foreign::OTHER_JSON }));
        }
        if self.entries == 0 {
            return Err(Problem::NoEntries);
        }
        if !has("version") {
            return Err(Problem::Unversioned);
        }
        let lacks = |what: &str| Problem::damaged(format!("its {what} is missing or malformed"));
        if !has("repl_meta") {
            return Err(lacks("repl_meta"));
        }
        self.server_uuid.ok_or_else(|| lacks("db_s_uuid"))?;
        Ok(Inspection {
            version: self.version.filter(|text| is_printable(text, 32)).ok_or_else(|| lacks("version"))?,
            domain: self.domain.filter(|text| is_printable(text, 253)).ok_or_else(|| lacks("domain entry"))?,
            domain_uuid: self.domain_uuid.ok_or_else(|| lacks("db_d_uuid"))?,
            entries: self.entries,
            last_change: self.last_change.ok_or_else(|| lacks("db_ts_max"))?.0,
            identity: self.identity,
            plain_bytes,
            sha256: String::new(),
            form,
        })
    }
}

/// These two texts end up in statuses and terminals.
fn is_printable(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len()) && text.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

/// An identity that cannot be read does not spoil the backup: it is only a fallback.
fn carried_identity(keyhandles: &str) -> Option<CarriedIdentity> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Handles<'a> {
        #[serde(borrow)]
        replication_key: &'a RawValue,
    }
    #[derive(Deserialize)]
    enum Handle {
        X509Key { x509: Certificate },
    }
    let key_handle = serde_json::from_str::<Handles>(keyhandles).ok()?.replication_key.get();
    let Handle::X509Key { x509 } = serde_json::from_str(key_handle).ok()?;
    Some(CarriedIdentity { key_handle: key_handle.to_owned(), certificate: x509 })
}
