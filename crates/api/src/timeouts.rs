//! How long each wait may last.

use jiff::SignedDuration;
use model::{Period, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How long each step may take, such as 90s, 10m or 1h30m. Editable while the restore runs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Timeouts {
    /// Validating, and again Staging. Default: 30m.
    pub staging: Option<Period>,
    /// The wait for spec.approved. Default: 1h.
    pub approval: Option<Period>,
    /// Stopping and fencing the secondaries. Default: 5m.
    pub quiescing: Option<Period>,
    /// Swapping the primary's database. Default: 5m.
    pub restoring_primary: Option<Period>,
    /// The restored primary turning ready, after which it is rolled back. Default: 5m.
    pub verifying: Option<Period>,
    /// The secondaries' old PVCs going, counted from the start of RebuildingReplicas. Default: 10m.
    pub replica_cleanup: Option<Period>,
    /// The secondaries pulling the data and turning ready, counted from when the old PVCs are gone, or from the start of Replicating. Default: 30m.
    pub replica_sync: Option<Period>,
    /// Putting back what was suspended. Default: 5m.
    pub resuming: Option<Period>,
    /// Putting the old cluster back, or cleaning up after a dry run that failed. Default: 10m.
    pub rolling_back: Option<Period>,
}

/// One of the fields of [`Timeouts`]. It displays as that field's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "camelCase")]
pub enum Timeout {
    Staging,
    Quiescing,
    RestoringPrimary,
    Verifying,
    ReplicaCleanup,
    ReplicaSync,
    Resuming,
    RollingBack,
    Approval,
}

impl Timeouts {
    pub fn get(&self, timeout: Timeout) -> SignedDuration {
        let (set, default_minutes) = match timeout {
            Timeout::Staging => (&self.staging, 30),
            Timeout::Approval => (&self.approval, 60),
            Timeout::Quiescing => (&self.quiescing, 5),
            Timeout::RestoringPrimary => (&self.restoring_primary, 5),
            Timeout::Verifying => (&self.verifying, 5),
            Timeout::ReplicaCleanup => (&self.replica_cleanup, 10),
            Timeout::ReplicaSync => (&self.replica_sync, 30),
            Timeout::Resuming => (&self.resuming, 5),
            Timeout::RollingBack => (&self.rolling_back, 10),
        };
        set.map_or(SignedDuration::from_mins(default_minutes), |period| period.0)
    }
}
