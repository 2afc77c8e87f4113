//! The `KanidmBackupSchedule` resource.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use model::{Pin, Reason, Retention, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::KanidmBackupSpec;

/// When to take backups, and which to keep. Every field can be edited.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "kanidm-restore.dev",
    version = "v1beta1",
    kind = "KanidmBackupSchedule",
    shortname = "kdbs",
    namespaced,
    status = "KanidmBackupScheduleStatus",
    derive = "PartialEq",
    doc = "Makes a KanidmBackup at each scheduled time, and deletes old files. Deleting it deletes no file.",
    printcolumn = r#"{"name":"Target","type":"string","jsonPath":".spec.template.targetRef.name"}"#,
    printcolumn = r#"{"name":"Schedule","type":"string","jsonPath":".spec.schedule"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason"}"#,
    printcolumn = r#"{"name":"Last success","type":"date","jsonPath":".status.lastSuccessfulTime"}"#,
    printcolumn = r#"{"name":"Next","type":"string","jsonPath":".status.nextScheduleTime"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct KanidmBackupScheduleSpec {
    /// A cron line of five fields, such as "0 2 * * *", or a name such as @daily.
    #[schemars(length(min = 1, max = 256))]
    #[serde_with(skip_apply)]
    pub schedule: String,
    /// A name from the time zone database, such as Europe/Berlin. Default: UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// Start no further backups. One that is running goes on.
    pub suspend: bool,
    /// The spec of each KanidmBackup.
    #[serde_with(skip_apply)]
    pub template: KanidmBackupSpec,
    pub retention: Retention,
    /// How many finished KanidmBackups to keep. The last good one is kept as well. Default: 3.
    #[schemars(range(min = 1, max = 100))]
    pub history: Option<u8>,
}

/// When it last ran, how that went, and when it runs next.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KanidmBackupScheduleStatus {
    /// Scheduled, Suspended, LargeLoss, or why the schedule or its last backup failed.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// What is happening, and what to do about it.
    pub message: String,
    /// When it last made a KanidmBackup.
    #[schemars(with = "Option<String>")]
    pub last_schedule_time: Option<Timestamp>,
    /// When its last good backup completed.
    #[schemars(with = "Option<String>")]
    pub last_successful_time: Option<Timestamp>,
    /// When the next is due.
    #[schemars(with = "Option<String>")]
    pub next_schedule_time: Option<Timestamp>,
    /// The backups that retention keeps, because they are the last from before a large loss.
    pub pinned: Vec<Pin>,
    pub agent_image: Option<AgentImageRef>,
    /// Ready, which is false if the schedule cannot run, or something is wrong with its last backup or its retention.
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status answers.
    pub observed_generation: Option<i64>,
}

/// The operator's own image, which the journal's sidecar runs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AgentImageRef {
    /// Its name, with its tag or digest.
    pub reference: String,
    /// Its imagePullPolicy.
    pub pull_policy: Option<String>,
    /// The Secrets that it is pulled with.
    pub pull_secrets: Vec<String>,
}

impl KanidmBackupScheduleStatus {
    pub fn is_ready(&self) -> bool {
        self.conditions.iter().all(|condition| condition.status == "True")
    }
}
