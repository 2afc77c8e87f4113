//! Where a backup lies, or is to go.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ClaimName, is_default};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalSource {
    /// The name of a backup or of a copy of the database, looked for in the server's backup folders, or its path on the volume. Default: the newest backup.
    #[schemars(length(min = 1, max = 1024))]
    pub file_name: Option<String>,
    /// When no file is named, take the newest backup from before this time (RFC 3339).
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub before: Option<Timestamp>,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimSource {
    /// The PVC that holds the backup. It is mounted read-only, on the primary's node.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: ClaimName,
    /// A backup or a copy of the database on that PVC, or a folder to take the newest backup from. Default: the top folder.
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
    /// When no file is named, take the newest backup from before this time (RFC 3339).
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub before: Option<Timestamp>,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3Source {
    /// The bucket's name.
    #[schemars(length(min = 1, max = 255))]
    pub bucket: String,
    /// An object, a Kaniop manifest.json, or a prefix to take the newest backup from. Default: the whole bucket.
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
    /// When no object is named, take the newest backup from before this time (RFC 3339).
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub before: Option<Timestamp>,
    /// The server's URL, such as https://s3.example.com. Default: AWS.
    #[schemars(length(max = 1024))]
    pub endpoint: Option<String>,
    /// The bucket's region. Default: us-east-1.
    #[schemars(length(max = 64))]
    pub region: Option<String>,
    /// Put the bucket in the URL's path, not its host name. Default: true when an endpoint is set.
    pub force_path_style: Option<bool>,
    /// A Secret with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if needed, AWS_SESSION_TOKEN. Default: workload identity.
    pub credentials_secret_ref: Option<NameRef>,
    /// The service account whose workload identity may use the bucket. Default: the primary's.
    #[schemars(length(min = 1, max = 253))]
    pub service_account_name: Option<String>,
    /// A ConfigMap key (default ca.crt) with the PEM certificates of a private CA.
    pub ca_config_map_ref: Option<KeyRef>,
    /// A Secret key (default ca.crt) with the PEM certificates of a private CA.
    pub ca_secret_ref: Option<KeyRef>,
    /// A Secret key (default encryption-key) with the key of an encrypted Kaniop repository: 32 bytes, raw or base64.
    pub encryption_key_secret_ref: Option<KeyRef>,
    pub server_side_encryption: Option<ServerSideEncryption>,
    /// Default: true. Send a SHA-256 with each upload, as Object Lock requires. Set false for a server that refuses it.
    pub upload_checksums: Option<bool>,
}

/// Have the server encrypt each upload, as a bucket's policy may demand. Whoever may read the bucket still can.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerSideEncryption {
    /// AES256 or aws:kms.
    #[serde(rename = "type")]
    pub kind: ServerSideKind,
    /// With aws:kms: the key's ID or ARN. Default: the bucket's or the account's key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub key_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display, clap::ValueEnum)]
pub enum ServerSideKind {
    #[serde(rename = "AES256")]
    #[strum(to_string = "AES256")]
    #[value(name = "AES256")]
    Aes256,
    #[serde(rename = "aws:kms")]
    #[strum(to_string = "aws:kms")]
    #[value(name = "aws:kms")]
    Kms,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviousSource {
    /// The restore to undo. Default: the last one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub restore_name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NameRef {
    /// The name of an object in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The name of an object in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key in its data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

impl KeyRef {
    /// The key that holds a CA's certificates.
    pub fn ca_key(&self) -> &str {
        self.key.as_deref().unwrap_or("ca.crt")
    }

    /// The key that holds age identities.
    pub fn identity_key(&self) -> &str {
        self.key.as_deref().unwrap_or("identity")
    }

    /// The key that holds a backup's encryption key.
    pub fn encryption_key(&self) -> &str {
        self.key.as_deref().unwrap_or("encryption-key")
    }
}

/// Where the file goes. Set exactly one field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Destination {
    /// The primary's own volume, where source.local finds it.
    Local(LocalDestination),
    /// Another PVC in this namespace.
    PersistentVolumeClaim(ClaimDestination),
    /// An S3 bucket.
    S3(Box<S3Source>),
    /// The machine that runs `kubectl kanidm-restore backup --file`, which sets this.
    Download(Transfer),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LocalDestination {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimDestination {
    /// The PVC. It is mounted on the primary's node.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: ClaimName,
    /// The folder on that PVC, which is made if it is missing. Default: the top folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
}

/// A file that travels over the user's port-forward.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Transfer {
    /// The SHA-256 of the one-time token that the plugin holds.
    #[schemars(length(max = 64), regex(pattern = "^[0-9a-f]{64}$"))]
    pub token_sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// Public keys, such as age1…. The private key of any one of them decrypts the file.
    #[schemars(length(min = 1, max = 32), inner(length(max = 2200)))]
    pub age_recipients: Vec<String>,
}

impl Destination {
    pub fn claim(&self) -> Option<&ClaimDestination> {
        if let Self::PersistentVolumeClaim(claim) = self { Some(claim) } else { None }
    }
}
