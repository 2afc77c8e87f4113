//! A server's replication key and certificate, as its database holds them.

use serde::{Deserialize, Serialize};

use super::{Certificate, certificate::decode};

/// The value of the `keyhandles` row, byte for byte. It holds a private key, so it has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KeyHandle {
    json: String,
    private: String,
    certificate: Certificate,
}

#[derive(Debug, thiserror::Error)]
#[error("not a replication key with its certificate")]
pub struct NotAKeyHandle;

impl KeyHandle {
    pub fn parse(json: &[u8]) -> Option<Self> {
        String::from_utf8(json.to_vec()).ok()?.try_into().ok()
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.json.as_bytes()
    }

    pub(super) fn private_der(&self) -> Vec<u8> {
        decode(&self.private)
    }

    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }
}

impl TryFrom<String> for KeyHandle {
    type Error = NotAKeyHandle;

    fn try_from(json: String) -> Result<Self, NotAKeyHandle> {
        #[derive(Deserialize)]
        enum Stored {
            X509Key { private: String, x509: Certificate },
        }
        match serde_json::from_str(&json) {
            Ok(Stored::X509Key { private, x509 }) if !private.is_empty() => {
                Ok(Self { json, private, certificate: x509 })
            }
            _ => Err(NotAKeyHandle),
        }
    }
}

impl From<KeyHandle> for String {
    fn from(handle: KeyHandle) -> Self {
        handle.json
    }
}
