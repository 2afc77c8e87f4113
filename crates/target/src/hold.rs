//! What restores write on their target.

use api::{Format, RestoreId, Terms};
use serde::{Deserialize, Serialize};

/// The `kanidm-restore.dev/hold` annotation. It outlives a restore that fails, so that another can finish the job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub format: Format,
    pub restore: RestoreId,
    #[serde(flatten)]
    pub terms: Terms,
}

impl Hold {
    pub fn new(restore: RestoreId, terms: Terms) -> Self {
        Self { format: Format, restore, terms }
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
        annotation.map_or(Self::Free, |text| serde_json::from_str(text).map_or(Self::Unreadable, Self::Held))
    }

    pub fn hold(&self) -> Option<&Hold> {
        if let Self::Held(hold) = self { Some(hold) } else { None }
    }
}
