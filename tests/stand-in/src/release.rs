//! Which release to pass for. `STAND_IN_RELEASE` names one other than the engine's own.

use kanidmd_lib::prelude::{DOMAIN_PREVIOUS_TGT_LEVEL, DOMAIN_TGT_LEVEL};

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    Own,
    /// The series before. Its databases are at the level before, which the engine migrates.
    Earlier,
    /// The engine's own series, with the `verify` of 1.11 and later.
    BrokenVerify,
}

impl Release {
    pub fn chosen() -> Self {
        match std::env::var("STAND_IN_RELEASE").as_deref() {
            Err(_) => Self::Own,
            Ok("earlier") => Self::Earlier,
            Ok("broken-verify") => Self::BrokenVerify,
            Ok(other) => panic!("STAND_IN_RELEASE is {other:?}: it must be earlier or broken-verify"),
        }
    }

    pub fn series(self) -> &'static str {
        if self == Self::Earlier { "1.6" } else { "1.7" }
    }

    pub fn version(self) -> String {
        format!("{}.4", self.series())
    }

    pub fn domain_level(self) -> u32 {
        if self == Self::Earlier { DOMAIN_PREVIOUS_TGT_LEVEL } else { DOMAIN_TGT_LEVEL }
    }
}
