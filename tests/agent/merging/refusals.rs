//! What a merge refuses, and that the live database is then as it was.

use serde_json::json;

use super::{Office, only};
use crate::job::*;

#[test]
fn a_selection_that_cannot_be_met_is_refused_with_the_way_out() {
    let office = Office::open();
    office.admin.set("person/bob", "mail", "team@example.com").unwrap();
    office.back_up();
    ["alice", "bob"].iter().for_each(|name| office.admin.delete_person(name).unwrap());
    ["alice", "carol"].iter().for_each(|name| office.admin.add_person(name).unwrap());
    office.admin.set("person/carol", "mail", "team@example.com").unwrap();

    let cases: [(_, _, &[_]); 8] = [
        (only(&["malory", "stuff"]), Reason::EntryNotFound, &["“malory”", "names are “mallory”", "“staff”"]),
        (json!({"except": ["malory"]}), Reason::EntryNotFound, &["in spec.except", "“mallory”"]),
        (only(&["carol"]), Reason::EntryNotFound, &["not in this backup", "history"]),
        (only(&["idm_acp_self_read"]), Reason::EntryNotFound, &["Only a whole restore"]),
        (only(&["mallory"]), Reason::NothingToRestore, &["changes nothing", "spec.keepCredentials: false"]),
        (json!({"only": {"names": ["bob"]}, "except": ["bob"]}), Reason::NothingToRestore, &[]),
        (only(&["alice"]), Reason::MergeConflict, &["the name “alice”", "Change or delete today's"]),
        (
            json!({"except": ["carol"]}),
            Reason::MergeConflict,
            &["backup's “bob”", "today's “carol”", "team@example.com"],
        ),
    ];
    for (selection, reason, parts) in cases {
        office.stage(selection).fails(reason, parts);
        assert_no_trace(office.server.folder());
    }
}

#[test]
fn a_worse_verification_and_a_lost_database_are_refused() {
    let mut office = Office::open();
    office.admin.delete_person("alice").unwrap();
    let stage = || office.stage(only(&["alice"]));

    let fail = "echo 'ERROR [error]: Err(MemberOfInvalid(7))'; exit 1";
    let mut allowed = stage().meddle("database verify", &format!("grep -q today.db $KANIDM_CONFIG || {{ {fail}; }}"));
    let Work::Stage(task) = &mut allowed.task.work else { unreachable!() };
    task.allow_failed_verify = true;
    allowed.fails(Reason::FailedVerify, &["worse than the live one", "MemberOfInvalid"]);
    let warnings = stage().meddle("database verify", fail).staged().warnings;
    assert!(warnings.concat().contains("The live database does too"), "{warnings:?}");

    office.server.kill();
    std::fs::write(office.server.db_path(), "").unwrap();
    office.stage(only(&["alice"])).fails(Reason::PrimaryUnusable, &["Restore the whole backup"]);
}

#[test]
fn a_conflict_that_arises_after_the_stage_leaves_the_old_database() {
    let mut office = Office::open();
    office.admin.delete_person("alice").unwrap();
    office.stage(only(&["alice"])).staged();
    office.admin.add_person("alice").unwrap();

    let mut job = Job::on(&office.server, "r", swap(Locking::Online)).armed();
    office.server.kill();
    job.fails(Reason::MergeConflict, &["the name “alice”"]);
    office.server.start();
    assert_eq!(Job::on(&office.server, "r", REVERT).reverted(), None);

    assert_eq!(office.server.login(&office.admin_password).has_person("alice"), Ok(true));
    assert!(!office.alice_logs_in(&office.alices_password));
    assert_at_most_remembered(office.server.folder());
}
