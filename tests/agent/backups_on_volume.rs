//! Which backups on a secondary's PVC would be missed.

use std::fs;

use crate::{
    job::*,
    mock::Volume,
    servers::{A, after_mistake},
};

/// A volume with online backups taken at these times of one day.
fn with_backups(times: &[&str]) -> Volume {
    let volume = Volume::new();
    let folder = volume.path().join("nightly");
    volume.configure(&format!("[online_backup]\npath = '{}'\n", folder.display()));
    fs::create_dir(&folder).unwrap();
    for time in times {
        fs::write(folder.join(format!("backup-2026-03-01T{time}Z.json.gz")), "content").unwrap();
    }
    volume
}

fn backups(mut job: Job) -> BackupsOnVolume {
    job.surveyed().0.backups
}

fn of(volume: &Volume) -> BackupsOnVolume {
    backups(volume.job("r", survey(|_| {})))
}

#[test]
fn only_a_backup_outside_the_primarys_span_is_missed() {
    let primary = of(&with_backups(&["02:00:00.1", "04:00:00.1"]));
    let missed = |times| of(&with_backups(times)).beyond(&primary);
    assert_eq!(missed(&[]), None);
    assert_eq!(missed(&["02:00:00", "03:00:00", "04:00:00.9"]), None, "the same schedule");
    assert!(missed(&["02:00:00", "04:00:05"]).unwrap().contains("2026-03-01T04:00:05Z, newer"));
    assert!(missed(&["01:00:00", "04:00:00"]).unwrap().contains("2026-03-01T01:00:00Z, older"));
    assert!(primary.beyond(&of(&with_backups(&[]))).is_some());
}

#[test]
fn a_backup_folder_on_another_volume_does_not_go_with_the_pvc() {
    let volume = with_backups(&["02:00:00"]);
    let mut job = volume.job("r", survey(|_| {}));
    job.task.server.other_mounts.push(volume.path().join("nightly"));
    assert!(model::is_default(&backups(job)) && !model::is_default(&of(&volume)));
}

#[test]
fn a_backup_named_by_hand_is_missed_whatever_its_age_and_a_stage_reports_as_a_survey_does() {
    let (server, password) = after_mistake();
    server.login(&password).delete_person(A).unwrap();
    server.backup("later.json.gz");
    let primary = Job::on(&server, "r", stage(|_| {})).staged().primary.backups;
    assert_eq!(primary, backups(Job::on(&server, "r", survey(|_| {}))));
    assert_eq!(primary.named, ["later.json.gz", BACKUP]);

    let secondary = Volume::new();
    fs::copy(server.folder().join(BACKUP), secondary.path().join(BACKUP)).unwrap();
    assert_eq!(of(&secondary).beyond(&primary), None);
    fs::rename(secondary.path().join(BACKUP), secondary.path().join("before-upgrade.gz")).unwrap();
    assert!(of(&secondary).beyond(&primary).unwrap().contains("before-upgrade.gz"));
}
