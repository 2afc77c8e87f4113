//! Replication identities, in the forms that may leave a Job.

use std::{fmt, fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use directory::{Certificate, Fingerprint, KeyHandle};
use kanidmd::Result;
use model::{Failure, PodName, Reason};
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SecureRandom, SystemRandom},
};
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

/// Seals an identity to one member's name, so that no other member can be given it.
pub struct SealingKey(LessSafeKey);

impl SealingKey {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |cause: String| {
            let message = format!("Cannot use the sealing key {}: {cause}. Make a new KanidmRestore.", path.display());
            Failure::new(Reason::LostIdentity, message)
        };
        let bytes = fs::read(path).map_err(|error| unusable(error.to_string()))?;
        Self::new(&bytes).ok_or_else(|| unusable("it is not 32 bytes".into()))
    }

    pub fn new(bytes: &[u8]) -> Option<Self> {
        UnboundKey::new(&CHACHA20_POLY1305, bytes).map(LessSafeKey::new).map(Self).ok()
    }

    pub fn seal(&self, identity: &KeyHandle, member: &PodName) -> Result<SealedIdentity> {
        self.seal_bytes(identity.as_bytes().to_vec(), member.as_str()).map(SealedIdentity)
    }

    pub fn open(&self, sealed: &SealedIdentity, member: &PodName) -> Option<KeyHandle> {
        KeyHandle::parse(&self.open_bytes(&sealed.0, member.as_str())?)
    }

    /// As base64. It opens only under the same label.
    pub fn seal_bytes(&self, mut text: Vec<u8>, label: &str) -> Result<String> {
        let mut nonce = [0; NONCE_LEN];
        let failed = |_| Failure::new(Reason::JobFailed, "Cannot encrypt a report: the node gave no random bytes.");
        SystemRandom::new().fill(&mut nonce).map_err(failed)?;
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(label), &mut text)
            .map_err(failed)?;
        Ok(STANDARD.encode([&nonce[..], &text].concat()))
    }

    pub fn open_bytes(&self, sealed: &str, label: &str) -> Option<Vec<u8>> {
        let mut bytes = STANDARD.decode(sealed.trim()).ok()?;
        let (nonce, text) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        Some(self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(label), text).ok()?.to_vec())
    }
}
