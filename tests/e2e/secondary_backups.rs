//! Backups that lie on a secondary's PVC.

use std::fs;

use jiff::{SignedDuration, Timestamp};

use crate::harness::*;

#[test]
fn a_pvc_with_the_newest_backup_is_rebuilt_in_place_and_one_with_routine_backups_is_replaced() {
    let site = Setup::members(3).start();
    site.make_mistake();
    let now = Timestamp::from_second(Timestamp::now().as_second()).expect("a time");
    let time = |millis| now + SignedDuration::from_millis(millis);
    let place = |ordinal, millis| {
        let path = site.volume(ordinal).join(format!("backup-{}.json.gz", time(millis)));
        fs::copy(site.volume(0).join(BACKUP), &path).expect("a copy");
        path
    };
    place(0, 60_100);
    place(1, 60_400);
    let newest = place(2, 120_000);
    let before = site.claim_uids();

    let status = site.restore("undo", json!({})).completed();
    let warnings = status.warnings.join("\n");
    assert_mentions(&warnings, &[&claim_of(2), &time(120_000).to_string(), "in place"]);
    assert!(!warnings.contains(&claim_of(1)), "{warnings}");
    assert!(newest.exists());
    let after = site.claim_uids();
    assert!(after[1] != before[1] && after[2] == before[2]);
    site.assert_restored();
}
