//! A series of Kanidm's releases, such as 1.10.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Display)]
#[display("{major}.{minor}")]
pub struct Series {
    pub major: u32,
    pub minor: u32,
}

impl Series {
    pub const NEWEST_TESTED: Self = Self { major: 1, minor: 11 };
    /// Older servers have no migration folder, and refuse a key that they do not know.
    pub const FIRST_WITH_MIGRATIONS: Self = Self { major: 1, minor: 9 };

    /// Whether the operator has been tested on its entries and indexes.
    pub fn is_tested(self) -> bool {
        self.major == 1 && [7, 10, 11].contains(&self.minor)
    }

    /// The series whose databases are at this domain level. Each has raised it by one since 1.6 brought level 10.
    pub fn of_level(level: u32) -> Self {
        Self { major: 1, minor: level.saturating_sub(4) }
    }

    /// The only series whose server migrates a database of this one.
    pub fn next(self) -> Self {
        Self { minor: self.minor.saturating_add(1), ..self }
    }

    /// From what `kanidmd version` prints, such as `kanidmd 1.10.5`.
    pub fn find_in(output: &str) -> Option<Self> {
        output.split_whitespace().find_map(|word| {
            let mut numbers = word.split('.').map(str::parse);
            Some(Self { major: numbers.next()?.ok()?, minor: numbers.next()?.ok()? })
        })
    }
}
