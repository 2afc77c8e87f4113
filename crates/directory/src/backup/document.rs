//! The JSON object that a backup is: checks each field and entry, and copies it.

use std::{borrow::Cow, collections::BTreeMap, fmt, io::Write};

use jiff::Timestamp;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::{
    Form, Problem, Result,
    decode::{self, Unpacked},
    foreign::Foreign,
    limits,
    scanner::Scanner,
};
use crate::{Certificate, Domain, Stored, Time};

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
pub type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// The same, and says what is written in its place, if anything.
pub type Sift<'a> = &'a mut dyn for<'e> FnMut(&'e str) -> Result<Option<Cow<'e, str>>>;

/// Checks a backup, and copies it to `output`. The caller fills in the hash.
pub fn sift_json(file: Unpacked, output: impl Write, sift: Sift) -> Result<Inspection> {
    let (text, form) = decode::text_of(file)?;
    let mut scanner = Scanner::new(text);
    if scanner.peek()?.is_none() {
        return Err(Problem::Empty);
    }
    let (mut copy, mut found) = (Output { output, written: 0, is_first: false }, Found::default());
    copy.write(r#"{"keyhandles":{}"#)?;
    scanner.object(|scanner, key| found.field(scanner, key, &mut copy, sift))?;
    copy.write("}")?;
    scanner.finish()?;
    found.into_inspection(form, copy.written)
}

struct Output<W> {
    output: W,
    written: u64,
    /// An object or an array has just been opened.
    is_first: bool,
}

impl<W: Write> Output<W> {
    fn value(&mut self, scanner: &mut Scanner) -> Result<String> {
        let text = scanner.field()?;
        if serde_json::from_str::<IgnoredAny>(text).is_err() {
            return Err(scanner.syntax());
        }
        self.write(text).map(|()| text.to_owned())
    }

    /// A value of any size, by descending so many levels into it.
    fn nested(&mut self, scanner: &mut Scanner, levels: u8) -> Result<()> {
        match (scanner.peek()?, levels.checked_sub(1)) {
            (Some(b'{'), Some(levels)) => {
                self.write("{")?;
                scanner.object(|scanner, key| self.key(&key).and_then(|()| self.nested(scanner, levels)))?;
                self.write("}")
            }
            (Some(b'['), Some(levels)) => {
                self.write("[")?;
                scanner.array(|scanner| self.item("").and_then(|()| self.nested(scanner, levels)))?;
                self.write("]")
            }
            _ => self.value(scanner).map(drop),
        }
    }

    fn key(&mut self, key: &str) -> Result<()> {
        self.item(&format!("{}:", serde_json::Value::from(key)))
    }

    fn item(&mut self, start: &str) -> Result<()> {
        self.write(if self.is_first { "" } else { "," })?;
        self.write(start)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.written += text.len() as u64;
        self.is_first = matches!(text, "{" | "[");
        Ok(self.output.write_all(text.as_bytes())?)
    }
}

#[derive(Default)]
struct Found {
    /// Each with its JSON, if an inspection needs that.
    fields: BTreeMap<String, String>,
    domain: Option<String>,
    entries: u32,
}

impl Found {
    fn field(&mut self, scanner: &mut Scanner, key: String, copy: &mut Output<impl Write>, sift: Sift) -> Result<()> {
        if self.fields.len() > limits::FIELDS || key.len() > 256 {
            return Err(Problem::Foreign(Foreign::OTHER_JSON));
        }
        if self.fields.contains_key(&key) {
            return Err(Problem::damaged("one of its fields appears twice"));
        }
        if key != "keyhandles" {
            copy.key(&key)?;
        }
        let json = match key.as_str() {
            "keyhandles" => scanner.field()?.to_owned(),
            "version" | "db_s_uuid" | "db_d_uuid" | "db_ts_max" => copy.value(scanner)?,
            "entries" => self.entries(scanner, copy, sift).map(|()| String::new())?,
            _ => copy.nested(scanner, REPL_META_LEVELS).map(|()| String::new())?,
        };
        self.fields.insert(key, json);
        Ok(())
    }

    fn entries(&mut self, scanner: &mut Scanner, copy: &mut Output<impl Write>, sift: Sift) -> Result<()> {
        copy.write("[")?;
        scanner.array(|scanner| {
            let number = self.entries + 1;
            if number > limits::ENTRIES {
                return Err(Problem::TooLarge(format!("it has more than {} entries", limits::ENTRIES)));
            }
            let text = scanner.entry()?;
            let entry = Stored::parse(text.as_bytes()).map_err(|error| match error.is_data() {
                true if number == 1 && self.get::<Uuid>("db_d_uuid").is_err() => Problem::Foreign(Foreign::OTHER_JSON),
                true => Problem::damaged(format!("entry {number} is not in a form that Kanidm 1.7 to 1.12 writes")),
                false => Problem::damaged(format!("the JSON of entry {number} is malformed")),
            })?;
            if let Some(domain) = Domain::of_stored(entry) {
                self.domain = Some(domain.name);
            }
            self.entries = number;
            sift(text)?.map_or(Ok(()), |kept| copy.item(&kept))
        })?;
        copy.write("]")
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.fields.get(key).and_then(|json| serde_json::from_str(json).ok()).ok_or_else(|| lacks(key))
    }

    fn into_inspection(self, form: Form, plain_bytes: u64) -> Result<Inspection> {
        let has = |key: &str| self.fields.contains_key(key);
        if !has("entries") && !has("db_d_uuid") {
            return Err(Problem::Foreign(if has("apiVersion") { Foreign::MANIFEST } else { Foreign::OTHER_JSON }));
        }
        if self.entries == 0 {
            return Err(Problem::NoEntries);
        }
        if !has("version") {
            return Err(Problem::Unversioned);
        }
        if !has("repl_meta") {
            return Err(lacks("repl_meta"));
        }
        self.get::<Uuid>("db_s_uuid")?;
        Ok(Inspection {
            version: printable(self.get("version").ok(), 32).ok_or_else(|| lacks("version"))?,
            domain: printable(self.domain.clone(), 253).ok_or_else(|| lacks("domain entry"))?,
            domain_uuid: self.get("db_d_uuid")?,
            entries: self.entries,
            last_change: self.get::<Time>("db_ts_max")?.0,
            identity: self.fields.get("keyhandles").and_then(|json| carried_identity(json)),
            plain_bytes,
            sha256: String::new(),
            form,
        })
    }
}

fn lacks(what: &str) -> Problem {
    Problem::damaged(format!("its {what} is missing or malformed"))
}

/// These two texts end up in statuses and terminals.
fn printable(text: Option<String>, longest: usize) -> Option<String> {
    text.filter(|it| (1..=longest).contains(&it.len()) && it.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)))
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
