//! How replicating servers know each other: keys, certificates and peers.

mod certificate;
pub(crate) mod consumer;
mod flaw;
mod key_handle;
mod peer;

pub use self::{
    certificate::{Certificate, Fingerprint},
    consumer::{DialError, FailedDial},
    flaw::{BadPin, Flaw},
    key_handle::KeyHandle,
    peer::{Link, Peer, is_address_of},
};
