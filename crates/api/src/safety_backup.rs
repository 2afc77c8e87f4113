//! The part of `spec.safetyBackup` that is ours. Kaniop's manifests put other fields there.

use model::{Destination, Encryption, Failure, Reason};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SafetyBackup {
    pub destination: Option<Destination>,
    /// Encrypt the file with age.
    pub encryption: Option<Encryption>,
    /// Store it in a bucket without encryption. Whoever can read it there has every password hash and signing key.
    #[expect(dead_code, reason = "the CRD checks it")]
    unencrypted: Option<bool>,
}

impl SafetyBackup {
    pub fn read(field: &Value) -> Result<Self, Failure> {
        Self::deserialize(field).map_err(|error| {
            Failure::new(Reason::InvalidSpec, format!("spec.safetyBackup cannot be read: {error}. Correct it."))
        })
    }

    pub(super) fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Self::json_schema(generator);
        schema.insert("x-kubernetes-preserve-unknown-fields".to_owned(), true.into());
        schema
    }
}
