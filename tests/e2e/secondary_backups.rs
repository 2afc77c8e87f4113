//! Backups that lie on a secondary's PVC.

use std::fs;

use crate::harness::*;

#[test]
fn a_pvc_with_the_newest_backup_is_rebuilt_in_place_and_one_with_routine_backups_is_replaced() {
    let site = Setup::members(3).start();
    site.make_mistake();
    let place = |ordinal, time: &str| {
        let path = site.volume(ordinal).join(format!("backup-2099-01-01T{time}Z.json.gz"));
        fs::copy(site.volume(0).join(BACKUP), &path).expect("a copy");
        path
    };
    place(0, "02:00:00.1");
    place(1, "02:00:00.4");
    let newest = place(2, "03:00:00");
    let before = site.claim_uids();

    let status = site.restore("undo", json!({})).completed();
    let warnings = status.warnings.join("\n");
    assert_mentions(&warnings, &[&claim_of(2), "2099-01-01T03:00:00Z", "in place"]);
    assert!(!warnings.contains(&claim_of(1)), "{warnings}");
    assert!(newest.exists());
    let after = site.claim_uids();
    assert!(after[1] != before[1] && after[2] == before[2]);
    site.assert_restored();
}
