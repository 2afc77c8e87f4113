//! What restores write on their target.

use api::{RestoreId, Terms};
use serde::{Deserialize, Serialize};

/// The `kanidm-restore.dev/hold` annotation. It outlives a restore that fails, so that another can finish the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub format: u32,
    pub restore: RestoreId,
    #[serde(flatten)]
    pub terms: Terms,
}

impl Hold {
    const FORMAT: u32 = 1;

    pub fn new(restore: RestoreId, terms: Terms) -> Self {
        Self { format: Self::FORMAT, restore, terms }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Holding {
    Free,
    Held(Box<Hold>),
    /// Edited by hand, or written by a later release. The secondaries may be stale.
    Unreadable,
}

impl Holding {
    pub(super) fn read(annotation: Option<&str>) -> Self {
        match annotation.map(serde_json::from_str::<Box<Hold>>) {
            None => Self::Free,
            Some(Ok(hold)) if hold.format == Hold::FORMAT => Self::Held(hold),
            Some(_) => Self::Unreadable,
        }
    }

    pub fn hold(&self) -> Option<&Hold> {
        match self {
            Self::Held(hold) => Some(hold),
            Self::Free | Self::Unreadable => None,
        }
    }
}
