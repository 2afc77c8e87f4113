//! The format of a Kaniop backup repository.

mod encryption;

use jiff::Timestamp;
use model::{Failure, Reason};
use serde::Deserialize;
use serde_json::Value;

pub use self::encryption::Envelope;

pub const MANIFEST: &str = "manifest.json";
const API_VERSION: &str = "backup.kaniop.rs/v1alpha1";
const SAFETY: &str = "restore-safety";

/// It describes one backup.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    api_version: Option<String>,
    pub created_at: Timestamp,
    pub source: Cluster,
    pub payload: Payload,
    encryption: Option<Encryption>,
    /// Kaniop took it before a restore, so it holds the state that someone wanted gone.
    #[serde(skip)]
    pub is_safety_backup: bool,
}

#[derive(Deserialize)]
pub struct Cluster {
    pub domain: String,
}

/// The size and hash are those of the plaintext.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payload {
    pub key: String,
    size_bytes: u64,
    pub sha256: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Encryption {
    client_side: Option<Envelope>,
}

impl Manifest {
    pub fn parse(json: &[u8], name: &str) -> Result<Self, Failure> {
        let refuse = |why: String| {
            let way_out = "Choose another backup, or name its payload if that is not encrypted.";
            Failure::new(Reason::BackupInvalid, format!("{name:?} {why}. {way_out}"))
        };
        let manifest: Self = serde_json::from_slice(json).map_err(|error| {
            refuse(format!("is not a Kaniop manifest: see line {}, column {}", error.line(), error.column()))
        })?;
        if let Some(other) = manifest.api_version.as_ref().filter(|it| *it != API_VERSION) {
            return Err(refuse(format!("has apiVersion {other:?}, and only {API_VERSION} is known")));
        }
        Ok(Self { is_safety_backup: serde_json::from_slice(json).is_ok_and(|it| says_safety(&it)), ..manifest })
    }

    pub fn envelope(&self) -> Option<&Envelope> {
        self.encryption.as_ref()?.client_side.as_ref()
    }

    /// How large the payload's object should be.
    pub fn stored_bytes(&self) -> u64 {
        let plain = self.payload.size_bytes;
        self.envelope().map_or(plain, |envelope| envelope.sealed_bytes(plain))
    }
}

/// No release that we have run writes one, so the field that says so is not relied on.
fn says_safety(value: &Value) -> bool {
    value == SAFETY || value.as_object().is_some_and(|fields| fields.values().any(says_safety))
}

pub fn is_manifest(key: &str) -> bool {
    key.rsplit('/').next() == Some(MANIFEST)
}

/// The UID of the Kanidm in whose folder `key` lies, and the part of that folder: `backups` or `staging`.
fn place(key: &str) -> Option<(&str, &str)> {
    let (_, tenant) = key.split_once("v1/tenants/")?;
    let mut parts = tenant.split_once("/clusters/")?.1.split('/');
    parts.next().zip(parts.next())
}

pub fn cluster(key: &str) -> Option<&str> {
    place(key).map(|(cluster, _)| cluster)
}

pub fn is_among_backups(key: &str) -> bool {
    place(key).is_some_and(|(_, part)| part == "backups")
}

pub fn is_being_uploaded(key: &str) -> bool {
    place(key).is_some_and(|(_, part)| part == "staging")
}

/// The folder, with its slash, whose manifest would describe the payload at `key`.
pub fn payload_folder(key: &str) -> Option<&str> {
    key.rsplit_once('/')?.0.strip_suffix("payload").filter(|folder| folder.is_empty() || folder.ends_with('/'))
}
