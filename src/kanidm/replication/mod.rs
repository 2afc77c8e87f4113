//! How replicating servers know each other: keys, certificates and peers.

mod certificate;
mod flaw;
mod key_handle;
mod peer;

pub use self::{
    certificate::{Certificate, Fingerprint},
    flaw::{BadPin, Flaw},
    key_handle::KeyHandle,
    peer::{Link, Peer},
};
