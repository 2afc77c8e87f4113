//! The Kanidm server as a program: its configuration, its database's files and lock, its commands, and replication.

mod command;
mod config;
pub mod database;
mod host;
pub mod migrations;
pub mod replication;
pub mod server;
pub mod status;
pub mod verification;

pub use self::{
    command::{Kanidmd, Process, Replication},
    config::{Config, PeerConfig, Role},
    database::{DbFile, Live, ServerLock},
    host::{Result, Scratch, files, files::PathContext, locked, retry, shutdown},
    replication::{BadPin, DialError, FailedDial, Flaw, Link, Peer, consumer},
    server::Server,
    verification::Verification,
};
