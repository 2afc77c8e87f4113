//! All that we know of Kanidm: its backups, its database, its configuration, and how to run kanidmd.

pub mod backup;
pub(crate) mod config;
pub(crate) mod database;
pub(crate) mod host;
pub(crate) mod kanidmd;
pub mod preview;
pub(crate) mod replication;
mod server;

pub use self::{
    database::watermark::Watermark,
    replication::{BadPin, Certificate, DialError, FailedDial, Fingerprint, Flaw, Link, Peer},
    server::Server,
};
