//! How replicating servers know each other: keys, certificates and peers.

pub mod consumer;
mod flaw;
mod peer;

pub use self::{
    consumer::{DialError, FailedDial},
    flaw::{BadPin, Flaw},
    peer::{Link, Peer, is_address_of},
};
