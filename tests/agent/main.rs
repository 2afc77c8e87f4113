//! The agent as a Job runs it: the real binary, on real files, with the server that `$KANIDMD` names.

#[expect(dead_code, reason = "other tests use the rest")]
#[path = "../../crates/directory/tests/directory/fixture.rs"]
mod fixture;
mod job;
mod mock;
mod servers;
#[path = "../backup/storage/mod.rs"]
mod storage;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod backing_up;
mod backups_on_volume;
mod certificates;
mod configuration;
mod databases;
mod journal;
mod kept;
mod kills;
mod last_writes;
mod memory;
mod merging;
mod migrations;
mod preflight;
mod program;
mod replicating;
mod reverting;
mod review;
mod seed;
mod series;
mod space;
mod stage;
mod supply;
mod survey;
mod swap;
mod undo;
mod upgrade;
mod verification;
