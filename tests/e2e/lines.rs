//! Reinstalls, clones, and objects that are made again under the same name.

use std::fs;

use api::KanidmBackup;
use k8s_openapi::api::apps::v1::StatefulSet;

use crate::{
    backups::{age_key, bucket},
    harness::*,
    plugin::plugin_output,
    support::server::Outcome,
};

#[test]
fn after_a_reinstall_the_newest_is_refused_and_one_printed_command_restores_the_right_backup() {
    let (lost, laptop) = (Setup::members(1).start(), tempfile::tempdir().unwrap());
    let (minio, (key, recipient)) = (lost.add_storage(), age_key(laptop.path()));
    let schedule =
        json!({"template": {"destination": {"s3": bucket(&minio)}, "encryption": {"ageRecipients": [recipient]}}});
    [A, B].iter().for_each(|name| lost.add_person(0, name));
    lost.add_schedule("nightly", schedule.clone());
    let good = lost.run_schedule("nightly").backup.unwrap().name;
    drop(lost);

    let site = Setup::members(0).start();
    site.scale(1);
    site.give_access(&minio);
    site.add_schedule("nightly", schedule);
    let empty = site.run_schedule("nightly").backup.unwrap().name;

    site.add_secret("key", json!({"identity": fs::read_to_string(&key).unwrap()}));
    let spec = json!({"source": {"s3": bucket(&minio)}, "ageIdentitySecretRef": {"name": "key"}});
    let status = site.restore("back", spec).failed(Reason::AmbiguousBackup);
    assert_mentions(&status.message, &[&good, &empty, "2 live entries", "--identity-secret key"]);
    assert_eq!((status.available.len(), status.data), (2, Data::Untouched));

    let refused = Outcome::of(&mut kubectl_plugin(&site, &["run", "idm", "--identity", &key]));
    assert_eq!(refused.code, Some(1), "{}", refused.log);
    let command = commands_in(&refused.log).into_iter().find(|line| line.contains(&good)).expect(&refused.log);
    assert_mentions(&follow_advice(&format!("echo y | {command}")), &["Completed:"]);
    site.assert_people(&[A, B]);

    // From now on the restored line is its own, and the empty one is passed over.
    assert_mentions(&plugin_output(&site, &["run", "idm", "--identity", &key, "--dry-run"]), &[&good]);
}

#[test]
fn a_clone_that_shares_the_bucket_neither_deletes_the_originals_backups_nor_passes_for_it() {
    let [original, clone] = [(); 2].map(|()| Setup::members(1).start());
    let minio = original.add_storage();
    clone.give_access(&minio);
    let [own, other] = [(&original, A), (&clone, C)].map(|(site, person)| {
        site.add_person(0, person);
        site.add_schedule("nightly", json!({"template": {"destination": {"s3": bucket(&minio)}, "unencrypted": true}}));
        site.run_schedule("nightly").backup.unwrap().name
    });
    let newer = clone.run_schedule("nightly").backup.unwrap().name;
    assert_eq!([&own, &other, &newer].map(|name| minio.keys().contains(name)), [true, false, true]);

    original.add_person(0, B);
    let status = original.restore("back", json!({"source": {"s3": bucket(&minio)}})).completed();
    assert_eq!(status.backup.unwrap().name, own);
    assert_mentions(&status.warnings.concat(), &[&newer, "another line"]);
    original.assert_restored();
}

#[test]
fn a_restore_and_a_backup_that_are_applied_again_take_nothing_back() {
    let site = Setup::members(1).start();
    site.add_person(0, A);
    site.start_backup("before", json!({}));
    let first = site.backup_reports("before", Reason::BackedUp).backup.unwrap().name;
    site.add_person(0, B);
    let spec = json!({"source": {"backupRef": {"name": "before"}}});
    let restore = site.restore("undo", spec.clone());
    restore.completed();
    site.add_person(0, C);

    let mut workload = site.workload();
    workload["metadata"] = json!({"name": "idm"});
    restore.delete();
    site.kubectl(&["delete", "statefulset/idm", "--cascade=foreground"]);
    site.all::<StatefulSet>().create(workload);
    site.await_members();
    let members = site.incarnations();
    assert_mentions(&site.restore("undo", spec.clone()).failed(Reason::AlreadyRestored).message, &["name"]);

    site.kubectl(&["delete", "kdb/before"]);
    assert!(site.all::<KanidmBackup>().list("").is_empty());
    site.start_backup("before", json!({}));
    let second = site.backup_reports("before", Reason::BackedUp).backup.unwrap().name;
    assert_mentions(&site.restore("again", spec).failed(Reason::AmbiguousBackup).message, &[&first, &second]);
    assert_eq!(site.incarnations(), members);
    site.assert_whole(&[A, C]);
}

#[test]
fn two_small_restores_do_not_push_out_the_undo_of_a_whole_one() {
    let site = Setup::members(1).start();
    site.make_mistake();
    site.restore("whole", json!({})).completed();
    for name in ["small", "smaller"] {
        site.login(0).delete_person(A).unwrap();
        site.restore(name, json!({"only": {"names": [A]}})).completed();
    }
    let status = Outcome::of(&mut kubectl_plugin(&site, &["status", "idm"]));
    assert_mentions(&status.log, &["smaller, small", "whole"]);
    site.restore("undo", json!({"source": {"previous": {"restoreName": "whole"}}})).completed();
    site.assert_whole(&[A, B]);
}
