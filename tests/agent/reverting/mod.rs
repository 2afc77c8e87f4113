//! The log, and taking back some of it: from the backups to the server that starts on the result.

mod credentials;
mod history;
mod properties;
mod real_server_only;
mod refusals;

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use model::{LogLine, read_lines};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    access::{revoked::undo, secrets::Kind},
    job::*,
    merging::{Office, merge, only, properties::assert_sound},
};

impl Office {
    /// `fields` are those of a spec.
    fn log_job(&self, mut fields: Value) -> Job {
        (fields["targetRef"], fields["source"]) = (json!({"name": "idm"}), json!({"local": {}}));
        let spec: KanidmRestoreSpec = serde_json::from_value(fields).unwrap();
        let (origin, diff) = (Origin::Local(LocalSource::default()), Some(DiffTo::Report { recipient: None }));
        let (selection, log) = (spec.selection(), spec.log.unwrap_or_default());
        let task = History { origin, revisions: selection.only.is_some(), selection, log, age_keys: None, diff };
        Job::on(&self.server, "log", Work::History(task.into()))
    }

    #[track_caller]
    pub fn log(&self, fields: Value) -> Vec<LogLine> {
        let report = self.log_job(fields).finish();
        let Report::Traced { diff: Some(diff), warnings, .. } = report else { panic!("no log: {report:?}") };
        assert_eq!(warnings, [""; 0]);
        read_lines(&STANDARD.decode(diff).unwrap()).unwrap()
    }

    pub fn keep_backup(&self) -> std::path::PathBuf {
        self.server.backup(&format!("backup-{}.json.gz", Timestamp::now()))
    }

    fn revert_job(&self, name: &str, fields: Value) -> Job {
        let Work::Stage(stage) = merge(fields) else { unreachable!() };
        Job::on(
            &self.server,
            name,
            Work::Stage(Stage { origin: Origin::Local(LocalSource::default()), ..*stage }.into()),
        )
    }

    /// Stages it and swaps it in. Returns the preview.
    #[track_caller]
    fn go_through(&mut self, mut job: Job) -> Changes {
        let staged = job.staged();
        assert!(staged.is_partial);
        assert_eq!(staged.warnings, [""; 0]);
        crate::servers::swap_in(&mut self.server, &job.task.restore.name);
        assert!(!self.server.log().contains("reindex"), "the indexes were rebuilt at boot");
        self.server.kill();
        assert_sound(&self.server, &self.server.db_path());
        self.server.start();
        self.admin = self.server.login(&self.admin_password);
        staged.changes.unwrap()
    }

    #[track_caller]
    pub fn revert(&mut self, name: &str, fields: Value) -> Changes {
        self.go_through(self.revert_job(name, fields))
    }

    #[track_caller]
    fn undo(&mut self, name: &str, fields: Value) -> Changes {
        self.go_through(Job::on(&self.server, name, undo(fields)))
    }

    pub fn value(&self, person: &str, attribute: &str) -> String {
        self.admin.person(person).unwrap().unwrap().values(attribute).join(", ")
    }
}

pub fn messages(lines: &[LogLine]) -> Vec<&str> {
    lines.iter().map(|line| line.message.as_str()).collect()
}

pub fn by_id<'a>(lines: impl IntoIterator<Item = &'a LogLine>) -> Value {
    json!({"revert": {"changes": Vec::from_iter(lines.into_iter().map(|line| &line.id))}})
}

fn since(time: Timestamp) -> Value {
    json!({"revert": {"since": time}})
}

