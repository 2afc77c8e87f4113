//! Starts a KanidmBackup or a schedule, and waits for it.

use api::{KanidmBackup, KanidmBackupSchedule, KanidmBackupScheduleStatus, KanidmBackupStatus, keys};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::Value;

use super::{Reason, Site, json, kubectl_plugin, merge, wait_for, wait_until};
use crate::support::server::Outcome;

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

    /// It keeps one backup of `idm`, and is due only on 29 February, unless `patch` says otherwise.
    pub fn add_schedule(&self, name: &str, patch: Value) {
        let mut spec =
            json!({"schedule": "0 0 29 2 *", "template": {"targetRef": {"name": "idm"}}, "retention": {"keepLast": 1}});
        merge(&mut spec, patch);
        self.all::<KanidmBackupSchedule>().create(
            json!({"apiVersion": "kanidm-restore.dev/v1beta1", "kind": "KanidmBackupSchedule", "metadata": {"name": name}, "spec": spec}),
        );
    }

    #[track_caller]
    pub fn schedule_reports(&self, name: &str, reason: Reason) -> KanidmBackupScheduleStatus {
        wait_for(&format!("{name} to report {reason}"), || {
            self.all::<KanidmBackupSchedule>().get(name).status.filter(|status| status.reason == Some(reason))
        })
    }

    pub fn set_last_schedule_time(&self, name: &str, time: Timestamp) {
        let patch = json!({"status": {"lastScheduleTime": time}}).to_string();
        self.kubectl(&["patch", "kdbs", name, "--subresource=status", "--type=merge", "-p", &patch]);
    }

    /// Has a schedule start a backup, as if the operator had been away for years. Returns that backup's name.
    pub fn start_schedule(&self, name: &str) -> String {
        let own = || self.all::<KanidmBackup>().list(&format!("{}={name}", keys::SCHEDULE));
        let earlier: Vec<_> = own().iter().map(ResourceExt::name_any).collect();
        // A backup is named after the time that was missed, so each needs another.
        static RUNS: std::sync::atomic::AtomicI64 = std::sync::atomic::AtomicI64::new(1);
        let leap_years = RUNS.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.set_last_schedule_time(name, Timestamp::now() - SignedDuration::from_hours(leap_years * 1461 * 24));
        wait_for("a scheduled backup", || own().iter().map(ResourceExt::name_any).find(|it| !earlier.contains(it)))
    }

    /// The same, to its good end.
    #[track_caller]
    pub fn run_schedule(&self, name: &str) -> KanidmBackupStatus {
        self.backup_reports(&self.start_schedule(name), Reason::BackedUp)
    }
}

impl Site {
    /// Applies the plugin's patch as the manual does, and waits until every member runs with the sidecar.
    pub fn add_journal(&self) {
        let kind = if self.is_deployment { "deployment" } else { "statefulset" };
        let patch = Outcome::of(&mut kubectl_plugin(self, &["journal", "idm"])).success();
        let file = tempfile::NamedTempFile::new().expect("a file");
        std::fs::write(&file, patch).expect("the patch is written");
        self.kubectl(&["patch", kind, "idm", "--patch-file", &file.path().to_string_lossy()]);
        let has_sidecar =
            |pod: Pod| pod.spec.is_some_and(|it| it.containers.iter().any(|it| it.name == "kanidm-journal"));
        for ordinal in (0..self.replicas()).rev() {
            wait_until("the sidecar to run", || self.pod(ordinal).is_some_and(has_sidecar) && self.is_ready(ordinal));
        }
        self.await_journal();
    }

    /// What the plugin's `status` says of the journal.
    pub fn journal(&self) -> Value {
        let status = Outcome::of(&mut kubectl_plugin(self, &["status", "idm", "-o", "json"])).log;
        serde_json::from_str::<Value>(&status).unwrap_or_else(|_| panic!("{status}"))["journal"].take()
    }

    /// Returns a moment up to which the destination has every change.
    pub fn await_journal(&self) -> Timestamp {
        let now = Timestamp::now();
        wait_until("the journal to catch up", || {
            let (waited, journal) = (Timestamp::now().duration_since(now).as_secs_f64(), self.journal());
            assert!(!journal["trouble"].to_string().contains("Cannot keep"), "{journal}");
            journal["lastChange"].is_string() && journal["lagSeconds"].as_f64().is_some_and(|lag| lag < waited)
        });
        now
    }
}
