//! What a restore that is held up shows. Every command in it is run as it stands.

use api::KanidmRestore;
use jiff::SignedDuration;
use k8s_openapi::api::{batch::v1::CronJob, core::v1::Pod};

use crate::{harness::*, plugin::plugin_output};

const FINALIZER: &str = "backup.example.com/hold";

fn start_cron_job(site: &Site, name: &str, ordinal: usize) {
    let pod = site.holder_spec(ordinal, "trap exit TERM; sleep 3600 & wait");
    let spec = json!({"schedule": "@yearly", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    site.all::<CronJob>().create(json!({"metadata": {"name": name}, "spec": spec}));
    let job = format!("{name}-1");
    site.kubectl(&["create", "job", &job, &format!("--from=cronjob/{name}")]);
    site.kubectl(&["wait", &format!("job/{job}"), "--for=jsonpath={.status.ready}=1", "--timeout=5m"]);
}

#[test]
fn a_blocked_restore_shows_its_deadline_and_commands_that_free_it() {
    let site = Setup::members(3).start();
    site.make_mistake();
    let finished = site.finished_job("report", 1, 0);
    start_cron_job(&site, "nightly", 1);
    site.set_finalizers(2, &[FINALIZER]);

    let restore = site.restore("undo", json!({}));
    let status = restore.until("both PVCs to be diagnosed", |status| {
        status.blockers.len() == 2 && status.blockers[0].message.contains("CronJob/nightly")
    });

    let began = status.phase_timestamps[&Phase::RebuildingReplicas];
    let deadline = status.deadline.expect("a deadline");
    assert_eq!(deadline.as_second(), (began + SignedDuration::from_mins(10)).as_second());
    assert_mentions(&site.kubectl(&["get", "kdr", "-o", "wide"]), &["DEADLINE", &deadline.to_string()]);
    let shown = plugin_output(&site, &["status"]);
    assert_mentions(&shown, &["Deadline:", "s left)"]);
    assert_eq!(shown.matches("delete pod").count(), 1, "{shown}");

    assert_eq!((commands_in(&status.message), status.warnings.as_slice()), (commands_in(&shown), &[][..]));
    let described = wait_for("the events", || {
        let described = restore.describe();
        let (_, events) = described.split_once("\nEvents:")?;
        (events.contains("cronjob/nightly") && events.contains(FINALIZER)).then_some(described)
    });
    let (fields, _) = described.split_once("\nEvents:").expect("an Events section");
    assert_eq!(fields.matches(&format!("delete pod {finished}")).count(), 3, "the message, blockers and conditions");
    assert_eq!(commands_in(fields), commands_in(&shown));

    follow_advice(fields);
    restore.completed();
    site.assert_restored();
}

#[test]
fn the_commands_in_a_preview_run_after_it_has_been_deleted() {
    let site = Setup::members(2).start();
    site.make_mistake();
    let finished = site.finished_job("report", 1, 0);
    site.set_finalizers(1, &[FINALIZER]);

    let preview = plugin_output(&site, &["run", "idm", "--dry-run"]);
    wait_until("the preview to go", || site.all::<KanidmRestore>().list("").is_empty());

    assert_eq!(preview.matches(FINALIZER).count(), 1, "{preview}");
    follow_advice(&preview);
    assert!(site.all::<Pod>().find(&finished).is_none());
}

#[test]
fn the_commands_of_a_pending_job_and_of_a_taken_name_run() {
    let site = Setup::members(2).start();
    site.make_mistake();

    let late = site.restore("late", json!({"dryRun": true, "jobs": {"labels": {"e2e.test/refuse-real-pod": "true"}}}));
    assert_mentions(&follow_advice(&late.reports(Reason::JobPending).message), &["FailedCreate"]);
    late.edit(json!({"timeouts": {"staging": "1s", "rollingBack": "1s"}}));
    let status = late.failed(Reason::StagingTimedOut);
    assert_eq!(commands_in(&status.message), [""; 0], "the Job is gone");
    assert!(!status.phase_timestamps.contains_key(&Phase::RollingBack));

    site.scale(1);
    let mut squatter = site.holder_spec(0, "true");
    squatter["schedulingGates"] = json!([{"name": "example.com/later"}]);
    site.all::<Pod>().create(json!({"metadata": {"name": member(1)}, "spec": squatter}));
    follow_advice(&site.restore("refused", json!({})).failed(Reason::MemberCannotStart).message);
    site.restore("undo", json!({})).completed();
    assert_eq!(site.people(0), [A]);
}
