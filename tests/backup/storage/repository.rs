//! Writes backups in the layout and encryption of a Kaniop repository.

use api::digest;
use base64::{Engine, engine::general_purpose::STANDARD};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde_json::{Value, json};

use super::minio::Minio;

pub const KEY: &[u8; 32] = b"0123456789abcdefghijklmnopqrstuv";

/// One backup, to be changed at will before it is uploaded.
pub struct Upload {
    pub folder: String,
    pub manifest: Value,
    pub payload: Vec<u8>,
}

impl Upload {
    pub fn new(prefix: &str, id: &str, created_at: &str, backup: &[u8]) -> Self {
        let folder = format!("{prefix}/v1/tenants/old-namespace/clusters/old-uid/backups/{id}");
        let manifest = json!({
            "apiVersion": "backup.kaniop.rs/v1alpha1", "kind": "KanidmBackupManifest", "backupId": id,
            "createdAt": created_at,
            "source": {"kanidmName": "idm", "kanidmUid": "old-uid", "domain": "idm.example.com", "kanidmVersion": "1.10.5"},
            "payload": {"key": format!("{folder}/payload/data.json.gz"), "sizeBytes": backup.len(), "sha256": digest(backup)},
        });
        Self { folder, manifest, payload: backup.to_vec() }
    }

    pub fn encrypted(mut self, chunk_bytes: usize) -> Self {
        let (envelope, sealed) = encrypt(KEY, chunk_bytes, &self.payload);
        self.manifest["encryption"] = json!({"transport": "tls", "atRest": "clientSide", "clientSide": envelope});
        Self { payload: sealed, ..self }
    }

    pub fn put_payload(&self, minio: &Minio) {
        minio.put(&format!("{}/payload/data.json.gz", self.folder), self.payload.clone());
    }

    /// Returns the manifest's key.
    pub fn put(&self, minio: &Minio) -> String {
        let key = format!("{}/manifest.json", self.folder);
        self.put_payload(minio);
        minio.put(&key, self.manifest.to_string());
        key
    }
}

/// The manifest's `clientSide`, and the payload.
pub fn encrypt(user_key: &[u8; 32], chunk_bytes: usize, plain: &[u8]) -> (Value, Vec<u8>) {
    let (data_key, salt, wrapping_nonce) = ([7; 32], [1, 2, 3, 4], [9; 12]);
    let seal = |key: &[u8; 32], nonce: &[u8], plain: &[u8]| {
        let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("a key"));
        let mut sealed = plain.to_vec();
        let nonce = Nonce::try_assume_unique_for_key(nonce).expect("a nonce");
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut sealed).expect("it is sealed");
        sealed
    };
    let envelope = json!({
        "algorithm": "AES-256-GCM",
        "wrappedDek": STANDARD.encode([wrapping_nonce.to_vec(), seal(user_key, &wrapping_nonce, &data_key)].concat()),
        "nonceSalt": STANDARD.encode(salt),
        "chunkSizeBytes": chunk_bytes,
        "kekFingerprint": digest(user_key)[..16],
    });
    let chunks = plain.chunks(chunk_bytes).zip(0u64..);
    let sealed = chunks.flat_map(|(chunk, index)| seal(&data_key, &[&salt[..], &index.to_le_bytes()].concat(), chunk));
    (envelope, sealed.collect())
}
