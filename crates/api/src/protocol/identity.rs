//! Replication identities, in the forms that may leave a Job.

use std::fmt;

use directory::{Certificate, Fingerprint};
use serde::{Deserialize, Serialize};

/// A private key and its certificate, encrypted under the sealing key, in base64.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SealedIdentity(pub String);

impl fmt::Debug for SealedIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SealedIdentity(..)")
    }
}

/// The entries in which a secondary is ahead of the primary, encrypted likewise.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SealedWrites(pub String);

impl fmt::Debug for SealedWrites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SealedWrites(..)")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Identity {
    /// Read from the member's database.
    Found(Certificate),
    /// None could be read, so the member's own kanidmd made this one.
    Made(Certificate),
    /// None could be read, and none was made: the member does not replicate, or the task did not ask.
    #[default]
    Missing,
}

impl Identity {
    pub fn certificate(&self) -> Option<&Certificate> {
        match self {
            Self::Found(certificate) | Self::Made(certificate) => Some(certificate),
            Self::Missing => None,
        }
    }

    pub fn fingerprint(&self) -> Option<Fingerprint> {
        self.certificate().map(Certificate::fingerprint)
    }
}

/// Which identity the restored primary gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IdentityChoice {
    /// The one that Staging reported as the primary's, or its renewal. With none, the restored file has none.
    Own,
    /// The one that the backup carries.
    Backup,
}
