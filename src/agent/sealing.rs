//! Encrypts a member's replication identity, so that it may leave a Job.

use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    rand::{SecureRandom, SystemRandom},
};

use crate::{
    kanidm::{host::Result, replication::KeyHandle},
    model::{Failure, PodName, Reason},
    protocol::SealedIdentity,
};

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
        let failed = |_| {
            Failure::new(Reason::JobFailed, "Cannot encrypt the replication identity: the node gave no random bytes.")
        };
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
