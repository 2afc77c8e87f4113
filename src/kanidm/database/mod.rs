//! Kanidm's SQLite database: its files, its lock, and the few tables that we read.

pub mod consistency;
pub mod copy;
mod entry_table;
mod file;
mod live;
mod lock;
mod salvage;
mod summary;
mod tables;
pub mod watermark;
mod writes;

pub use self::{
    entry_table::EntryTable,
    file::DbFile,
    live::{Live, copy_live},
    lock::ServerLock,
    summary::Summary,
    tables::Tables,
};
