//! Backups: reading them, choosing among them, fetching them, and previewing what they change.

mod kit;
mod storage;
#[path = "../support/mod.rs"]
mod support;

mod backup_ref;
mod choosing;
mod file_forms;
mod limits;
mod passed_over;
mod paths;
mod properties;
mod real_server;
mod s3;
mod s3_access;
mod s3_faults;
