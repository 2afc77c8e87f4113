//! The files of Kanidm's SQLite database, and its lock.

pub mod copy;
mod file;
mod live;
mod lock;

pub use self::{file::DbFile, live::Live, lock::ServerLock};

const WAL_HEADER: u64 = 32;
