//! What the operator reports.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use model::{
    AvailableBackup, BackupFile, BackupInfo, Changes, ClaimName, Credentials, NodeName, PodName, Reason, Revision, Uid,
    Verifier, is_default,
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Blocker, Checkpoint, FoundTarget, checkpoint};

/// How far the restore has come, and what holds it up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KanidmRestoreStatus {
    /// Pending, Validating, Staging, Quiescing, RestoringPrimary, Verifying, RebuildingReplicas, Resuming and Completed; or RollingBack and Failed.
    #[serde(default)]
    pub phase: Phase,
    /// Why it is there, in one word that the troubleshooting page explains.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What is happening, and what to do about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// What the primary holds: Untouched, Restored, RolledBack or Unknown.
    #[serde(default)]
    pub data: Data,
    /// When the restore gives up on the current step. Edit spec.timeouts to move it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub deadline: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<FoundTarget>,
    /// When each phase began. Deadlines count from these.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "readable_times")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub phase_timestamps: BTreeMap<Phase, Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupInfo>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    /// Whose passwords, keys, tokens and locks the result has. Kept: today's. FromBackup: keepCredentials is false, or the live database is lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
    /// Who checked the staged database. KanidmAndOperator, or Operator where Kanidm's own check cannot run, as in 1.11.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified_by: Option<Verifier>,
    /// The file that spec.safetyBackup stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub safety_backup: Option<BackupFile>,
    /// The earlier restores whose kept databases the swap deletes, so that they can no longer be undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deletes_previous: Vec<String>,
    /// After the swap: the restores that could then be undone, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undoable: Vec<String>,
    /// With listBackups: the source's newest backups, newest first. With AmbiguousBackup: those to choose among.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub available: Vec<AvailableBackup>,
    /// With history: each backup in which the entry appears, changes or goes, oldest first, and then the live data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Revision>,
    /// With diff: every change, as lines of JSON in gzip and base64. Unset if that is too long, and removed 30 s after the restore has finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// Every member, the primary first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// PVCs that cannot be replaced yet. For a dry run, those that would block a real one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// What did not stop the restore but is worth knowing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outage: Option<Outage>,
    /// Ready, Reconciling, Stalled and ReplicaCleanupBlocked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The operator's own notes, from which it resumes after a restart. Not for editing.
    #[serde(default, skip_serializing_if = "is_default", with = "checkpoint::as_text")]
    #[schemars(with = "String")]
    pub checkpoint: Checkpoint,
}

impl KanidmRestoreStatus {
    /// `target`, which 965e109 kept in the checkpoint alone.
    pub fn found_target(&self) -> Option<FoundTarget> {
        let recorded = self.checkpoint.target.as_ref().map(|it| FoundTarget { kind: it.kind, uid: it.uid.clone() });
        recorded.or_else(|| self.target.clone())
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
pub enum Phase {
    #[default]
    Pending,
    Validating,
    Staging,
    Quiescing,
    RestoringPrimary,
    Verifying,
    RebuildingReplicas,
    Resuming,
    RollingBack,
    Completed,
    Failed,
}

impl Phase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Data {
    #[default]
    Untouched,
    Restored,
    RolledBack,
    Unknown,
}

/// The types of `status.conditions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    ReplicaCleanupBlocked,
}

/// The time in which no member was ready, from Quiescing on, whoever caused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outage {
    /// When the primary was first told to stop, or seen down.
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// When it was last seen ready again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    /// If logins stopped more than once, how long they worked in between.
    #[serde(default, skip_serializing_if = "is_default")]
    pub served_millis: i64,
}

impl Outage {
    pub fn duration(&self) -> Option<SignedDuration> {
        self.ended_at.map(|end| self.until(end))
    }

    /// Clocks differ between machines, so it stops at zero.
    pub fn until(&self, end: Timestamp) -> SignedDuration {
        let served = SignedDuration::from_millis(self.served_millis);
        end.duration_since(self.started_at).saturating_sub(served).max(SignedDuration::ZERO)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// The member's pod.
    pub name: PodName,
    /// Primary, Secondary, or Leftover: a PVC whose ordinal or group is scaled away.
    pub role: Role,
    /// Untouched, Fenced, Clearing, Blocked, Seeding, Seeded, Cleared, Restarting or Ready.
    pub state: MemberState,
    /// The PVC that holds its database.
    pub claim: ClaimName,
    /// That PVC's UID when the restore began. No other PVC of that name is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim_uid: Option<Uid>,
    /// The node that it ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeName>,
    /// Its replication certificate, shown when its peers do not trust it yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Role {
    Primary,
    #[default]
    Secondary,
    Leftover,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum MemberState {
    #[default]
    Untouched,
    Fenced,
    Clearing,
    Blocked,
    Seeding,
    Seeded,
    Cleared,
    Restarting,
    Ready,
}

/// Leaves out what cannot be read, so that the planner writes it afresh.
fn readable_times<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<Phase, Timestamp>, D::Error> {
    let written = BTreeMap::<String, serde_json::Value>::deserialize(from)?;
    let read = |(phase, time): (&String, &serde_json::Value)| Some((phase.parse().ok()?, time.as_str()?.parse().ok()?));
    Ok(written.iter().filter_map(read).collect())
}
