//! How replicating servers know each other: keys, certificates and peers.

pub mod consumer;
mod flaw;

use directory::{Certificate, Fingerprint};
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::{
    consumer::{DialError, FailedDial},
    flaw::{BadPin, Flaw},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub url: Url,
    /// Of the certificate that this member trusts for the peer.
    pub pin: Fingerprint,
    pub link: Link,
    /// That certificate, where the restore may have to put it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<Certificate>,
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

/// Whether the host is this pod's own DNS name, or that of a Service which is named after it.
pub fn is_address_of(url: &Url, pod: &str) -> bool {
    url.host_str().and_then(|host| host.strip_prefix(pod)).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}
