//! What reading a backup finds out.

use std::fmt;

use jiff::Timestamp;
use uuid::Uuid;

use super::Form;
use crate::kanidm::Certificate;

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
