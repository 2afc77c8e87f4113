//! Kaniop's client-side encryption: AES-256-GCM in chunks, under a data key that the user's key wraps.

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD};
use directory::backup::Problem;
use model::{Failure, Reason, digest, text::size};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Deserialize;

use crate::chunks;

const ALGORITHM: &str = "AES-256-GCM";
const KEY_BYTES: usize = 32;
const TAG_BYTES: u64 = 16;
/// A chunk is held whole, because none of it can be trusted before its tag. Kaniop writes 8 MiB.
const LARGEST_CHUNK: u64 = 32 << 20;

/// A manifest's `encryption.clientSide`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    algorithm: Option<String>,
    wrapped_dek: String,
    nonce_salt: String,
    chunk_size_bytes: u64,
    kek_fingerprint: String,
}

impl Envelope {
    pub fn sealed_bytes(&self, plain: u64) -> u64 {
        plain.saturating_add(plain.div_ceil(self.chunk_size_bytes.max(1)).saturating_mul(TAG_BYTES))
    }

    /// Decrypts `sealed` with the user's key, as their Secret holds it. `name` is for messages.
    ///
    /// No byte is given out before its chunk's tag has been checked. The format does not mark its last chunk, so only
    /// the manifest's hash shows that none is missing.
    pub fn open<R: Read>(&self, secret: &[u8], mut sealed: R, name: &str) -> Result<impl Read + use<R>, Failure> {
        let malformed = |field: &str| {
            let message = format!("The {field} in {name:?} is damaged or not supported. Choose another backup.");
            Failure::new(Reason::BackupInvalid, message)
        };
        if self.algorithm.as_deref().is_some_and(|algorithm| algorithm != ALGORITHM) {
            return Err(malformed("encryption algorithm"));
        }
        if !(1..=LARGEST_CHUNK).contains(&self.chunk_size_bytes) {
            return Err(malformed(&format!("chunkSizeBytes (at most {})", size(LARGEST_CHUNK))));
        }
        let salt = STANDARD.decode(&self.nonce_salt).ok().and_then(|salt| salt.try_into().ok());
        let salt: [u8; 4] = salt.ok_or_else(|| malformed("nonceSalt"))?;
        let key = self.unwrap_key(&self.user_key(secret, name)?).ok_or_else(|| malformed("wrappedDek"))?;
        let (chunk_bytes, mut index, name) = (self.chunk_size_bytes + TAG_BYTES, 0_u64, name.to_owned());
        Ok(chunks::reader(move || {
            let (mut chunk, mut nonce) = (Vec::with_capacity(chunk_bytes as usize), [0; NONCE_LEN]);
            if sealed.by_ref().take(chunk_bytes).read_to_end(&mut chunk)? == 0 {
                return Ok(None);
            }
            nonce[..4].copy_from_slice(&salt);
            nonce[4..].copy_from_slice(&index.to_le_bytes());
            index += 1;
            let Ok(plain) = key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut chunk) else {
                let message =
                    format!("The key is right, but chunk {index} of {name:?} is damaged. Choose another backup.");
                return Err(Problem::Source(Failure::new(Reason::ChecksumMismatch, message)));
            };
            let bytes = plain.len();
            chunk.truncate(bytes);
            Ok(Some(chunk.into()))
        }))
    }

    fn user_key(&self, secret: &[u8], name: &str) -> Result<Vec<u8>, Failure> {
        let wrong = |message: String| Failure::new(Reason::WrongEncryptionKey, message);
        let trimmed = secret.trim_ascii();
        // A raw key may itself begin or end with a byte that looks blank.
        let spellings = [secret.to_vec(), trimmed.to_vec(), STANDARD.decode(trimmed).unwrap_or_default()];
        let key = spellings.into_iter().find(|key| key.len() == KEY_BYTES).ok_or_else(|| {
            wrong(
                "The encryption key is not 32 bytes, raw or in base64. Put the repository's key in the Secret.".into(),
            )
        })?;
        let fingerprint = &digest(&key)[..16];
        if !self.kek_fingerprint.eq_ignore_ascii_case(fingerprint) {
            return Err(wrong(format!(
                "{name:?} was encrypted with the key whose fingerprint is {:?}, but the Secret's key has \
                 {fingerprint:?}. Give the key that the repository had when the backup was taken.",
                self.kek_fingerprint.chars().take(16).collect::<String>()
            )));
        }
        Ok(key)
    }

    fn unwrap_key(&self, user_key: &[u8]) -> Option<LessSafeKey> {
        let mut wrapped = STANDARD.decode(&self.wrapped_dek).ok()?;
        let (nonce, sealed) = wrapped.split_first_chunk_mut::<NONCE_LEN>()?;
        cipher(cipher(user_key)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?)
    }
}

fn cipher(key: &[u8]) -> Option<LessSafeKey> {
    UnboundKey::new(&AES_256_GCM, key).ok().map(LessSafeKey::new)
}
