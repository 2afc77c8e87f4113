//! All that we know of Kanidm: its backups, its database, its configuration, and how to run kanidmd.

mod attributes;
pub mod backup;
pub mod census;
pub(crate) mod config;
mod credentials;
pub(crate) mod database;
pub mod grant;
pub(crate) mod history;
pub(crate) mod host;
mod index_keys;
pub(crate) mod kanidmd;
pub mod merge;
pub(crate) mod migrations;
mod naming;
pub mod preview;
mod references;
pub(crate) mod replication;
mod schema;
mod series;
pub(crate) mod server;
pub(crate) mod status;
pub(crate) mod verification;

pub use database::consistency;

pub(crate) use self::series::Series;
pub use self::{
    database::watermark::Watermark,
    replication::{BadPin, Certificate, DialError, FailedDial, Fingerprint, Flaw, Link, Peer},
    server::Server,
};
