//! The public half of a replication identity.

use std::fmt;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::model::digest;

/// A replication certificate as `server.toml` holds it: DER, in URL-safe base64. It is public.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Certificate(pub String);

impl Certificate {
    /// The same for every spelling of one certificate, padded or not.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(digest(self.der())[..16].to_owned())
    }

    pub(super) fn der(&self) -> Vec<u8> {
        decode(&self.0)
    }
}

/// Kanidm reads base64 in either alphabet, padded or not.
pub(super) fn decode(text: &str) -> Vec<u8> {
    let text = text.trim().trim_end_matches('=').replace('+', "-").replace('/', "_");
    URL_SAFE_NO_PAD.decode(&text).unwrap_or_else(|_| text.into_bytes())
}

/// The first 8 bytes of a certificate's SHA-256, in hex. It only tells certificates apart: trust is left to TLS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fingerprint(String);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