#[test]
fn the_log_says_what_happened_in_order_and_its_ids_outlast_later_writes_and_backups() {
    let office = Office::open();
    assert!(office.alice_logs_in(&office.alices_password));
    office.admin.set("person/alice", "displayname", "Alice A.").unwrap();
    office.keep_backup();
    office.admin.set("person/bob", "name", "robert").unwrap();
    office.admin.delete_person("mallory").unwrap();
    office.admin.add_person("carol").unwrap();
    office.admin.add_member("staff", "carol").unwrap();
    let first = office.log(json!({}));
    let expected = [
        r#"alice: displayname was changed from "alice" to "Alice A.""#,
        "bob was renamed to robert",
        "mallory was deleted",
        "carol was created",
        "carol joined staff",
    ];
    assert_eq!(messages(&first), expected);

    office.admin.remove_member("staff", "alice").unwrap();
    office.keep_backup();
    let second = office.log(json!({}));
    assert!(first.iter().all(|line| second.iter().any(|it| (&it.id, &it.message) == (&line.id, &line.message))));
    assert_eq!(
        messages(&office.log(json!({"log": {"window": {"since": first[1].time, "until": first[2].time}}}))),
        expected[1..3]
    );
    assert_eq!(messages(&office.log(json!({"only": {"names": ["c*"]}}))), expected[3..]);
    assert_eq!(messages(&office.log(json!({"attributes": ["Name"]}))), expected[1..2]);
}

#[test]
fn an_emptied_group_gets_its_members_back_and_keeps_whoever_has_joined_since() {
    for has_backup_between in [true, false] {
        let mut office = Office::open();
        let people = ["p1", "p2", "p3"];
        people
            .iter()
            .for_each(|name| office.admin.add_person(name).and(office.admin.add_member("staff", name)).unwrap());
        office.admin.add_person("newcomer").unwrap();
        office.keep_backup();
        let began = Timestamp::now();
        office.desk().remove("group/staff", "member");
        let window = json!({"revert": {"since": began, "until": Timestamp::now()}});
        if has_backup_between {
            office.keep_backup();
        }
        office.admin.add_member("staff", "newcomer").unwrap();

        let log = office.log(json!({"log": {"window": {"since": began}}}));
        assert_eq!(messages(&log).len(), 2, "{log:?}");
        let emptied =
            log.iter().find(|it| it.message == "6 members left staff: alice, bob, mallory and 3 more").unwrap();
        if !has_backup_between {
            office.revert_job("r", window.clone()).fails(Reason::NothingToRestore, &[emptied.id.as_str()]);
        }
        let changes = office.revert("r", if has_backup_between { window } else { by_id([emptied]) });
        assert_eq!((changes.security.memberships_regained.count, changes.lost), (6, LostChanges::default()));
        assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob", "mallory", "newcomer", "p1", "p2", "p3"]);
    }
}

#[test]
fn overwritten_names_go_back_and_a_rename_a_shell_and_a_later_edit_stay() {
    for is_revert in [true, false] {
        let mut office = Office::open();
        let people: Vec<_> = (0..40).map(|number| format!("user-{number:02}")).collect();
        people.iter().for_each(|name| office.admin.add_person(name).unwrap());
        office.desk().call(Method::POST, "person/user-02/_unix", json!({}));
        office.back_up();
        let began = Timestamp::now();
        people.iter().for_each(|name| office.admin.set(&format!("person/{name}"), "displayname", "oops").unwrap());
        office.admin.set("person/user-01", "name", "renamed").unwrap();
        office.admin.set("person/user-02", "loginshell", "/bin/zsh").unwrap();
        assert_eq!(
            office.log(json!({}))[0].message,
            "displayname was changed 40 times: user-00, renamed, user-02 and 37 more"
        );

        let mut job = match is_revert {
            true => office.revert_job("r", json!({"revert": {"since": began}, "attributes": ["displayname"]})),
            false => office.stage(json!({"only": {"names": ["user-*"]}, "attributes": ["displayname"]})),
        };
        assert_eq!(job.staged().changes.unwrap().modified, 40);
        office.admin.set("person/user-03", "displayname", "Mended by hand").unwrap();
        let changes = office.swap().changes.unwrap();
        assert_eq!(changes.conflicts.names, ["user-03 (displayname): it has changed again since"]);
        let names = ["user-00", "renamed", "user-03", "user-39"].map(|name| office.value(name, "displayname"));
        assert_eq!(names, ["user-00", "user-01", "Mended by hand", "user-39"]);
        assert_eq!(office.value("user-02", "loginshell"), "/bin/zsh");
    }
}

