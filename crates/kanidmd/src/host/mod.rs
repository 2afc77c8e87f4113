//! The machine that kanidmd runs on: its files, a scratch folder, and cleaning up on a signal.

pub mod files;
mod result;
mod scratch;
pub mod shutdown;

pub use self::{result::Result, scratch::Scratch};
