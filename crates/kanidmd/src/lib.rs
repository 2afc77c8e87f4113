//! The Kanidm server as a program: its configuration, its database's files and lock, its commands, and replication.

pub mod command;
pub mod config;
pub mod database;
pub mod host;
pub mod migrations;
pub mod replication;
pub mod server;
pub mod status;
pub mod verification;

pub use self::{
    replication::{BadPin, DialError, FailedDial, Flaw, Link, Peer},
    server::Server,
};
