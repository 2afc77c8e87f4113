//! When a schedule makes backups, and which files its retention keeps.

mod planning;
mod retention;
mod year;
