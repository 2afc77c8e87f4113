//! Which backup of a folder is taken.

use std::{fs::File, io::Write, sync::mpsc, thread, time::Duration};

use crate::kit::*;

const MONDAY: &str = "backup-2026-03-02T22:00:00.123456789Z.json.gz";
const TUESDAY: &str = "backup-2026-03-03T22:00:00Z.json";
const WEDNESDAY: &str = "backup-2026-03-04T22:00:00.5Z.json.gz";

/// The older file is written last, as a copy might.
fn two_days() -> Pod {
    let pod = Pod::new();
    pod.write(&format!("data/online/{TUESDAY}"), backup(2).to_string());
    pod.write(&format!("data/backups/{MONDAY}"), backup_file(1));
    pod.write("data/kanidm.db", "SQLite format 3\0");
    pod.write("data/settings.json", "{\"version\": 2}");
    pod.write("data/kanidm.klock", "");
    pod.write("data/audit.json", "{\"events\": [1, ");
    pod
}

#[test]
fn the_newest_goes_by_the_time_in_the_name_across_all_folders() {
    let pod = two_days();
    let fetched = pod.fetch(&newest()).unwrap();
    assert_eq!((&*fetched.info.name, fetched.info.entries, fetched.warnings), (TUESDAY, 3, vec![]));
    assert_eq!(fetched.info.taken_at.unwrap().to_string(), "2026-03-03T22:00:00Z");
    assert_eq!(pod.list(&newest()), [TUESDAY, MONDAY]);
}

#[test]
fn before_is_strict_and_names_the_oldest_when_nothing_is_that_old() {
    let pod = two_days();
    let before = |time: &str| local(json!({"before": time}));
    assert_eq!(pod.chosen(&before("2026-03-03T22:00:01Z")), TUESDAY);
    assert_eq!(pod.chosen(&before("2026-03-03T23:00:00+01:00")), MONDAY);
    assert_eq!(pod.list(&before("2026-03-03T22:00:00Z")), [MONDAY]);
    refused(pod.fetch(&before("2026-03-01T00:00:00Z")), Reason::BackupNotFound, &["2026-03-01", MONDAY]);
    refused(Pod::new().fetch(&newest()), Reason::BackupNotFound, &["no backup in", "data/online"]);
}

#[test]
fn a_time_survives_the_loss_of_its_colons() {
    let pod = Pod::new();
    for clock in ["22_30_05", "22-30-05", "223005", "22%3A30%3A05", "22\u{f03a}30\u{f03a}05"] {
        let name = format!("backup-2026-03-02T{clock}.25Z.json.gz");
        pod.write(&format!("data/{name}"), backup_file(0));
        assert_eq!(pod.fetch(&named(&name)).unwrap().info.taken_at.unwrap().to_string(), "2026-03-02T22:30:05.25Z");
    }
}

#[test]
fn without_a_time_in_the_name_the_content_decides() {
    let pod = two_days();
    let mut later = backup(5);
    later["db_ts_max"]["secs"] = (LAST_CHANGE + 100 * 86_400).into();
    pod.write("data/before upgrade", zstd(later.to_string()));
    pod.write("data/copied just now.json", backup_file(0));
    assert_eq!(pod.list(&newest()), ["before upgrade", TUESDAY, MONDAY, "copied just now.json"]);
    assert_eq!(pod.fetch(&newest()).unwrap().info.taken_at.unwrap().to_string(), "2026-04-11T00:00:00Z");
}

#[test]
fn an_unfinished_backup_is_skipped_as_the_newest_and_refused_by_name() {
    let pod = two_days();
    let whole = backup_file(9);
    let mut entryless = backup(0);
    entryless["entries"] = json!([]);
    let unfinished = [
        (whole[..whole.len() / 2].to_vec(), Reason::BackupTruncated),
        (whole[..whole.len() - 1].to_vec(), Reason::BackupTruncated),
        (vec![], Reason::BackupEmpty),
        (entryless.to_string().into(), Reason::BackupEmpty),
    ];
    for (content, reason) in unfinished {
        pod.write(&format!("data/online/{WEDNESDAY}"), content);
        let fetched = pod.fetch(&newest()).unwrap();
        assert_eq!(fetched.info.name, TUESDAY);
        assert!(matches!(&fetched.warnings[..], [warning] if warning.contains(WEDNESDAY)), "{:?}", fetched.warnings);
        refused(pod.fetch(&named(WEDNESDAY)), reason, &[WEDNESDAY, "another backup"]);
    }
    let alone = Pod::new();
    alone.write(&format!("data/{MONDAY}"), &whole[..50]);
    refused(alone.fetch(&newest()), Reason::BackupTruncated, &["no finished backup", MONDAY]);
}

#[test]
fn a_file_that_is_still_growing_is_told_from_one_that_is_cut_off() {
    let pod = Pod::new();
    let mut file = File::options().append(true).open(pod.write("data/b", "{\"entries\":[")).unwrap();
    refused(pod.fetch(&named("b")), Reason::BackupTruncated, &["cut off"]);

    let (_writing, stop) = mpsc::channel::<()>();
    thread::spawn(move || {
        while stop.recv_timeout(Duration::from_millis(5)) == Err(mpsc::RecvTimeoutError::Timeout) {
            file.write_all(b" ").unwrap();
        }
    });
    refused(pod.fetch(&named("b")), Reason::BackupTruncated, &["still being written"]);
}

#[test]
fn a_damaged_newest_backup_stops_the_search_and_names_the_next() {
    let pod = two_days();
    pod.write(&format!("data/online/{WEDNESDAY}"), "<html>Sign in</html>");
    refused(pod.fetch(&newest()), Reason::BackupInvalid, &[WEDNESDAY, "HTML", TUESDAY]);
}

#[test]
fn a_retried_job_takes_the_same_backup_and_notices_a_swap() {
    let pod = two_days();
    pod.write(&format!("data/online/{WEDNESDAY}"), "");
    let first = pod.fetch(&newest()).unwrap();

    pod.write(&format!("data/online/{WEDNESDAY}"), backup_file(7));
    pod.write("staging/backup.partial", "from a Job that was killed");
    let second = pod.retry(&newest()).unwrap();
    assert_eq!((second.info, second.warnings), (first.info, first.warnings));

    pod.write(&format!("data/online/{TUESDAY}"), backup_file(8));
    refused(pod.retry(&newest()), Reason::ChecksumMismatch, &[TUESDAY, "overwritten"]);
    assert_eq!(pod.staged(), ["choice.json"]);
    assert_eq!(pod.chosen(&newest()), WEDNESDAY);
}

#[test]
fn a_wrong_name_lists_the_nearest_first() {
    let pod = two_days();
    let message = refused(pod.fetch(&named("BACKUP-2026-03-02T22:00:00.123456789Z.json")), Reason::BackupNotFound, &[]);
    assert!(message.contains(&format!("The nearest are {MONDAY:?}, {TUESDAY:?}.")), "{message}");
    refused(pod.fetch(&named("a\n\u{1b}[2J$(b)")), Reason::BackupNotFound, &["$(b)"]);
}

#[test]
fn the_checksum_is_that_of_the_file_as_it_is_kept() {
    let mut pod = two_days();
    let sum = digest(backup_file(1));
    pod.sha256 = Some(sum.to_uppercase());
    assert_eq!(pod.fetch(&named(MONDAY)).unwrap().info.sha256.as_ref(), Some(&sum));
    refused(pod.fetch(&newest()), Reason::ChecksumMismatch, &[TUESDAY, "spec.sha256", &sum.to_uppercase()]);
}
