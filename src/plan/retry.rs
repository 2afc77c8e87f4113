//! What the driver remembers of its last requests. A restart may lose it.

use std::time::Duration;

use jiff::Timestamp;

use super::{Action, Freshness, world::Rejection};
use crate::api::KanidmRestore;

/// A request that was out of date is tried again at once this often, and then counts as a refusal.
const QUICK_RETRIES: u32 = 4;

#[derive(Clone, Debug, Default)]
pub struct RetryState {
    /// A request has failed, and may or may not have been carried out.
    unsure: bool,
    rejection: Option<Rejection>,
    failures: u32,
}

/// 1 s, doubling to 30 s.
pub fn backoff(failures: u32) -> Duration {
    Duration::from_secs((1 << failures.saturating_sub(1).min(5)).min(30))
}

impl RetryState {
    /// An earlier leader may have written since the watch last spoke.
    pub fn on_taking_up(restore: &KanidmRestore) -> Self {
        let unsure = restore.status.as_ref().is_some_and(|status| !status.phase_timestamps.is_empty());
        Self { unsure, rejection: None, failures: 0 }
    }

    /// How current the next plan's restore and world must be, at the least.
    pub fn freshness(&self) -> Freshness {
        if self.unsure { Freshness::Fresh } else { Freshness::Cached }
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        self.rejection.as_ref()
    }

    /// When `action` may be sent again, if it was refused and that time has yet to come.
    pub fn postpones(&self, action: &Action, now: Timestamp) -> Option<Timestamp> {
        self.rejection().filter(|rejection| rejection.postpones(action, now)).map(|rejection| rejection.retry_at)
    }

    pub fn planned(&mut self) {
        self.unsure = false;
    }

    pub fn acted(&mut self) {
        (self.failures, self.rejection) = (0, None);
    }

    pub fn failed_to_save(&mut self) {
        self.unsure = true;
    }

    /// Whether the failure counts as a refusal. An `outdated` request rested on a view that was out of date.
    pub fn failed_to_act(&mut self, action: &Action, error: String, outdated: bool, now: Timestamp) -> bool {
        self.unsure = true;
        self.failures += 1;
        if outdated && self.failures <= QUICK_RETRIES {
            return false;
        }
        let retry_at = now.checked_add(backoff(self.failures)).unwrap_or(Timestamp::MAX);
        self.rejection = Some(Rejection { action: action.to_string(), error, retry_at });
        true
    }
}
