//! The metrics that restores give, and the names by which the manual and the chart use them.

use std::collections::BTreeSet;

use api::{
    KanidmRestore,
    keys::{DRILL, DRILL_NAME, SCHEDULE},
};
use kanidm_restore_operator::operator::metrics;
use serde_json::{Value, json};

use crate::{CHART, read};

/// A restore of idp/idm that entered each phase at that minute past ten. It is rendered at 10:30.
fn restore(name: &str, phases: &[(&str, u8)], mut status: Value) -> Value {
    for (phase, minute) in phases {
        status["phase"] = json!(phase);
        status["phaseTimestamps"][phase] = format!("2026-03-01T10:{minute:02}:00Z").into();
    }
    let spec = json!({"targetRef": {"name": "idm"}, "source": {"local": {}}});
    json!({"metadata": {"name": name, "namespace": "idp"}, "spec": spec, "status": status})
}

fn drill(name: &str, end: (&str, u8), reason: &str, taken_at: &str) -> Value {
    let backup = json!({"name": "b", "domain": "d", "entries": 1, "takenAt": taken_at});
    let mut drill = restore(name, &[end], json!({"reason": reason, "backup": backup}));
    drill["metadata"]["labels"] = json!({DRILL: "idm"});
    drill["spec"]["dryRun"] = true.into();
    drill
}

