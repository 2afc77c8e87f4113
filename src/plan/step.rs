//! What a plan asks for.

use jiff::Timestamp;

use super::{Action, Freshness};
use crate::api::{KanidmRestoreStatus, Phase};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Make one write. If it succeeds, save the status that says so.
    Act {
        action: Action,
        then: Option<Box<KanidmRestoreStatus>>,
    },
    Save(Box<KanidmRestoreStatus>),
    /// Nothing to do until the world changes, or this time comes.
    Sleep(Timestamp),
    Done,
}

impl Step {
    /// How current the world must be for this step to be taken.
    pub fn freshness(&self) -> Freshness {
        match self {
            Self::Act { action, then: Some(status) } if status.phase == Phase::Failed => {
                action.freshness().max(Freshness::Fresh)
            }
            Self::Act { action, .. } => action.freshness(),
            // To a watch that lags, a new PVC looks deleted, and a finished Job's pod looks lost.
            Self::Save(status) if is_bad_news(status) => Freshness::Fresh,
            Self::Save(_) | Self::Sleep(_) | Self::Done => Freshness::Cached,
        }
    }
}

fn is_bad_news(status: &KanidmRestoreStatus) -> bool {
    let stored = &status.checkpoint;
    status.phase == Phase::Failed
        || stored.failure.is_some()
        || !stored.setbacks.is_empty()
        || !stored.problems.is_empty()
}
