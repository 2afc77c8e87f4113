//! What a revert refuses in Staging, each with the nearest valid choice.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::json;

use super::{by_id, since};
use crate::{job::*, merging::Office};

#[test]
fn an_empty_window_an_early_time_and_an_unknown_id_name_or_attribute_are_refused() {
    let office = Office::open();
    let began = Timestamp::now();
    office.admin.set("person/alice", "displayname", "oops").unwrap();
    let id = office.log(json!({}))[0].id.to_string();
    let refuses = |fields, reason, parts: &[&str]| drop(office.revert_job("r", fields).fails(reason, parts));

    refuses(since(Timestamp::now()), Reason::NothingToRestore, &[&id]);
    refuses(json!({"revert": {"since": began, "until": began}}), Reason::NothingToRestore, &[&id]);
    let early =
        office.revert_job("r", since(began - SignedDuration::from_hours(1))).fails(Reason::BackupNotFound, &["oldest"]);
    refuses(json!({"revert": {"changes": [&id[1..]]}}), Reason::ChangeNotFound, &[&format!("The nearest is {id}")]);
    let narrowed = |field: &str, value| json!({"revert": {"since": began}, field: value});
    refuses(narrowed("attributes", json!(["display_name"])), Reason::UnknownAttribute, &["The nearest is displayname"]);
    refuses(narrowed("attributes", json!(["memberof"])), Reason::UnknownAttribute, &["member"]);
    refuses(narrowed("only", json!({"names": ["alise"]})), Reason::EntryNotFound, &["“alice”"]);
    office
        .stage(json!({"only": {"names": ["alice"]}, "attributes": ["mial"]}))
        .fails(Reason::UnknownAttribute, &["mail"]);
    office.stage(json!({"only": {"names": ["zz*"]}})).fails(Reason::EntryNotFound, &["zz*"]);
    assert_no_trace(office.server.folder());

    let advised = early.split("can be given is ").nth(1).unwrap().split(". ").next().unwrap();
    assert_eq!(office.revert_job("r", since(advised.parse().unwrap())).staged().changes.unwrap().modified, 1);
}

#[test]
fn a_result_that_breaks_a_rule_of_the_directory_is_refused() {
    let office = Office::open();
    let began = Timestamp::now();
    office.admin.set("person/alice", "name", "alicia").unwrap();
    office.desk().call(Method::POST, "person/bob/_unix", json!({}));
    office.admin.set("person/bob", "loginshell", "/bin/sh").and(office.admin.add_person("alice")).unwrap();
    let of = |attribute: &str| office.revert_job("r", json!({"revert": {"since": began}, "attributes": [attribute]}));
    of("name").fails(Reason::MergeConflict, &["would both have the name “alice”"]);
    of("gidnumber").fails(Reason::MergeConflict, &["“bob” would keep loginshell", "spec.except"]);
    office.revert_job("r", since(began)).staged();
}

#[test]
fn a_backup_that_cannot_be_read_is_named_and_stops_a_revert_by_time() {
    let office = Office::open();
    let began = Timestamp::now();
    office.admin.set("person/alice", "displayname", "oops").unwrap();
    let (line, damaged) = (office.log(json!({})).remove(0), office.keep_backup());
    fs::write(&damaged, &fs::read(&damaged).unwrap()[..900]).unwrap();
    let name = damaged.file_name().unwrap().to_str().unwrap();

    office.revert_job("r", since(began)).fails(Reason::BackupTruncated, &[name, "by their IDs"]);
    let staged = office.revert_job("r", by_id([&line])).staged();
    assert!(matches!(&staged.warnings[..], [only] if only.contains(name)), "{:?}", staged.warnings);
    office.keep_backup();
    let later = Timestamp::now();
    office.admin.set("person/bob", "displayname", "oops").unwrap();
    assert_eq!(office.revert_job("r2", since(later)).staged().warnings, [""; 0]);
}

#[test]
fn a_value_that_was_overwritten_before_any_backup_had_it_is_a_conflict() {
    let mut office = Office::open();
    office.admin.add_person("carol").unwrap();
    let began = Timestamp::now();
    ["alice", "carol"]
        .iter()
        .for_each(|name| office.admin.set(&format!("person/{name}"), "displayname", "oops").unwrap());
    assert_eq!(
        office.revert("r", since(began)).conflicts.names,
        ["carol (displayname): no backup has its earlier value"]
    );
    assert_eq!(["alice", "carol"].map(|name| office.value(name, "displayname")), ["alice", "oops"]);
}
