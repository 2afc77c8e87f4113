//! The health check, in Lua 5.1 as Argo CD runs it.

use api::Phase;
use strum::IntoEnumIterator;

use crate::{read, tool, yaml};

fn health(status: &str) -> String {
    health_of("KanidmRestore", status)
}

/// `status` is Lua. The script gets `obj` and no library.
fn health_of(kind: &str, status: &str) -> String {
    let patch = yaml(&read("deploy/argocd/argocd-cm.yaml"));
    let script = patch["data"][format!("resource.customizations.health.kanidm-restore.dev_{kind}")].as_str().unwrap();
    let program = format!(
        "local health = setfenv(assert(loadstring([==[{script}]==])), {{ obj = {{ metadata = {{ generation = 2 }}, status = {status} }} }})()
         io.write(health.status, ' ', health.message)"
    );
    tool("lua5.1", &["-e", &program]).unwrap()
}

#[test]
fn only_a_finished_restore_is_healthy_or_degraded() {
    for phase in Phase::iter() {
        let expected = match phase {
            Phase::Completed => "Healthy",
            Phase::Failed => "Degraded",
            _ => "Progressing",
        };
        let status = format!("{{ phase = '{phase}', reason = 'Why', message = 'What.' }}");
        assert_eq!(health(&status), format!("{expected} Why: What."));
    }
}

#[test]
fn a_restore_that_no_operator_has_seen_is_progressing() {
    for status in ["nil", "{ phase = 'Pending', observedGeneration = 0 }"] {
        assert_eq!(health(status), "Progressing Waiting for the operator");
    }
}

#[test]
fn a_backup_is_judged_as_a_restore_is() {
    assert_eq!(
        health_of("KanidmBackup", "{ phase = 'Failed', reason = 'Why', message = 'What.' }"),
        "Degraded Why: What."
    );
}

#[test]
fn a_schedule_is_degraded_while_its_last_backup_has_failed() {
    for (reason, generation, expected) in [
        ("Scheduled", 2, "Healthy"),
        ("Suspended", 2, "Suspended"),
        ("AccessDenied", 2, "Degraded"),
        ("InvalidSpec", 1, "Progressing"),
    ] {
        let status = format!("{{ reason = '{reason}', message = 'What.', observedGeneration = {generation} }}");
        assert!(health_of("KanidmBackupSchedule", &status).starts_with(expected), "{reason}");
    }
}
