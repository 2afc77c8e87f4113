//! A schedule's planner, against a list of backups and a clock.

use api::{BackupPhase, KanidmBackup, KanidmBackupSchedule, KanidmBackupStatus, Reason};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kanidm_restore_operator::plan::backup::schedule::{Step, plan};
use serde_json::{Value, json};

struct Namespace {
    schedule: KanidmBackupSchedule,
    backups: Vec<KanidmBackup>,
    made: Vec<Timestamp>,
    /// What becomes of each new backup.
    outcome: BackupPhase,
    loses_saves: bool,
}

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

impl Namespace {
    fn new(created: &str, mut spec: Value) -> Self {
        spec["template"]["targetRef"] = json!({"name": "idm"});
        spec["template"]["destination"] = json!({"local": {}});
        let metadata = json!({"name": "nightly", "namespace": "idp", "uid": "u", "creationTimestamp": created});
        let schedule = serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
        Self { schedule, backups: Vec::new(), made: Vec::new(), outcome: BackupPhase::Completed, loses_saves: false }
    }

    /// Carries out every step at this moment, and returns when it wants to be woken.
    fn settle(&mut self, now: Timestamp) -> Option<Timestamp> {
        for _ in 0..20 {
            match plan(&self.schedule, self.backups.clone().iter(), None, now) {
                Step::Sleep(until) => return until,
                Step::Save(_) if self.loses_saves => return None,
                Step::Save(status) => self.schedule.status = Some(*status),
                Step::Delete(old) => self.backups.retain(|backup| backup != old),
                Step::Create(mut backup) => {
                    assert!(self.backups.iter().all(|it| it.metadata.name != backup.metadata.name));
                    backup.metadata.creation_timestamp = Some(Time(now));
                    backup.status = Some(KanidmBackupStatus { phase: self.outcome, ..KanidmBackupStatus::default() });
                    self.backups.push(*backup);
                    self.made.push(now);
                }
            }
        }
        panic!("it does not settle")
    }

    /// Runs from `from`, waking only when it asks to.
    fn run(&mut self, from: &str, until: &str) -> Vec<String> {
        let mut now = Some(at(from));
        while let Some(time) = now.filter(|time| *time < at(until)) {
            now = self.settle(time);
        }
        self.made.drain(..).map(|time| time.strftime("%d %H:%M").to_string()).collect()
    }

    fn reason(&self) -> (Reason, &str) {
        let status = self.schedule.status.as_ref().unwrap();
        (status.reason.unwrap(), &status.message)
    }
}

#[test]
fn a_fixed_time_runs_once_on_the_days_when_clocks_change() {
    for (from, until, expected) in [
        // 02:30 does not exist on 29 March, and comes twice on 25 October.
        ("2026-03-28T00:00:00Z", "2026-03-31T00:00:00Z", ["28 01:30", "29 01:00", "30 00:30"]),
        ("2026-10-24T00:00:00Z", "2026-10-27T00:00:00Z", ["24 00:30", "25 00:30", "26 01:30"]),
    ] {
        let mut namespace = Namespace::new(from, json!({"schedule": "30 2 * * *", "timeZone": "Europe/Berlin"}));
        assert_eq!(namespace.run(from, until), expected);
    }
}

#[test]
fn an_hourly_schedule_leaves_no_gap_when_clocks_go_back() {
    let from = "2026-10-24T23:30:00Z";
    let mut namespace = Namespace::new(from, json!({"schedule": "0 * * * *", "timeZone": "Europe/Berlin"}));
    assert_eq!(namespace.run(from, "2026-10-25T02:30:00Z"), ["25 00:00", "25 01:00", "25 02:00"]);
}

#[test]
fn it_catches_up_once_after_downtime_or_a_suspension() {
    let mut namespace = Namespace::new("2026-01-01T00:00:00Z", json!({"schedule": "@daily"}));
    assert_eq!(namespace.run("2026-06-10T09:15:00Z", "2026-06-11T12:00:00Z"), ["10 09:15", "11 00:00"]);
    namespace.schedule.spec.suspend = true;
    assert_eq!(namespace.settle(at("2026-06-15T09:00:00Z")), None);
    assert_eq!(namespace.reason().0, Reason::Suspended);
    namespace.schedule.spec.suspend = false;
    assert_eq!(namespace.run("2026-06-20T09:00:00Z", "2026-06-20T23:00:00Z"), ["20 09:00"]);
}

