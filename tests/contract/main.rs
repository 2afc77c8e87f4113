//! What the operator assumes about kanidmd. These tests run whichever server `$KANIDMD` names, so
//! passing on both shows that the stand-in behaves as the real server does.

#[path = "../support/mod.rs"]
mod support;

mod api;
mod backups;
mod command_line;
mod database;
mod files;
mod loading;
mod replication;
mod restoring;
mod sample;
