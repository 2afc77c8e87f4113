//! Creates a KanidmRestore and follows it.

use std::time::Instant;

use api::{KanidmRestore, KanidmRestoreStatus, Phase, Reason};
use k8s_openapi::api::core::v1::Event;
use serde_json::{Value, json};

use super::{
    BACKUP, Site,
    cluster::{Objects, merge},
    wait_for, wait_until,
};

/// `policies.yaml` has the API server refuse a status that leaves the phase named here.
const STAY_IN: &str = "e2e.test/stay-in";
/// It refuses every status once `<phase> <checkpoint>` matches the regular expression given here.
const FREEZE_AT: &str = "e2e.test/freeze-at";

pub struct Restore<'a> {
    site: &'a Site,
    pub name: String,
    created: Instant,
}

fn freezing_point(phase: Phase, pattern: &str) -> String {
    format!("^{phase} .*{pattern}")
}

impl Site {
    /// Restores `idm` from [`BACKUP`], with `patch` merged into that spec. A `source` replaces the default one.
    pub fn restore(&self, name: &str, patch: Value) -> Restore<'_> {
        self.create_restore(json!({"name": name}), patch)
    }

    /// The same, but it returns once the restore is in `phase`, which it then cannot leave.
    /// The operator goes on with that phase's work.
    pub fn restore_until(&self, phase: Phase, name: &str, patch: Value) -> Restore<'_> {
        let restore = self.create_restore(json!({"name": name, "annotations": {STAY_IN: phase}}), patch);
        restore.reaches(phase);
        restore
    }

    /// The same, but its status stays at the first one in `phase` whose checkpoint matches `pattern`, as if the
    /// operator could save nothing more.
    pub fn restore_frozen(&self, phase: Phase, pattern: &str, name: &str, patch: Value) -> Restore<'_> {
        let metadata = json!({"name": name, "annotations": {FREEZE_AT: freezing_point(phase, pattern)}});
        self.create_restore(metadata, patch)
    }

    /// One that something else has created.
    pub fn existing_restore(&self, name: &str) -> Restore<'_> {
        Restore { site: self, name: name.to_owned(), created: Instant::now() }
    }

    fn create_restore(&self, metadata: Value, patch: Value) -> Restore<'_> {
        let mut spec = json!({"targetRef": {"name": "idm"}});
        if patch.get("source").is_none() {
            spec["source"] = json!({"local": {"fileName": BACKUP}});
        }
        merge(&mut spec, patch);
        let created = self.all::<KanidmRestore>().create(json!({
            "apiVersion": "kanidm-restore.dev/v1beta1", "kind": "KanidmRestore", "metadata": metadata, "spec": spec,
        }));
        self.existing_restore(&created.id().name)
    }
}

impl Restore<'_> {
    fn objects(&self) -> Objects<KanidmRestore> {
        self.site.all()
    }

    pub fn status(&self) -> KanidmRestoreStatus {
        self.objects().get(&self.name).status.unwrap_or_default()
    }

    /// Waits until `holds`, and fails at once if the restore ends first.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&KanidmRestoreStatus) -> bool) -> KanidmRestoreStatus {
        let mut seen = None;
        loop {
            // Each new phase renews the patience.
            let status = wait_for(what, || Some(self.status()).filter(|now| holds(now) || seen != Some(now.phase)));
            let KanidmRestoreStatus { phase, reason, message, .. } = &status;
            eprintln!("{:>7.1?} {}: {phase} {reason:?}: {message}", self.created.elapsed(), self.name);
            if holds(&status) {
                return status;
            }
            assert!(!phase.is_finished(), "waited for {what}, but {} ended {phase}: {message}", self.name);
            seen = Some(*phase);
        }
    }

    #[track_caller]
    pub fn reaches(&self, phase: Phase) -> KanidmRestoreStatus {
        self.until(&phase.to_string(), |status| status.phase == phase)
    }

    #[track_caller]
    pub fn reports(&self, reason: Reason) -> KanidmRestoreStatus {
        self.until(&reason.to_string(), |status| status.reason == Some(reason))
    }

    #[track_caller]
    pub fn completed(&self) -> KanidmRestoreStatus {
        self.reaches(Phase::Completed)
    }

    #[track_caller]
    pub fn failed(&self, reason: Reason) -> KanidmRestoreStatus {
        let status = self.reaches(Phase::Failed);
        assert_eq!(status.reason, Some(reason), "{}", status.message);
        status
    }

    /// Lets a restore that is kept in one phase go on to `phase`, and keeps it there.
    #[track_caller]
    pub fn advance_to(&self, phase: Phase) -> KanidmRestoreStatus {
        self.stay_in(Some(phase));
        self.reaches(phase)
    }

    /// Lets a restore that is kept in one phase go on.
    pub fn release(&self) -> &Self {
        self.stay_in(None);
        self
    }

    fn stay_in(&self, phase: Option<Phase>) {
        self.annotate(STAY_IN, json!(phase));
    }

    /// As [`Site::restore_frozen`], for one that is under way.
    pub fn freeze_at(&self, phase: Phase, pattern: &str) -> &Self {
        self.annotate(FREEZE_AT, json!(freezing_point(phase, pattern)));
        self
    }

    /// Waits until the API server refuses a change to its status.
    #[track_caller]
    pub fn await_freeze(&self) {
        wait_until("the status to freeze", || {
            let status = self.status();
            assert!(!status.phase.is_finished(), "{} ended {}: {}", self.name, status.phase, status.message);
            self.objects().try_status(&self.name).is_err_and(|refusal| refusal.to_string().contains(FREEZE_AT))
        });
    }

    pub fn thaw(&self) {
        self.annotate(FREEZE_AT, Value::Null);
    }

    fn annotate(&self, key: &str, value: Value) {
        self.objects().patch(&self.name, json!({"metadata": {"annotations": {key: value}}}));
    }

    /// Merges `patch` into the spec.
    pub fn edit(&self, patch: Value) {
        self.objects().patch(&self.name, json!({"spec": patch}));
    }

    /// Deletes it, lets it go on if it was kept in a phase, and waits until it is gone.
    pub fn delete(&self) {
        self.objects().delete(&self.name);
        self.release();
        wait_until("the restore to go", || self.objects().find(&self.name).is_none());
    }

    /// Its Warning events.
    pub fn warnings(&self) -> Vec<Event> {
        let mut events = self.site.all::<Event>().list("");
        events.retain(|event| {
            let about = &event.involved_object;
            event.type_.as_deref() == Some("Warning")
                && about.kind.as_deref() == Some("KanidmRestore")
                && about.name.as_ref() == Some(&self.name)
        });
        events
    }

    pub fn describe(&self) -> String {
        self.site.kubectl(&["describe", "kdr", &self.name])
    }
}