fn render(restores: &[Value]) -> String {
    let restores: Vec<KanidmRestore> = serde_json::from_value(restores.into()).unwrap();
    let text = metrics::render(restores.iter(), [].iter(), [].iter(), "2026-03-01T10:30:00Z".parse().unwrap());
    text.replace(r#"namespace="idp",target="idm""#, "idm")
}

fn eventful() -> String {
    let outage = json!({"startedAt": "2026-03-01T10:02:00Z", "endedAt": "2026-03-01T10:02:03.5Z"});
    let blockers = json!([{"claim": "a", "message": ""}, {"claim": "b", "message": ""}]);
    render(&[
        restore("r1", &[("Staging", 0), ("RebuildingReplicas", 3)], json!({"outage": outage, "blockers": blockers})),
        restore("r2", &[("Failed", 9)], json!({"reason": "TargetBusy"})),
        drill("d1", ("Completed", 1), "DryRunPassed", "2026-03-01T09:30:00Z"),
        drill("d2", ("Failed", 2), "BackupTooOld", "2026-02-01T00:00:00Z"),
        drill("d3", ("Staging", 29), "JobRunning", "2026-03-01T10:20:00Z"),
    ])
}

/// A schedule whose backup at 10:00 was good, and whose next one failed.
fn of_backups() -> String {
    let spec = json!({"targetRef": {"name": "idm"}, "destination": {"local": {}}});
    let backup = |phase: &str, minute: u8| {
        let at = |second: u8| format!("2026-03-01T10:{minute:02}:{second:02}Z");
        let file = json!({"name": "b", "bytes": 900 + u32::from(minute), "sha256": "", "takenAt": at(0), "version": "1.10", "domain": "d", "entries": 1, "verified": true});
        let status = json!({"phase": phase, "startTime": at(0), "completionTime": at(7), "backup": file});
        let metadata = json!({"name": phase, "namespace": "idp", "labels": {SCHEDULE: "nightly"}});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
    };
    let metadata = json!({"name": "nightly", "namespace": "idp", "creationTimestamp": "2026-03-01T09:30:00Z"});
    let pin = json!({
        "backup": "b", "kind": "person", "lost": 3, "of": 4, "noticedAt": "2026-03-01T10:00:00Z", "until": "2026-03-31T10:00:00Z",
    });
    let (spec, status) =
        (json!({"schedule": "@daily", "template": spec}), json!({"reason": "LargeLoss", "pinned": [pin]}));
    let schedule = serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap();
    let (backups, now) = ([backup("Failed", 9), backup("Completed", 0)], "2026-03-01T10:30:00Z".parse().unwrap());
    metrics::render([].iter(), backups.iter(), [schedule].iter(), now)
        .replace(r#"namespace="idp",target="idm",schedule="nightly""#, "nightly")
}

#[test]
fn a_failed_backup_does_not_count_as_the_last_good_one() {
    let expected = [
        "last_backup_passed{nightly} 0.0",
        "last_good_backup_age_seconds{nightly} 1800.0",
        "last_good_backup_size_bytes{nightly} 900.0",
        "last_good_backup_duration_seconds{nightly} 7.0",
        "schedule_age_seconds{nightly} 3600.0",
        "schedule_ready{nightly} 1.0",
        "schedule_large_loss_age_seconds{nightly} 1800.0",
    ];
    assert_series(&of_backups(), &expected);
}

#[track_caller]
fn assert_series(text: &str, expected: &[&str]) {
    for series in expected {
        assert!(text.lines().any(|line| line == format!("kanidm_restore_{series}")), "{series} is not in:\n{text}");
    }
}

#[test]
fn a_running_restore_is_not_hidden_by_one_that_was_refused_as_busy() {
    let expected = [
        r#"phase{idm,phase="RebuildingReplicas"} 1.0"#,
        r#"phase{idm,phase="Failed"} 0.0"#,
        r#"phase_duration_seconds{idm,phase="Staging"} 180.0"#,
        r#"phase_duration_seconds{idm,phase="RebuildingReplicas"} 1620.0"#,
        r#"outcomes{idm,mode="restore",phase="Failed",reason="TargetBusy"} 1.0"#,
        "outage_seconds{idm} 3.5",
        "blocked_claims{idm} 2.0",
    ];
    assert_series(&eventful(), &expected);
}

#[test]
fn the_backups_age_comes_from_the_last_drill_that_passed() {
    let expected = [
        "drill_passed{idm} 0.0",
        "backup_age_seconds{idm} 3600.0",
        "drill_last_success_timestamp_seconds{idm} 1772359260.0",
    ];
    assert_series(&eventful(), &expected);
}

#[test]
fn a_drill_that_passes_does_not_hide_one_of_another_source() {
    let mut offsite = drill("d1", ("Failed", 1), "BackupTooOld", "2026-02-01T00:00:00Z");
    offsite["metadata"]["labels"][DRILL_NAME] = "offsite".into();
    let text = render(&[offsite, drill("d2", ("Completed", 2), "DryRunPassed", "2026-03-01T09:30:00Z")]);
    assert_series(&text, &["drill_passed{idm} 1.0", r#"drill_passed{idm,drill="offsite"} 0.0"#]);
}

#[test]
fn an_outage_counts_up_until_it_ends_and_forecast_blockers_block_nothing() {
    let status = json!({"outage": {"startedAt": "2026-03-01T10:28:00Z"}, "blockers": [{"claim": "a", "message": ""}]});
    let text = render(&[restore("r", &[("Verifying", 28)], status)]);
    assert_series(&text, &["outage_seconds{idm} 120.0", "blocked_claims{idm} 0.0"]);
}

#[test]
fn more_restores_make_no_more_series() {
    let done = |n: usize| restore(&format!("r{n}"), &[("Staging", 0), ("Completed", 1)], json!({"reason": "Restored"}));
    let many = render(&(0..200).map(done).collect::<Vec<_>>());
    assert_eq!(many.lines().count(), render(&[done(0)]).lines().count());
    assert_series(&many, &[r#"outcomes{idm,mode="restore",phase="Completed",reason="Restored"} 200.0"#]);
    assert_series(&render(&[]), &["targets 0.0"]);
}

#[test]
fn alerts_dashboard_and_manual_name_only_metrics_that_exist() {
    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
        words.filter(|word| word.starts_with("kanidm_restore_")).map(Into::into).collect()
    };
    let health = api::protocol::journal::Health { live: Some([].into()), ..Default::default() };
    let journal = metrics::journal::render(Some(("idp", "idm", health)));
    let served = names(&(eventful() + &of_backups() + &journal));
    assert_eq!(names(&read("docs/monitoring.md")), served);
    for file in ["files/alerts.yaml", "files/dashboard.json", "templates/monitoring.yaml"] {
        let used = names(&read(&format!("{CHART}/{file}")));
        assert!(!used.is_empty() && used.is_subset(&served), "{file}: {used:?}");
    }
}
