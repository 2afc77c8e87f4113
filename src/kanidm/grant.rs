//! One piece of access that a restore gives, in a form that can be approved and taken back.

use serde::Serialize;
use uuid::Uuid;

pub struct Grant {
    pub entry: Uuid,
    pub part: Part,
    /// Tells it from another grant in the same part, such as another token or other scopes.
    pub detail: String,
    pub privileged: bool,
    /// For a person to read.
    pub message: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub enum Part {
    Entry,
    Attribute(String),
    /// What an attribute says of one other entry.
    Reference(String, Uuid),
}

impl Grant {
    /// A staged restore stores these, so they must not change from release to release.
    pub fn digest(&self, privileged: bool) -> u64 {
        let text = serde_json::to_vec(&(self.entry, &self.part, &self.detail, privileged)).unwrap_or_default();
        let digest = ring::digest::digest(&ring::digest::SHA256, &text);
        digest.as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
    }
}
