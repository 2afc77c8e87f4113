//! How the operator and the agent in its Jobs talk: a [`Task`] goes in, and a [`Report`] comes out.

mod backups;
mod delivery;
mod identity;
pub mod paths;
mod report;
mod sealing;
mod task;
pub mod transfer;

pub use backups::*;
pub use identity::*;
pub use report::*;
pub use sealing::SealingKey;
pub use task::*;

pub use directory::{Certificate, Fingerprint, watermark::Watermark};
pub use kanidmd::{BadPin, DialError, FailedDial, Flaw, Link, Peer, Server};
pub use storage::Origin;
