//! A server's replication key and certificate, as its database and its backups hold them.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use model::digest;
use serde::{Deserialize, Serialize};

/// A replication certificate as `server.toml` holds it: DER, in URL-safe base64. It is public.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Certificate(pub String);

impl Certificate {
    /// The same for every spelling of one certificate, padded or not.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(digest(self.der())[..16].to_owned())
    }

    pub fn der(&self) -> Vec<u8> {
        decode(&self.0)
    }
}

/// Kanidm reads base64 in either alphabet, padded or not.
fn decode(text: &str) -> Vec<u8> {
    let text = text.trim().trim_end_matches('=').replace('+', "-").replace('/', "_");
    URL_SAFE_NO_PAD.decode(&text).unwrap_or_else(|_| text.into_bytes())
}

/// The first 8 bytes of a certificate's SHA-256, in hex. It only tells certificates apart: trust is left to TLS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, derive_more::Display)]
#[serde(transparent)]
pub struct Fingerprint(String);

/// The value of the `keyhandles` row, byte for byte. It holds a private key, so it has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize, derive_more::Into)]
#[serde(try_from = "String", into = "String")]
pub struct KeyHandle {
    #[into]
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

    pub fn private_der(&self) -> Vec<u8> {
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
