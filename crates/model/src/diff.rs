//! Every change from one directory to another, in a form that holds no secret.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::is_default;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EntryDiff {
    pub name: String,
    pub uuid: Uuid,
    pub kind: EntryKind,
    pub change: Change,
    pub attributes: Vec<AttributeDiff>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub access: Vec<Access>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub enum EntryKind {
    Person,
    #[strum(to_string = "service account")]
    ServiceAccount,
    Group,
    #[strum(to_string = "OAuth2 client")]
    Oauth2Client,
    #[strum(to_string = "access control")]
    AccessControl,
    /// The domain's, the system's, or a feature's.
    Settings,
    #[strum(to_string = "entry")]
    Other,
}

impl EntryKind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Person => "people",
            Self::ServiceAccount => "service accounts",
            Self::Group => "groups",
            Self::Oauth2Client => "OAuth2 clients",
            Self::AccessControl => "access controls",
            Self::Settings => "settings",
            Self::Other => "other entries",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    Removed,
    #[strum(to_string = "brought back")]
    Revived,
    Modified,
}

/// It has no values if they may be secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttributeDiff {
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
}

/// Access that comes back, or a rule of access that changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub kind: AccessKind,
    /// It concerns a member of `idm_high_privilege`, or a rule for everyone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub privileged: bool,
    /// Such as `alice`, or `alice in staff`.
    pub subject: String,
    pub message: String,
}

/// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AccessKind {
    Membership,
    Manager,
    Unlock,
    Credential,
    Session,
    Oauth2Secret,
    Oauth2Access,
    Rule,
}

/// A diff travels as these, one a line, in gzip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DiffLine {
    Entry(EntryDiff),
    /// A reference that a merge has left out.
    Dropped(String),
    Kept(KeptCredential),
    /// A change that a revert leaves as it is today.
    Conflict(String),
}

/// A credential that was added since the backup, and stays.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeptCredential {
    /// It is of a member of `idm_high_privilege`, or of the domain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub privileged: bool,
    pub message: String,
}

pub struct DiffWriter(BufWriter<GzEncoder<Vec<u8>>>);

impl Default for DiffWriter {
    fn default() -> Self {
        Self(BufWriter::new(GzEncoder::new(Vec::new(), Compression::default())))
    }
}

impl DiffWriter {
    pub fn add(&mut self, line: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, line)?;
        self.0.write_all(b"\n")
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.0.into_inner()?.finish()
    }
}

/// What a [`DiffWriter`] has written.
pub fn read_lines<T: serde::de::DeserializeOwned>(packed: &[u8]) -> io::Result<Vec<T>> {
    BufReader::new(GzDecoder::new(packed)).lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect()
}
