//! What the planner must remember, beyond the public status.

mod attempts;
mod problems;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use model::{Failure, GroupName, PodName, Uid, is_default};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    attempts::{Attempts, FailedAttempt},
    problems::Problems,
};
use super::TargetKind;
use crate::protocol::{
    Attributes, Author, Certificate, Fingerprint, Followed, IdentityChoice, Locking, Replay, Surveyed,
};

/// Stored in `status.checkpoint` as one line of JSON. Every field has a default, so that fields can be added.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Checkpoint {
    pub target: Option<RecordedTarget>,
    /// What the hold says, so that a hold removed by hand can be written again.
    pub terms: Terms,
    /// The secondaries were stale already when this restore took over the hold.
    pub found_stale: bool,
    pub were_ready: Vec<PodName>,
    /// Quiescing has begun, so there are members to bring back.
    pub quiesced: bool,
    /// Secondaries whose volume could not be mounted for a survey.
    pub unreachable: Vec<PodName>,
    /// When to look again for changes that were still on their way to the primary.
    pub recheck_at: Option<Timestamp>,
    /// The PVC that each member has been seeded or cleared on.
    pub rebuilt: BTreeMap<PodName, Uid>,
    /// Every member is rebuilt, and may start.
    pub unfenced: bool,
    /// A member's volume admits one pod at a time, so the members stop before Staging.
    pub exclusive: bool,
    /// A rebuild can read the primary through replication, and so need not stop it even then.
    pub can_pull: bool,
    /// Secondaries whose survey could not reach the primary, and is run again with their labels.
    pub redialled: Vec<PodName>,
    /// The Job of `spec.safetyBackup` has answered.
    pub safety_backup_done: bool,
    /// The preflight has asked its last question.
    pub preflight_done: bool,
    pub locking: Locking,
    pub sealing_key_made: bool,
    /// What Jobs found on each member's volume. Emptied at the end of Staging, and filled again by Verifying.
    pub surveys: BTreeMap<PodName, Option<Surveyed>>,
    pub staged: Option<StagedFacts>,
    pub supplier: Option<Supplier>,
    #[serde(rename = "setbacks")]
    pub attempts: Attempts,
    /// The size that the primary's PVC was last asked to grow to.
    pub growing_to: Option<u64>,
    /// A staging folder may be left on the primary's volume.
    pub litter: bool,
    #[serde(rename = "scaling")]
    pub fence: Fence,
    pub swap: SwapState,
    /// The primary pod that the operator last chose to restart.
    pub restarted: Option<Uid>,
    /// When the swap Job was first seen waiting for the primary's lock.
    pub armed_at: Option<Timestamp>,
    /// When the last stale PVC was seen gone.
    pub cleaned_at: Option<Timestamp>,
    /// Members whose certificate Kaniop has been given.
    pub published: Vec<PodName>,
    /// Why the restore is rolling back or giving up, or the dry run is cleaning up.
    pub failure: Option<Failure>,
    /// When the dry run began to clean up, which has no phase of its own.
    pub failed_at: Option<Timestamp>,
    /// What the preflight has found so far, for which the restore will be refused.
    pub problems: Problems,
    /// All that is left is to drop the hold.
    pub releasing: bool,
    /// The pod volume that holds the database, if a Job had to find that out.
    pub volume: Option<String>,
    pub asking: Asking,
    pub approval: ApprovalState,
    /// A swap Job may exist whose pod has yet to be told to go ahead.
    pub stands_by: bool,
    /// What is staged is the live data with some changes.
    pub is_partial: bool,
    /// With one, the secondaries keep running, and pull the change.
    pub replication: Option<Replication>,
    /// Seeds get a copy of the primary's database, and need no refresh.
    pub may_copy: bool,
}

