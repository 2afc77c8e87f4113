//! Kanidm's SQLite database: its files, its lock, and the few tables that we read.

mod file;
mod live;
mod lock;
mod salvage;
mod tables;
pub mod watermark;
mod writes;

pub use self::{file::DbFile, live::Live, lock::ServerLock, tables::Tables};
