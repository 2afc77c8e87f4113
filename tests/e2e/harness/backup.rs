//! Starts a KanidmBackup, and waits for it.

use kanidm_restore_operator::api::{KanidmBackup, KanidmBackupStatus};
use serde_json::Value;

use super::{Reason, Site, json, merge, wait_for};

impl Site {
    /// Backs `idm` up to its own volume, with `patch` merged into that spec.
    pub fn start_backup(&self, name: &str, patch: Value) {
        let mut spec = json!({"targetRef": {"name": "idm"}});
        if patch.get("destination").is_none() {
            spec["destination"] = json!({"local": {}});
        }
        merge(&mut spec, patch);
        self.all::<KanidmBackup>()
            .create(json!({"apiVersion": "kanidm-restore.dev/v1beta1", "kind": "KanidmBackup", "metadata": {"name": name}, "spec": spec}));
    }

    /// Fails at once if it ends for another reason.
    #[track_caller]
    pub fn backup_reports(&self, name: &str, reason: Reason) -> KanidmBackupStatus {
        let status = wait_for(&format!("{name} to report {reason}"), || {
            let status = self.all::<KanidmBackup>().get(name).status?;
            (status.reason == Some(reason) || status.phase.is_finished()).then_some(status)
        });
        assert_eq!(status.reason, Some(reason), "{}", status.message);
        status
    }
}