#[test]
fn an_operator_that_dies_before_it_saves_makes_no_second_backup() {
    let mut namespace = Namespace::new("2026-01-01T00:00:00Z", json!({"schedule": "@daily"}));
    namespace.loses_saves = true;
    namespace.settle(at("2026-01-05T09:00:00Z"));
    namespace.loses_saves = false;
    assert_eq!(namespace.run("2026-01-05T09:05:00Z", "2026-01-06T01:00:00Z"), ["05 09:00", "06 00:00"]);
}

#[test]
fn it_never_overlaps_itself() {
    let mut namespace = Namespace::new("2026-01-01T00:00:30Z", json!({"schedule": "* * * * *"}));
    namespace.outcome = BackupPhase::Running;
    assert_eq!(namespace.run("2026-01-01T00:01:00Z", "2026-01-01T01:00:00Z"), ["01 00:01"]);
    namespace.backups[0].status.as_mut().unwrap().phase = BackupPhase::Completed;
    assert_eq!(namespace.run("2026-01-01T00:30:20Z", "2026-01-01T01:00:00Z"), ["01 00:30"]);
}

#[test]
fn it_keeps_a_few_backups_and_the_last_good_one_and_says_that_the_last_failed() {
    let mut namespace = Namespace::new("2026-01-01T00:00:00Z", json!({"schedule": "@daily", "history": 2}));
    let mut stranger = KanidmBackup::new("by-hand", namespace.schedule.spec.template.clone());
    stranger.metadata.namespace = Some("idp".into());
    stranger.status = Some(KanidmBackupStatus { phase: BackupPhase::Failed, ..KanidmBackupStatus::default() });
    namespace.backups.push(stranger);
    namespace.run("2026-01-01T00:00:00Z", "2026-01-04T01:00:00Z");
    namespace.outcome = BackupPhase::Failed;
    namespace.run("2026-01-04T01:00:00Z", "2026-01-09T01:00:00Z");
    let names: Vec<_> = namespace.backups.iter().map(|backup| backup.metadata.name.as_deref().unwrap()).collect();
    assert_eq!(names, ["by-hand", "nightly-20260104-0000", "nightly-20260108-0000", "nightly-20260109-0000"]);
    assert!(namespace.reason().1.contains("nightly-20260109-0000, failed"));
    assert_eq!(namespace.schedule.status.unwrap().conditions[0].status, "False");
}

#[test]
fn a_wrong_line_zone_or_recipient_is_named_and_a_private_key_is_not() {
    let encrypted = |key: &str| json!({"schedule": "@daily", "template": {"encryption": {"ageRecipients": [key]}}});
    for (spec, named) in [
        (json!({"schedule": "61 * * * *"}), "\"61 * * * *\""),
        (json!({"schedule": "0 0 2 * * *"}), "five fields"),
        (json!({"schedule": "CRON_TZ=UTC 0 2 * * *"}), "spec.timeZone"),
        (json!({"schedule": "0 0 30 2 *"}), "\"0 0 30 2 *\""),
        (json!({"schedule": "@daily", "timeZone": "Europe/Berlim"}), "\"Europe/Berlim\""),
        (encrypted("age1mistyped"), "ageRecipients[0], age1mistyped,"),
        (encrypted("age-secret-key-1hidden"), "ageRecipients[0] is not"),
    ] {
        let mut namespace = Namespace::new("2026-01-01T00:00:00Z", spec);
        assert_eq!(namespace.settle(at("2026-01-01T00:00:00Z") + SignedDuration::from_hours(99)), None);
        let (reason, message) = namespace.reason();
        assert_eq!((reason, namespace.made.len()), (Reason::InvalidSpec, 0));
        assert!(message.contains(named) && !message.contains("hidden"), "{message}");
    }
}

