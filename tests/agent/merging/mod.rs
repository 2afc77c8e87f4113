//! `only`, `except` and `keepCredentials`, from the stage to the server that starts on the result.

pub mod properties;
mod purging;
mod refusals;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    job::*,
    last_writes::one_way,
    servers::swap_in,
    support::{client::Session, pair::wait_for_person, server::Server},
};

/// A server with [`BACKUP`], taken when alice and bob were in staff, which may use the wiki.
pub struct Office {
    pub server: Server,
    pub admin: Session,
    pub admin_password: String,
    pub alices_password: String,
}

impl Office {
    pub fn open() -> Self {
        let server = Server::started();
        let admin_password = server.reset_admin_password();
        Self::on(server, admin_password)
    }

    pub fn on(server: Server, admin_password: String) -> Self {
        let admin = server.login(&admin_password);
        ["alice", "bob", "mallory"].iter().for_each(|name| admin.add_person(name).unwrap());
        admin.add_group("staff").unwrap();
        ["alice", "bob", "mallory"].iter().for_each(|name| admin.add_member("staff", name).unwrap());
        admin.add_oauth2_client("wiki").unwrap();
        admin.grant("wiki", "staff").unwrap();
        let alices_password = server.reset_password("alice");
        server.backup(BACKUP);
        Self { server, admin, admin_password, alices_password }
    }

    pub fn stage(&self, selection: Value) -> Job {
        Job::on(&self.server, "r", merge(selection))
    }

    /// Replaces [`BACKUP`].
    pub fn back_up(&self) {
        std::fs::remove_file(self.server.folder().join(BACKUP)).unwrap();
        self.server.backup(BACKUP);
    }

    #[track_caller]
    pub fn swap(&mut self) -> SwapOutcome {
        let outcome = swap_in(&mut self.server, "r").unwrap();
        self.admin = self.server.login(&self.admin_password);
        outcome
    }

    pub fn alice_logs_in(&self, password: &str) -> bool {
        self.server.client().login("alice", password).is_ok()
    }
}

/// `selection` has the fields of a spec.
pub fn merge(mut selection: Value) -> Work {
    (selection["targetRef"], selection["source"]) = (json!({"name": "idm"}), json!({"local": {}}));
    stage(|stage| stage.selection = serde_json::from_value::<KanidmRestoreSpec>(selection).unwrap().selection())
}

pub fn only(names: &[&str]) -> Value {
    json!({"only": {"names": names}})
}

