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
use uuid::Uuid;

use super::{Blocker, Checkpoint, FoundTarget, checkpoint};

/// How far the restore has come, and what holds it up.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KanidmRestoreStatus {
    /// Pending, Validating, Staging, Quiescing, RestoringPrimary, Verifying, Replicating or RebuildingReplicas, Resuming and Completed; or RollingBack and Failed.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub phase: Phase,
    /// Why it is there, in one word that the troubleshooting page explains.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What is happening, and what to do about it.
    pub message: String,
    /// What the primary holds: Untouched, Restored, RolledBack or Unknown.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub data: Data,
    /// When the restore gives up on the current step. Edit spec.timeouts to move it.
    #[schemars(with = "Option<String>")]
    pub deadline: Option<Timestamp>,
    pub target: Option<FoundTarget>,
    /// When each phase began. Deadlines count from these.
    #[serde(deserialize_with = "readable_times")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub phase_timestamps: BTreeMap<Phase, Timestamp>,
    pub backup: Option<BackupInfo>,
    pub changes: Option<Changes>,
    /// Whose passwords, keys, tokens and locks the result has. Kept: today's. FromBackup: keepCredentials is false, or the live database is lost.
    pub credentials: Option<Credentials>,
    /// Who checked the staged database. KanidmAndOperator, or Operator in a diff, and where Kanidm's own check cannot run, as in 1.11.
    pub verified_by: Option<Verifier>,
    /// The file that spec.safetyBackup stored.
    pub safety_backup: Option<BackupFile>,
    /// The earlier restores whose kept databases the swap deletes, so that they can no longer be undone.
    pub deletes_previous: Vec<String>,
    /// After the swap: the restores that could then be undone, newest first.
    pub undoable: Vec<String>,
    /// With listBackups: the source's newest backups, newest first. With AmbiguousBackup: those to choose among.
    pub available: Vec<AvailableBackup>,
    /// With listBackups: the live database's domain UUID. Unset if that is lost, or the Job could not mount its volume.
    #[schemars(with = "Option<String>")]
    pub live_domain_uuid: Option<Uuid>,
    /// With history: each backup in which the entry appears, changes or goes, oldest first, and then the live data.
    pub history: Vec<Revision>,
    /// With diff or log: every change, as lines of JSON in gzip and base64. Unset if that is too long, and removed 30 s after the restore has finished.
    pub diff: Option<String>,
    /// Every member, the primary first.
    pub members: Vec<Member>,
    /// How the secondaries get the result. Replicated: they keep serving, and pull it. Rebuilt: they stop, and are filled afresh.
    pub secondaries: Option<Secondaries>,
    /// PVCs that cannot be replaced yet. For a dry run, those that would block a real one.
    pub blockers: Vec<Blocker>,
    /// What did not stop the restore but is worth knowing.
    pub warnings: Vec<String>,
    pub outage: Option<Outage>,
    /// Ready, Reconciling, Stalled and ReplicaCleanupBlocked.
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status answers.
    pub observed_generation: Option<i64>,
    /// The operator's own notes, from which it resumes after a restart. Not for editing.
    #[serde(with = "checkpoint::as_text")]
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
    Replicating,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Secondaries {
    Replicated,
    Rebuilt,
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

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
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
    pub claim_uid: Option<Uid>,
    /// The node that it ran on.
    pub node: Option<NodeName>,
    /// Its replication certificate, shown when its peers do not trust it yet.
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
