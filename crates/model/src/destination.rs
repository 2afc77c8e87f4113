//! Where a backup goes, and for whom it is encrypted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClaimName, S3Source};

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