#[test]
fn deleted_entries_come_back_whole_and_every_other_write_stays() {
    let mut office = Office::open();
    let uuid = |office: &Office| office.admin.person("alice").unwrap().unwrap().values("uuid").to_vec();
    let (before, grants) = (uuid(&office), office.admin.grants("wiki").unwrap());
    ["alice", "mallory"].iter().for_each(|name| office.admin.delete_person(name).unwrap());
    office.admin.delete_group("staff").unwrap();
    office.admin.add_person("carol").unwrap();

    let changes = office.stage(only(&["Alice", "staff@idm.example.com"])).staged().changes.unwrap();
    assert_eq!((changes.removed, changes.revived, changes.modified), (0, 2, 1));
    assert_eq!(changes.dropped_references.names, ["mallory in member of staff"]);
    assert_eq!(changes.security.memberships_regained.names, ["alice in staff", "bob in staff"]);
    office.admin.add_person("dave").unwrap();
    office.admin.set("person/bob", "displayname", "Robert").unwrap();
    office.swap();

    assert_eq!(office.admin.people().unwrap(), ["alice", "bob", "carol", "dave"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob"]);
    assert_eq!((uuid(&office), office.admin.grants("wiki").unwrap()), (before, grants));
    let bob = office.admin.person("bob").unwrap().unwrap();
    assert_eq!(bob.values("displayname"), ["Robert"]);
    assert!(bob.values("memberof").iter().any(|group| group.starts_with("staff@")));
    assert!(office.alice_logs_in(&office.alices_password));
    assert!(!office.server.log().contains("reindex"), "the indexes were rebuilt at boot");
    assert_eq!(
        files_under(&folder(office.server.folder(), "previous", "r")),
        ["changes.json", "kanidm.db", "outcome.json", "record.json"]
    );
}

#[test]
fn only_deleted_takes_what_was_missing_at_the_preview_and_is_not_excepted() {
    let mut office = Office::open();
    ["alice", "mallory"].iter().for_each(|name| office.admin.delete_person(name).unwrap());
    office.stage(json!({"only": {"deleted": true}, "except": ["mallory"]})).staged();
    office.admin.delete_person("bob").unwrap();
    office.swap();
    assert_eq!(office.admin.people().unwrap(), ["alice"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["alice"]);
}

#[test]
fn a_whole_restore_leaves_the_excepted_as_they_are_and_keeps_todays_credentials() {
    let mut office = Office::open();
    office.admin.delete_person("mallory").unwrap();
    office.admin.remove_member("staff", "bob").unwrap();
    ["carol", "dave"].iter().for_each(|name| office.admin.add_person(name).unwrap());
    office.admin.add_member("staff", "carol").unwrap();
    office.admin.set("person/alice", "displayname", "A mistake").unwrap();
    let selection = json!({"except": ["mallory", "bob", "carol"], "keepCredentials": true});

    let staged = office.stage(selection).staged();
    assert_eq!((staged.changes.unwrap().security, staged.admin_changed), (SecurityChanges::default(), false));
    let todays_password = office.server.reset_password("alice");
    office.admin.set("person/alice", "account_expire", "2999-01-01T00:00:00Z").unwrap();
    office.swap();

    assert_eq!(office.admin.people().unwrap(), ["alice", "bob", "carol"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "carol"]);
    let alice = office.admin.person("alice").unwrap().unwrap();
    assert_eq!([alice.values("displayname"), alice.values("account_expire")], [["alice"], ["2999-01-01T00:00:00Z"]]);
    assert!(office.alice_logs_in(&todays_password) && !office.alice_logs_in(&office.alices_password));
}

#[test]
fn a_changed_entry_goes_back_with_or_without_its_credentials() {
    for keeps in [true, false] {
        let mut office = Office::open();
        office.admin.set("person/alice", "name", "alicia").unwrap();
        let todays_password = office.server.reset_password("alicia");
        office.stage(json!({"only": {"names": ["alicia"]}, "keepCredentials": keeps})).staged();
        office.swap();
        let (old, new) = (&office.alices_password, &todays_password);
        let (right, wrong) = if keeps { (new, old) } else { (old, new) };
        assert!(office.alice_logs_in(right) && !office.alice_logs_in(wrong));
        assert_eq!(office.admin.person("alicia"), Ok(None));
    }
}

#[test]
fn entries_can_be_taken_from_the_database_that_a_restore_replaced() {
    let mut office = Office::open();
    ["carol", "dave"].iter().for_each(|name| office.admin.add_person(name).unwrap());
    Job::on(&office.server, "whole", stage(|_| {})).staged();
    swap_in(&mut office.server, "whole");

    let Work::Stage(mut stage) = merge(only(&["carol"])) else { unreachable!() };
    stage.origin = Origin::Previous(PreviousSource::default());
    Job::on(&office.server, "r", Work::Stage(stage)).staged();
    office.swap();
    assert_eq!(office.admin.people().unwrap(), ["alice", "bob", "carol", "mallory"]);
}

#[test]
fn the_swap_takes_in_what_only_a_secondary_has() {
    let (primary, mut secondary, password) = one_way();
    let mut office = Office::on(primary, password);
    office.admin.delete_person("alice").unwrap();
    office.admin.add_person("carol").unwrap();
    wait_for_person(&secondary, &office.admin_password, "carol");
    let watermark = office.stage(only(&["alice"])).staged().primary.watermark;

    let there = secondary.login(&office.admin_password);
    there.add_person("dave").unwrap();
    there.add_member("staff", "dave").unwrap();
    there.delete_person("mallory").unwrap();
    there.set("person/bob", "displayname", "Earlier").unwrap();
    there.set("person/bob", "legalname", "Robert").unwrap();
    // More than a termination message holds.
    (0..10).for_each(|n| there.add_group(&format!("team{n}")).unwrap());
    secondary.kill();
    office.admin.set("person/bob", "displayname", "Later").unwrap();
    let mut hand_over = Job::on(&secondary, "r", survey(|it| (it.compare_with, it.hand_over) = (watermark, true)));
    hand_over.task.member = "idm-1".into();
    let sealed = hand_over.surveyed().0.last_writes.unwrap();

    let work = Work::Swap(Swap { last_writes: vec!["idm-1".into()], ..swap_task(Locking::Online) });
    Job::on(&office.server, "r", work.clone()).fails(Reason::UnreplicatedWrites, &["idm-1"]);
    let mut swap = Job::on(&office.server, "r", work).offer(&paths::last_writes("idm-1"), sealed.0.as_bytes()).armed();
    office.server.kill();
    swap.swapped();
    office.server.start();

    let admin = office.server.login(&office.admin_password);
    assert_eq!(admin.people().unwrap(), ["alice", "bob", "carol", "dave"]);
    assert_eq!(admin.members("staff").unwrap(), ["alice", "bob", "dave"]);
    let bob: Value = admin.call(Method::GET, "person/bob", None).unwrap();
    assert_eq!([&bob["attrs"]["displayname"][0], &bob["attrs"]["legalname"][0]], ["Later", "Robert"]);
    office.server.kill();
    properties::assert_sound(&office.server, &office.server.db_path());
}