#[test]
fn an_intruders_membership_and_token_are_shown_and_go_and_the_rightful_token_stays() {
    let mut office = Office::of_a_while_ago();
    office.desk().add_service_account("robot");
    let rightful = office.desk().make("robot", Kind::ApiToken);
    office.back_up();
    let intruders = office.desk().make("robot", Kind::ApiToken);
    office.admin.add_member("idm_admins", "robot").unwrap();
    office.admin.add_member("staff", "robot").unwrap();
    office.desk().make("bob", Kind::SshKey);

    let log = office.log(json!({"log": {"privileged": true}}));
    let id = crate::access::secrets::claim(&intruders.text, "token_id");
    assert_eq!(messages(&log), [&format!("robot got an API token, ci ({id})"), "robot joined idm_admins"]);
    office.revert("r", by_id(&log));
    office.catch_up();
    assert!(office.desk().works(&rightful) && !office.desk().works(&intruders));
    assert_eq!(office.admin.members("idm_admins").unwrap(), ["idm_admin"]);
    assert!(office.admin.members("staff").unwrap().contains(&"robot".to_owned()));
}

#[test]
fn an_entry_that_no_backup_has_comes_back_from_the_recycle_bin_with_its_groups_and_password() {
    for is_revert in [true, false] {
        let mut office = Office::open();
        office.admin.add_person("carol").and(office.admin.add_member("staff", "carol")).unwrap();
        let password = office.server.reset_password("carol");
        let began = Timestamp::now();
        office.admin.delete_person("carol").unwrap();

        let job = if is_revert { office.revert_job("r", since(began)) } else { office.stage(only(&["carol"])) };
        assert_eq!(office.go_through(job).accounts.revived.names, ["carol"]);
        assert!(office.value("carol", "memberof").contains("staff@"));
        office.server.client().login("carol", &password).unwrap();
    }
}

#[test]
fn a_deleted_group_comes_back_with_its_references_even_once_it_is_purged() {
    for days in [0, 20] {
        let mut office = Office::open();
        let (grants, began) = (office.admin.grants("wiki").unwrap(), Timestamp::now());
        office.admin.delete_group("staff").and(office.admin.delete_person("bob")).unwrap();
        office.keep_backup();
        (0..days / 10).for_each(|_| office.server.restart_days_later(10));
        office.admin = office.server.login(&office.admin_password);
        assert_eq!(messages(&office.log(json!({}))), ["staff was deleted", "bob was deleted"]);

        office.revert("r", since(began));
        assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob", "mallory"]);
        assert_eq!(office.admin.grants("wiki").unwrap(), grants);
    }
}

#[test]
fn a_created_entry_goes_to_the_recycle_bin_and_an_undo_brings_it_back() {
    let mut office = Office::open();
    let began = Timestamp::now();
    office.admin.add_person("carol").and(office.admin.add_member("staff", "carol")).unwrap();
    let password = office.server.reset_password("carol");
    assert_eq!(office.revert("r", since(began)).accounts.removed.names, ["carol"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob", "mallory"]);
    assert_eq!(office.admin.person("carol"), Ok(None));

    office.undo("u", json!({}));
    assert!(office.value("carol", "memberof").contains("staff@"));
    office.server.client().login("carol", &password).unwrap();
}

#[test]
fn the_undo_of_a_partial_restore_keeps_what_was_written_since() {
    let mut office = Office::open();
    ["alice", "mallory"].iter().for_each(|name| office.admin.delete_person(name).unwrap());
    office.go_through(office.stage(only(&["alice", "mallory"])));
    office.admin.add_person("carol").and(office.admin.add_member("staff", "carol")).unwrap();

    assert_eq!(office.undo("u", json!({"except": ["mallory"]})).accounts.removed.names, ["alice"]);
    assert_eq!(office.admin.people().unwrap(), ["bob", "carol", "mallory"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["bob", "carol", "mallory"]);
    office.undo("uu", json!({}));
    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob", "carol", "mallory"]);
}

#[test]
fn a_rename_and_a_posix_extension_go_back_with_what_follows_from_them() {
    let mut office = Office::open();
    let began = Timestamp::now();
    office.admin.set("person/alice", "name", "alicia").unwrap();
    office.desk().call(Method::POST, "person/bob/_unix", json!({"shell": "/bin/sh"}));
    office.revert("r", since(began));
    assert_eq!(office.value("alice", "spn"), "alice@idm.example.com");
    assert!(office.alice_logs_in(&office.alices_password) && !office.value("bob", "class").contains("posix"));
}
