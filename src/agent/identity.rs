//! A member's replication key and certificate, and how they are sealed to leave a Job.

use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SecureRandom, SystemRandom},
};
use serde::{Deserialize, Serialize};

use super::Result;
use crate::{
    model::{Failure, PodName, Reason},
    protocol::{Certificate, SealedIdentity},
};

/// The value of the `keyhandles` row, byte for byte. It holds a private key, so it has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct KeyHandle {
    json: String,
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
            Ok(Stored::X509Key { private, x509 }) if !private.is_empty() => Ok(Self { json, certificate: x509 }),
            _ => Err(NotAKeyHandle),
        }
    }
}

impl From<KeyHandle> for String {
    fn from(handle: KeyHandle) -> Self {
        handle.json
    }
}

/// Seals an identity to one member's name, so that no other member can be given it.
pub struct SealingKey(LessSafeKey);

impl SealingKey {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |cause: String| {
            let message = format!("Cannot use the sealing key {}: {cause}. Make a new KanidmRestore.", path.display());
            Failure::new(Reason::LostIdentity, message)
        };
        let bytes = fs::read(path).map_err(|error| unusable(error.to_string()))?;
        let key = UnboundKey::new(&CHACHA20_POLY1305, &bytes).map_err(|_| unusable("it is not 32 bytes".into()))?;
        Ok(Self(LessSafeKey::new(key)))
    }

    pub fn seal(&self, identity: &KeyHandle, member: &PodName) -> Result<SealedIdentity> {
        let mut nonce = [0; NONCE_LEN];
        let mut text = identity.as_bytes().to_vec();
        let failed = |_| Failure::new(Reason::JobFailed, "The node gave no random bytes to seal an identity with.");
        SystemRandom::new().fill(&mut nonce).map_err(failed)?;
        let bound_to = Aad::from(member.as_str());
        self.0.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), bound_to, &mut text).map_err(failed)?;
        Ok(SealedIdentity(STANDARD.encode([&nonce[..], &text].concat())))
    }

    pub fn open(&self, sealed: &SealedIdentity, member: &PodName) -> Option<KeyHandle> {
        let mut bytes = STANDARD.decode(sealed.0.trim()).ok()?;
        let (nonce, text) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        KeyHandle::parse(self.0.open_in_place(nonce, Aad::from(member.as_str()), text).ok()?)
    }
}