/// How far a change has come on its way to the secondaries. Each time that it is made is a round.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Replication {
    pub round: u32,
    /// Nothing, until the secondaries have been surveyed.
    pub author: Option<Author>,
    /// This round's change, until it has been made.
    pub replay: Option<Replay>,
    pub replayed_at: Option<Timestamp>,
    pub changed: Attributes,
    /// The secondaries that have it.
    pub followed: BTreeMap<PodName, Followed>,
}

/// How far `spec.approval: Manual` has come, and since when.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApprovalState {
    #[default]
    NotAsked,
    Asked(Timestamp),
    Given(Timestamp),
}

/// How members that have no readiness probe are asked whether they answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Asking {
    /// Nothing, if no other pod could reach it.
    pub port: Option<u16>,
    /// The primary answered before the restore, so no network policy is in the way.
    pub is_reachable: bool,
    pub done: Vec<PodName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedTarget {
    pub kind: TargetKind,
    pub uid: Uid,
    /// A digest of the server's container and volumes, as they were staged with.
    pub template: String,
}

/// The part of a hold that outlives its restore: what to put back, and what is unsafe.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Terms {
    #[serde_with(skip_apply)]
    pub groups: Vec<GroupTerms>,
    /// The primary may hold other data than the secondaries, so they must not start.
    #[serde_with(skip_apply)]
    pub stale: bool,
    /// Secondaries whose identity waits in a Secret.
    pub identities: BTreeMap<PodName, Fingerprint>,
    /// The primary's identity, if those secondaries were seen to trust it.
    pub pinned_primary: Option<Fingerprint>,
    /// Every secondary and leftover that a restore has recorded under this hold. Each may have a Secret.
    pub recorded: BTreeSet<PodName>,
    /// Secondaries whose PVCs must be kept, whatever `cleanup.volumes` says.
    pub in_place: Vec<PodName>,
    /// Secondaries whose database may have writes that the primary never got.
    pub only_copies: BTreeSet<PodName>,
    /// The certificates that peers trusted before members got new ones, which a rollback gives Kaniop again.
    pub replaced_certificates: BTreeMap<PodName, Certificate>,
    /// Kaniop's admin Secret does not match the restored data.
    pub admin_changed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupTerms {
    pub name: GroupName,
    pub uid: Uid,
    pub replicas: u32,
    /// `persistentVolumeClaimRetentionPolicy.whenScaled` was `Delete`.
    pub deletes_when_scaled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StagedFacts {
    pub domain_uuid: Uuid,
    pub backup_identity: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_bytes: u64,
    pub admin_changed: bool,
}

/// The primary, as the secondaries will pull from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Supplier {
    pub domain_uuid: Uuid,
    pub identity: IdentityChoice,
    pub fingerprint: Option<Fingerprint>,
    /// Its `task_poll_interval`, if it sets one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub poll_seconds: Option<u32>,
    /// The port that it listens on for its peers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replication_port: Option<u16>,
    /// The size of its entries as JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data_bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Fence {
    /// The groups that this restore has scaled down.
    pub lowered: Vec<GroupName>,
    /// How often someone else has undone the scale-down.
    pub conflicts: u32,
    /// The field manager that last did.
    #[serde(rename = "rival", skip_serializing_if = "is_default")]
    pub other_manager: Option<String>,
}

/// What is known of the file at the primary's database path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SwapState {
    #[default]
    NotArmed,
    /// A swap Job may exist, so only the disk knows.
    Armed,
    Swapped(Timestamp),
    /// The disk says that the swap never happened, and now never will.
    Disarmed,
    Reverted(Timestamp),
}

/// One line of text keeps these notes from burying the rest of `kubectl describe`.
pub(super) mod as_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(checkpoint: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(checkpoint).map_err(ser::Error::custom)?.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: de::DeserializeOwned>(from: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_without_a_poll_are_read_whole() {
        let stored = r#"{"quiesced":true,"supplier":{"domainUuid":"00000000-0000-0000-0000-000000000001","identity":"own","fingerprint":null},"swap":"armed"}"#;
        let read: Checkpoint = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), stored);
    }
}
