//! The plain values that every layer shares: names, reasons, and what is said about a backup.

mod backup;
mod changes;
pub mod clock;
mod diff;
pub mod lines;
mod location;
mod log;
mod message;
mod names;
mod period;
mod reason;
mod retention;
mod selection;
pub mod text;

use serde::{Deserialize, Serialize};

pub use self::{
    backup::*,
    changes::*,
    diff::*,
    location::*,
    log::*,
    message::{Message, shell_word},
    names::*,
    period::Period,
    reason::*,
    retention::{Pin, Retention, Rotation, Rule, Zone},
    selection::*,
};

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Every JSON document of ours names its format, so that no release misreads a later one's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Format;

impl From<Format> for u32 {
    fn from(_: Format) -> Self {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = &'static str;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number == u32::from(Self) { Ok(Self) } else { Err("unknown format") }
    }
}
