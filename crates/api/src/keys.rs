//! The labels, annotations and finalizer that the operator writes.

/// The operator's field manager and reporting controller.
pub const MANAGER: &str = "kanidm-restore-operator";
/// On a restore, until it has nothing to put back.
pub const FINALIZER: &str = "kanidm-restore.dev/put-back";

/// Annotation on a target: which restore has it, and what to put back.
pub const HOLD: &str = "kanidm-restore.dev/hold";
/// Annotation on a target: its last completed restores.
pub const COMPLETED: &str = "kanidm-restore.dev/completed";
/// Annotation on a StatefulSet or Deployment that a restore has scaled down.
pub const SCALED_DOWN: &str = "kanidm-restore.dev/scaled-down";
/// Annotation on a StatefulSet or Deployment whose rollouts a restore holds back: the update strategy to put back.
pub const HELD_ROLLOUTS: &str = "kanidm-restore.dev/held-rollouts";

/// Label: what a Job or pod of ours is for. A task's name, or `fence`.
pub const TASK: &str = "kanidm-restore.dev/task";
/// Label: the restore's or backup's name, shortened to fit.
pub const RESTORE: &str = "kanidm-restore.dev/restore";
/// Label: its UID.
pub const RESTORE_UID: &str = "kanidm-restore.dev/restore-uid";
/// Label: the target's name, shortened to fit.
pub const TARGET: &str = "kanidm-restore.dev/target";
/// Label (shortened) and annotation (whole): the member's name.
pub const MEMBER: &str = "kanidm-restore.dev/member";
/// Label on the Jobs of a dry run or a backup, which no restore waits for or sweeps.
pub const DRY_RUN: &str = "kanidm-restore.dev/dry-run";
/// The scheduling gate of a placeholder, and the readiness gate of a seed pod. Neither ever opens.
pub const GATE: &str = "kanidm-restore.dev/fence";
/// Label on a drill: its target's name, shortened to fit.
pub const DRILL: &str = "kanidm-restore.dev/drill";
/// Label on a drill, if its target has several: which of them it is.
pub const DRILL_NAME: &str = "kanidm-restore.dev/drill-name";
/// Label on a scheduled backup: its schedule's name, shortened to fit.
pub const SCHEDULE: &str = "kanidm-restore.dev/schedule";
/// Annotation on a scheduled backup: whose files its Job may delete, and which of them to keep.
pub const RETENTION: &str = "kanidm-restore.dev/retention";
/// Annotation on the pod of a swap that stands by: it may go ahead.
pub const RELEASED: &str = "kanidm-restore.dev/released";
