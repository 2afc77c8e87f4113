//! Which backup a restore takes, from the primary's volume and from another claim.

use std::fs;

use crate::harness::*;

fn nightly(day: u8) -> String {
    format!("backup-2026-03-{day:02}T22:00:00Z.json.gz")
}

fn from_claim(claim: &str, path: &str) -> serde_json::Value {
    json!({"source": {"persistentVolumeClaim": {"claimName": claim, "path": path}}})
}

#[test]
fn the_newest_finished_backup_is_taken_or_the_newest_before_a_time() {
    let site = Setup::members(1).start();
    let folder = site.volume(0).join("backups");
    fs::create_dir(&folder).expect("a folder");
    site.back_up(&format!("backups/{}", nightly(1)));
    site.add_person(0, A);
    let whole = fs::read(site.back_up(&format!("backups/{}", nightly(2)))).expect("the backup");
    fs::write(folder.join(nightly(3)), &whole[..whole.len() / 2]).expect("a cut-off backup");
    site.add_person(0, B);

    let listed =
        site.restore("list", json!({"source": {"local": {}}, "dryRun": true, "listBackups": true})).completed();
    let names: Vec<_> = listed.available.into_iter().map(|backup| backup.name).collect();
    assert_eq!(names, [3, 2, 1].map(nightly));

    let restore = site.restore("newest", json!({"source": {"local": {}}}));
    let status = restore.completed();
    assert_eq!(status.backup.expect("the backup").name, nightly(2));
    assert_mentions(&status.warnings.concat(), &[&nightly(3), "unfinished"]);
    wait_until("the Warning event", || !restore.warnings().is_empty());
    site.assert_restored();

    let before = |time: &str| json!({"source": {"local": {"before": time}}});
    let status = site.restore("too-early", before("2026-03-01T00:00:00Z")).failed(Reason::BackupNotFound);
    assert_mentions(&status.message, &[&nightly(1)]);
    let status = site.restore("earlier", before("2026-03-02T12:00:00+01:00")).completed();
    assert_eq!((status.backup.expect("the backup").name, status.warnings), (nightly(1), vec![]));
    site.assert_whole(&[]);
}

#[test]
fn a_backup_on_another_claim_is_restored_and_left_as_it_was() {
    let site = Setup::members(2).start();
    site.make_mistake();
    site.add_claim(json!({"name": "archive"}));
    let folder = site.folder_of("archive").join("idm");
    fs::create_dir(&folder).expect("a folder");
    fs::rename(site.volume(0).join(BACKUP), folder.join("Before Upgrade.JSON")).expect("the backup is moved");

    let status = site.restore("typo", from_claim("archive", "idm/before-upgrade.json")).failed(Reason::BackupNotFound);
    assert_mentions(&status.message, &["idm/Before Upgrade.JSON"]);

    let status = site.restore("undo", from_claim("archive", "idm")).completed();
    assert_eq!(status.backup.expect("the backup").name, "idm/Before Upgrade.JSON");
    site.assert_restored();
    assert_eq!(fs::read_dir(folder).expect("the folder").count(), 1);
}

#[test]
fn a_claim_that_is_not_there_is_named_at_once() {
    let site = Setup::members(1).start();
    let status = site.restore("undo", from_claim("absent", "idm")).failed(Reason::BackupNotFound);
    assert_mentions(&status.message, &["absent"]);
    site.assert_tidy();
}

#[test]
fn fifty_backups_are_all_listed_through_a_pod_with_three_init_containers() {
    let idle = |name| json!({"name": name, "image": SHELL_IMAGE, "command": ["true"]});
    let site = Setup::members(1).push("initContainers", idle("second")).push("initContainers", idle("third")).start();
    let backup = site.back_up(BACKUP);
    for minute in 0..49 {
        std::fs::hard_link(
            &backup,
            site.volume(0).join(format!("backup-2026-01-01T10:{minute:02}:00.123456789Z.json.gz")),
        )
        .expect("a link");
    }

    let status =
        site.restore("list", json!({"dryRun": true, "listBackups": true, "source": {"local": {}}})).completed();
    assert_eq!((status.available.len(), status.warnings), (50, vec![]));
}
