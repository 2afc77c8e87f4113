//! From the log to a revert, through the plugin and the manifest, while clients write.

use std::process::Command;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;

use crate::{
    harness::*,
    partial::while_writing,
    plugin::{as_restorer, with_users},
    support::{client::Session, server::Outcome, wait::wait_until},
};

const STAFF: [&str; 5] = ["user-0", "user-1", "user-2", "user-3", "user-4"];

/// Runs the command that the plugin has printed, as it stands.
pub fn paste(printed: &str) -> String {
    let command = printed.lines().find(|line| line.contains("kubectl kanidm-restore revert")).expect(printed);
    Outcome::of(Command::new("sh").env("PATH", search_path()).args(["-c", &format!("echo y | {command}")])).success()
}

#[track_caller]
fn id_of(log: &str, change: &str) -> String {
    let line = log.lines().find(|line| line.contains(change)).unwrap_or_else(|| panic!("no {change:?} in:\n{log}"));
    line.split_whitespace().next().unwrap().to_owned()
}

fn add_token(admin: &Session, label: &str) {
    let token = json!({"label": label, "expiry": null, "read_write": false});
    admin.call::<String>(Method::POST, "service_account/robot/_api_token", Some(token)).unwrap();
}

fn value(admin: &Session, person: &str, attribute: &str) -> String {
    admin.person(person).unwrap().unwrap().values(attribute).concat()
}

/// Returns when they began.
fn make_mistakes(site: &Site) -> Timestamp {
    let admin = site.login(0);
    admin.add_group("staff").and(admin.add_person("bob")).unwrap();
    STAFF.iter().for_each(|name| admin.add_person(name).and(admin.add_member("staff", name)).unwrap());
    admin.call::<Value>(Method::POST, "person/user-2/_unix", Some(json!({}))).unwrap();
    let robot = json!({"attrs": {"name": ["robot"], "displayname": ["robot"], "entry_managed_by": ["idm_admins"]}});
    admin.call::<Value>(Method::POST, "service_account", Some(robot)).unwrap();
    add_token(&admin, "rightful");
    site.back_up(BACKUP);

    let began = Timestamp::now();
    admin.call::<Value>(Method::DELETE, "group/staff/_attr/member", None).unwrap();
    admin.add_member("staff", "bob").unwrap();
    STAFF.iter().for_each(|name| admin.set(&format!("person/{name}"), "displayname", "oops").unwrap());
    admin.set("person/user-1", "name", "renamed").and(admin.set("person/user-2", "loginshell", "/bin/zsh")).unwrap();
    add_token(&admin, "intruder");
    admin.add_member("idm_admins", "robot").unwrap();
    admin.add_person("carol").and(admin.add_member("staff", "carol")).and(admin.delete_person("carol")).unwrap();
    began
}

fn assert_mended(admin: &Session) {
    assert_eq!(admin.members("staff").unwrap(), ["bob", "carol", "renamed", "user-0", "user-2", "user-3", "user-4"]);
    assert_eq!(["user-0", "renamed"].map(|name| value(admin, name, "displayname")), ["user-0", "user-1"]);
    assert_eq!(value(admin, "user-2", "loginshell"), "/bin/zsh");
    assert_eq!(admin.members("idm_admins").unwrap(), ["idm_admin"]);
    let tokens: Value = admin.call(Method::GET, "service_account/robot/_attr/api_token_session", None).unwrap();
    assert!(tokens.to_string().contains("rightful") && !tokens.to_string().contains("intruder"), "{tokens}");
}

fn mistakes_are_found_and_taken_back_alone(members: usize) {
    let site = with_users(Setup::members(members));
    let began = make_mistakes(&site);
    let acknowledged = while_writing(&site, || {
        let privileged = as_restorer(&site, &["log", "idm", "--privileged"]);
        assert_eq!(privileged.lines().filter(|line| line.ends_with("(privileged)")).count(), 2, "{privileged}");
        let [token, joined] =
            ["got an API token, intruder", "robot joined idm_admins"].map(|it| id_of(&privileged, it));
        let emptied =
            id_of(&as_restorer(&site, &["log", "idm", "--since", &began.to_string()]), "5 members left staff");
        let said = as_restorer(&site, &["revert", "idm", "--change", &token, &joined, &emptied, "--yes"]);
        assert_mentions(&said, &["memberships: robot in idm_admins", "count as one", "Completed:"]);
        assert!(!said.contains("Warning"), "{said}");

        let status = site.restore("names", json!({"source": {"local": {"fileName": null}}, "revert": {"since": began}, "attributes": ["displayname"]})).completed();
        assert_eq!((status.changes.unwrap().modified, status.warnings), (5, vec![]));
        assert_mentions(&paste(&as_restorer(&site, &["history", "idm", "carol"])), &["brought back: carol"]);
        (0..members).for_each(|ordinal| assert_mended(&site.login(ordinal)));

        site.add_person(members - 1, "dave");
        as_restorer(&site, &["undo", "idm", "--yes"]);
    });
    for admin in (0..members).map(|ordinal| site.login(ordinal)) {
        assert!(admin.has_person("dave").unwrap() && !admin.has_person("carol").unwrap());
        assert_eq!(value(&admin, "user-0", "displayname"), "user-0");
        acknowledged.iter().for_each(|name| wait_until(name, || admin.group(name).unwrap().is_some()));
    }
    assert!(!acknowledged.is_empty());
    let kept = [site.kubectl(&["get", "kdr,events", "-o", "yaml"]), site.operator_log()].concat();
    assert!(!kept.contains("oops"), "a value has been published");
    site.assert_tidy();
}

#[test]
fn on_one_member() {
    mistakes_are_found_and_taken_back_alone(1);
}

#[test]
fn on_three_members() {
    mistakes_are_found_and_taken_back_alone(3);
}

#[test]
fn a_revert_is_tried_rolled_back_and_rewound_like_any_restore() {
    let site = with_users(Setup::members(1));
    site.make_mistake();
    let change = id_of(&as_restorer(&site, &["log", "idm"]), &format!("{B} was created"));
    for verb in [&["diff"][..], &["revert", "--dry-run"]] {
        assert_mentions(&as_restorer(&site, &[verb, &["idm", "--change", &change]].concat()), &[B]);
    }
    let spec = json!({"revert": {"changes": [change]}});
    site.restore_until(Phase::Verifying, "cancelled", spec.clone()).delete();
    site.assert_not_restored();

    site.restore("mend", spec).completed();
    site.add_person(0, C);
    site.assert_people(&[A, C]);
    let kept = std::fs::read_dir(site.volume(0).join(".kanidm-restore/previous")).unwrap().next().unwrap().unwrap();
    let replaced = format!(".kanidm-restore/previous/{}/kanidm.db", kept.file_name().display());
    as_restorer(&site, &["run", "idm", "--backup", &replaced, "--yes"]);
    site.assert_whole(&[A, B]);
}