#[test]
fn lines_are_read_as_a_cronjob_reads_them() {
    // 1 January 2026 is a Thursday.
    for (line, until, expected) in [
        ("0 0/6 * * *", "01T19", &["01 06:00", "01 12:00", "01 18:00"][..]),
        ("0 5/9 * * ?", "01T23", &["01 05:00", "01 14:00"]),
        ("@every 6h", "01T13", &["01 06:10", "01 12:10"]),
        ("@every 1.5h", "01T04", &["01 01:40", "01 03:10"]),
        ("@midnight", "02T01", &["02 00:00"]),
        ("0 0 * jan 1/2", "08T01", &["02 00:00", "05 00:00", "07 00:00"]),
        ("0 0 3 * MON", "06T01", &["03 00:00", "05 00:00"]),
        ("0 0 */3 * MON", "06T01", &["04 00:00", "05 00:00"]),
    ] {
        let mut namespace = Namespace::new("2026-01-01T00:10:00Z", json!({"schedule": line}));
        assert_eq!(namespace.run("2026-01-01T00:10:00Z", &format!("2026-01-{until}:00:00Z")), expected, "{line}");
    }
}

#[test]
fn no_time_from_the_future_stops_it() {
    let mut namespace = Namespace::new("2026-01-01T00:00:00Z", json!({"schedule": "@daily"}));
    namespace.run("2026-01-01T00:00:00Z", "2026-01-02T01:00:00Z");
    namespace.run("2027-01-02T01:00:00Z", "2027-01-04T01:00:00Z");
    assert_eq!(namespace.run("2026-01-02T09:00:00Z", "2026-01-04T01:00:00Z"), ["02 09:00", "03 00:00", "04 00:00"]);
    assert_eq!(namespace.schedule.status.unwrap().last_successful_time, Some(at("2026-01-04T00:00:00Z")));

    let mut namespace = Namespace::new("2027-01-01T00:00:00Z", json!({"schedule": "@daily"}));
    assert_eq!(namespace.run("2026-01-01T09:00:00Z", "2026-01-03T01:00:00Z"), ["02 00:00", "03 00:00"]);
}

#[test]
fn a_name_that_is_taken_or_a_backup_that_cannot_go_does_not_stop_it() {
    let mut namespace = Namespace::new("2026-01-01T00:00:00Z", json!({"schedule": "@daily"}));
    namespace.run("2026-01-01T00:00:00Z", "2026-01-02T01:00:00Z");
    // As a restore of the namespace's objects leaves them.
    (namespace.backups[0].metadata.owner_references, namespace.schedule.status) = (None, None);
    namespace.outcome = BackupPhase::Running;
    assert_eq!(namespace.run("2026-01-02T09:00:00Z", "2026-01-02T10:00:00Z"), ["02 09:00"]);

    assert_eq!(namespace.run("2026-01-02T10:00:00Z", "2026-01-03T01:00:00Z"), [""; 0]);
    assert_eq!(namespace.reason().0, Reason::BackupOverdue);
    namespace.backups[1].metadata.deletion_timestamp = Some(Time(at("2026-01-03T01:00:00Z")));
    assert_eq!(namespace.run("2026-01-03T01:00:00Z", "2026-01-03T02:00:00Z"), ["03 01:00"]);

    namespace.backups.clear();
    namespace.settle(at("2026-01-03T02:00:00Z"));
    assert!(namespace.reason().1.contains("was deleted") && !namespace.schedule.status.unwrap().is_ready());
}

#[test]
fn a_schedule_that_43ae573_stored_goes_on_writing_to_its_bucket_in_clear() {
    let stored: Value = serde_json::from_str(include_str!("../fixtures/43ae573/schedule.json")).unwrap();
    let mut namespace = Namespace::new("2026-01-01T00:00:00Z", json!({"schedule": "@daily"}));
    namespace.schedule = serde_json::from_value(stored["items"][0].clone()).unwrap();
    namespace.backups = vec![serde_json::from_value(stored["items"][1].clone()).unwrap()];
    let due = namespace.schedule.status.as_ref().unwrap().next_schedule_time.unwrap();

    assert_eq!(namespace.settle(due - SignedDuration::from_secs(1)), Some(due));
    assert_eq!(namespace.reason().0, Reason::Scheduled);
    namespace.settle(due);
    let [earlier, next] = &namespace.backups[..] else { panic!("{:?}", namespace.backups) };
    assert!(next.spec.unencrypted && next.spec.destination == earlier.spec.destination);
    assert_eq!(next.metadata.annotations, earlier.metadata.annotations);
}
