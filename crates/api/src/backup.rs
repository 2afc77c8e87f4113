//! The `KanidmBackup` resource.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use model::{
    AvailableBackup, BackupFile, Destination, Encryption, Failure, Format, Period, Pin, PodName, Reason, Verifier,
    is_default,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attempts, JobSettings, TargetRef, checkpoint};
use crate::protocol::BackedUp;

/// What to back up, and where to. Only `jobs` and `timeout` can be edited afterwards.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "kanidm-restore.dev",
    version = "v1beta1",
    kind = "KanidmBackup",
    shortname = "kdb",
    namespaced,
    status = "KanidmBackupStatus",
    derive = "PartialEq",
    doc = "Takes one backup of a Kanidm, restores and verifies it, and stores it. Deleting it deletes no file.",
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.targetRef.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Entries","type":"integer","jsonPath":".status.backup.entries"}"#,
    printcolumn = r#"{"name":"Bytes","type":"integer","jsonPath":".status.backup.bytes","priority":1}"#,
    printcolumn = r#"{"name":"Backup","type":"string","jsonPath":".status.backup.name","priority":1}"#,
    printcolumn = r#"{"name":"Deadline","type":"string","jsonPath":".status.deadline","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KanidmBackupSpec {
    #[serde_with(skip_apply)]
    pub target_ref: TargetRef,
    #[serde_with(skip_apply)]
    pub destination: Destination,
    /// Encrypt the file with age.
    pub encryption: Option<Encryption>,
    /// Store it in a bucket without encryption. Whoever can read it there has every password hash and signing key.
    pub unencrypted: bool,
    /// How long it may take, waits and retries included. Default: 1h.
    pub timeout: Option<Period>,
    /// For the backup's Jobs, over the chart's `jobs`.
    pub jobs: JobSettings,
}

/// How far the backup has come, and what it stored.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KanidmBackupStatus {
    /// Pending, Running, Completed or Failed.
    #[serde(default)]
    #[serde_with(skip_apply)]
    pub phase: BackupPhase,
    /// Why it is there, in one word that the troubleshooting page explains.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What is happening, and what to do about it.
    pub message: String,
    /// When the operator took it up.
    #[schemars(with = "Option<String>")]
    pub start_time: Option<Timestamp>,
    /// When it completed or failed.
    #[schemars(with = "Option<String>")]
    pub completion_time: Option<Timestamp>,
    /// When it gives up. Edit spec.timeout to move it.
    #[schemars(with = "Option<String>")]
    pub deadline: Option<Timestamp>,
    pub backup: Option<BackupFile>,
    /// Who checked the restored file. KanidmAndOperator, or Operator where Kanidm's own check cannot run, as in 1.11.
    pub verified_by: Option<Verifier>,
    /// Secondaries that had writes which the primary had yet to pull, and which the file therefore lacks.
    pub lacks: Vec<MissingWrites>,
    /// The schedule's backups that retention keeps, because they are the last from before a large loss.
    pub pinned: Vec<Pin>,
    /// Why retention has not deleted all that it should.
    pub retention_error: Option<String>,
    /// What earlier KanidmBackups of this name stored there. With any, a backupRef to this one is ambiguous.
    pub namesakes: Vec<AvailableBackup>,
    /// What did not stop the backup but is worth knowing.
    pub warnings: Vec<String>,
    /// Ready, Reconciling and Stalled.
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status answers.
    pub observed_generation: Option<i64>,
    /// The operator's own notes, until its Jobs are gone. Not for editing.
    #[serde(with = "checkpoint::as_text")]
    #[schemars(with = "String")]
    pub checkpoint: Option<BackupCheckpoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MissingWrites {
    /// The secondary's pod.
    pub member: PodName,
    /// When the oldest of them was made.
    #[schemars(with = "String")]
    pub since: Timestamp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display, strum::IntoStaticStr,
)]
pub enum BackupPhase {
    #[default]
    Pending,
    Running,
    Completed,
    Failed,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BackupCheckpoint {
    #[serde_with(skip_apply)]
    pub format: Format,
    /// A Job would not relabel the volume under its server.
    pub is_shareable: bool,
    /// The pod volume that holds the database, if a Job had to find that out.
    pub volume: Option<String>,
    pub attempts: Attempts,
    /// The last of those found the destination away.
    pub is_unreachable: bool,
    /// How many of them did. They go on until the deadline.
    pub outages: u32,
    pub comparing: Option<Comparing>,
}

/// The file is stored, and the secondaries are being asked for writes that it lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparing {
    pub stored: BackedUp,
    pub until: Timestamp,
    /// Those that have answered, with the time of the oldest such write.
    pub answers: BTreeMap<PodName, Option<Timestamp>>,
}

impl KanidmBackupSpec {
    /// A backup of `target_ref` to `destination`, with every default.
    pub fn new(target_ref: TargetRef, destination: Destination) -> Self {
        Self {
            target_ref,
            destination,
            encryption: None,
            unencrypted: false,
            timeout: None,
            jobs: JobSettings::default(),
        }
    }

    /// For the template of a schedule, which may be from before a bucket needed `unencrypted`.
    pub fn as_admitted(&self) -> Self {
        let is_in_clear = matches!(self.destination, Destination::S3(_)) && self.encryption.is_none();
        Self { unencrypted: self.unencrypted || is_in_clear, ..self.clone() }
    }

    pub fn timeout(&self) -> Period {
        self.timeout.unwrap_or(Period(SignedDuration::from_hours(1)))
    }
}

impl BackupPhase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}

impl KanidmBackup {
    pub fn phase(&self) -> BackupPhase {
        self.status.as_ref().map(|status| status.phase).unwrap_or_default()
    }

    /// Orders backups by when they ended, or else by when they were made.
    pub fn moved_at(&self) -> Option<Timestamp> {
        let ended = self.status.as_ref().and_then(|status| status.completion_time);
        ended.or(self.metadata.creation_timestamp.as_ref().map(|time| time.0))
    }
}

// The part of `spec.safetyBackup` that is ours. Kaniop's manifests put other fields there.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SafetyBackup {
    pub destination: Option<Destination>,
    /// Encrypt the file with age.
    pub encryption: Option<Encryption>,
    /// Store it in a bucket without encryption. Whoever can read it there has every password hash and signing key.
    #[expect(dead_code, reason = "the CRD checks it")]
    unencrypted: Option<bool>,
}

impl SafetyBackup {
    pub fn read(field: &Value) -> Result<Self, Failure> {
        Self::deserialize(field).map_err(|error| {
            Failure::new(Reason::InvalidSpec, format!("spec.safetyBackup cannot be read: {error}. Correct it."))
        })
    }

    pub(super) fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = Self::json_schema(generator);
        schema.insert("x-kubernetes-preserve-unknown-fields".to_owned(), true.into());
        schema
    }
}
