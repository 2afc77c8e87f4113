//! The version of something that is stored.

use serde::{Deserialize, Serialize};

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
