//! How the operator and the agent in its Jobs talk: a [`Task`] goes in, and a [`Report`] comes out.

mod delivery;
mod identity;
pub mod journal;
pub mod paths;
mod report;
mod task;
pub mod transfer;

pub use directory::{
    Certificate, Cid, Fingerprint, Time,
    replication::{Attributes, Author, Followed},
    watermark::Watermark,
};
pub use kanidmd::{BadPin, DialError, FailedDial, Flaw, Link, Peer, Server};
pub use storage::Origin;

pub use self::{identity::*, report::*, task::*};
