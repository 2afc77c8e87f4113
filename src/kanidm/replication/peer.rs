//! The servers that one server replicates with.

use serde::{Deserialize, Serialize};
use url::Url;

use super::Fingerprint;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub url: Url,
    /// Of the certificate that this member trusts for the peer.
    pub pin: Fingerprint,
    pub link: Link,
}

/// A peer's `type` in `server.toml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    /// The peer may pull from this member.
    AllowPull,
    /// This member pulls from the peer.
    Pull,
    MutualPull,
}
