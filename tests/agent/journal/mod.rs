//! The journal: from the sidecar beside a server to the server that starts on a moment of it.

mod faults;
mod format;
mod properties;
mod sidecar;
mod storing;

use std::{fs, process::Command};

use jiff::Timestamp;
use serde_json::{Value, json};

use self::sidecar::*;
use crate::{
    access::secrets::Kind,
    backing_up::backup,
    job::*,
    merging::{Office, merge, only, properties::assert_sound},
    reverting::{by_id, messages},
    servers::swap_in,
    support::server::{Outcome, Server},
};

/// With a journal, and one backup that knows of it.
fn journaled(office: Office) -> (Office, Sidecar) {
    fs::remove_file(office.server.folder().join(BACKUP)).unwrap();
    let sidecar = Sidecar::beside(&office.server);
    backup(&office.server, json!({})).backed_up();
    (office, sidecar)
}

fn restore(server: &Server, name: &str, at: Option<Timestamp>, fields: Value) -> Job {
    let Work::Stage(stage) = merge(fields) else { unreachable!() };
    Job::on(server, name, Work::Stage(Stage { origin: Origin::Local(LocalSource::default()), at, ..*stage }.into()))
}

/// A new installation that has nothing of the old one but its backups and journal.
fn successor(old: &Server) -> Server {
    let new = Server::started();
    Outcome::of(Command::new("cp").arg("-a").arg(old.folder().join("backups")).arg(new.folder())).success();
    new
}

#[test]
fn a_moment_between_two_writes_is_restored_whole_or_in_part() {
    let (mut office, sidecar) = journaled(Office::open());
    office.admin.add_person("carol").unwrap();
    office.admin.add_member("staff", "carol").unwrap();
    office.admin.set("person/bob", "displayname", "Good").unwrap();
    // Kanidm's own backup is newer, and knows nothing of the journal.
    office.keep_backup();
    let good = sidecar.catch_up();
    office.admin.set("person/bob", "displayname", "Bad").unwrap();
    office.admin.delete_person("carol").unwrap();
    office.admin.add_person("dave").unwrap();
    sidecar.catch_up();

    let staged = restore(&office.server, "part", Some(good), only(&["carol"])).staged();
    assert_eq!((staged.warnings, staged.backup.journal.unwrap().at), (vec![], good));
    swap_in(&mut office.server, "part");
    let admin = office.server.login(&office.admin_password);
    assert_eq!(admin.people().unwrap(), ["alice", "bob", "carol", "dave", "mallory"]);

    assert_eq!(restore(&office.server, "r", Some(good), json!({})).staged().warnings, [""; 0]);
    office.swap();
    assert_eq!(office.admin.people().unwrap(), ["alice", "bob", "carol", "mallory"]);
    assert_eq!(office.admin.members("staff").unwrap(), ["alice", "bob", "carol", "mallory"]);
    assert_eq!(office.value("bob", "displayname"), "Good");
    assert!(!sidecar.log().contains("WARN") && !sidecar.log().contains("carol"), "{}", sidecar.log());
    office.server.kill();
    assert_sound(&office.server, &office.server.db_path());
}

#[test]
fn with_live_data_and_no_time_it_is_the_backup_that_is_restored() {
    let (office, sidecar) = journaled(Office::open());
    office.admin.delete_person("bob").unwrap();
    sidecar.catch_up();
    let staged = restore(&office.server, "r", None, json!({})).staged();
    assert_eq!((staged.backup.journal, staged.changes.unwrap().accounts.revived.names), (None, vec!["bob".to_owned()]));
}

#[test]
fn a_database_that_is_damaged_under_its_running_server_counts_as_lost() {
    let (office, sidecar) = journaled(Office::open());
    office.admin.add_person("carol").unwrap();
    let last_write = Timestamp::now();
    office.admin.add_person("dave").unwrap();
    sidecar.catch_up();
    drop(sidecar);
    let list = || {
        let list = Work::List(Origin::Local(LocalSource::default()).into());
        let Report::Listed { backups, installation, .. } = Job::on(&office.server, "l", list).finish() else {
            panic!("no list")
        };
        (installation.is_some(), backups[0].journal_until)
    };
    assert_eq!(list(), (true, None));

    // The domain's UUID can still be read, and no entry.
    let damage = "PRAGMA writable_schema = ON; UPDATE sqlite_schema SET rootpage = 2 WHERE name = 'id2entry'";
    Outcome::of(Command::new("sqlite3").arg(office.server.db_path()).args([".dbconfig defensive off", damage]))
        .success();
    let (is_there, listed) = list();
    assert!(!is_there && listed > Some(last_write), "{listed:?}");
    let staged = restore(&office.server, "r", None, json!({})).staged();
    assert_eq!(staged.backup.journal.map(|journal| journal.at.as_second()), listed.map(|at| at.as_second()));
}

#[test]
fn after_a_disaster_the_last_writes_and_revocations_hold_whichever_moment_is_restored() {
    let mut office = Office::of_a_while_ago();
    office.desk().add_service_account("robot");
    let [revoked, kept] = [(); 2].map(|()| office.desk().make("robot", Kind::ApiToken));
    office.catch_up();
    let (office, sidecar) = journaled(office);
    office.admin.add_person("carol").unwrap();
    let earlier = sidecar.catch_up();
    office.desk().revoke(&revoked);
    let password = office.server.reset_password("alice");
    office.admin.add_person("dave").unwrap();
    sidecar.catch_up();

    for (at, has_dave) in [(None, true), (Some(earlier), false)] {
        let mut server = successor(&office.server);
        let staged = restore(&server, "r", at, json!({})).staged();
        assert!(staged.warnings.iter().any(|it| it.contains("as the journal last had them")), "{:?}", staged.warnings);
        assert_eq!(files_under(&folder(server.folder(), "staging", "r")), ["choice.json", "kanidm.db", "staged.json"]);
        swap_in(&mut server, "r");
        let admin = server.login(&office.admin_password);
        assert_eq!((admin.has_person("carol"), admin.has_person("dave")), (Ok(true), Ok(has_dave)));
        let desk = crate::access::secrets::Desk { server: &server, admin: &admin };
        assert_eq!((desk.works(&revoked), desk.works(&kept)), (false, true));
        assert!(server.client().login("alice", &password).is_ok());
    }
}

#[test]
fn after_a_disaster_an_earlier_backup_that_is_named_is_not_brought_forward() {
    let (office, sidecar) = journaled(Office::open());
    let first = files_under(&office.server.folder().join("backups")).remove(0);
    office.admin.add_person("carol").unwrap();
    let second = backup(&office.server, json!({})).backed_up().file.name;
    office.admin.add_person("dave").unwrap();
    sidecar.catch_up();

    let server = successor(&office.server);
    let comes_back = |name: &str| {
        let origin = Origin::Local(LocalSource { file_name: Some(name.into()), before: None });
        let staged = Job::on(&server, "r", stage(|it| (it.origin, it.dry_run) = (origin, true))).staged();
        staged.changes.unwrap().accounts.revived.names
    };
    assert_eq!(comes_back(&first), ["alice", "bob", "mallory"]);
    assert_eq!(comes_back(&second), ["alice", "bob", "carol", "dave", "mallory"]);
}

#[test]
fn the_log_has_each_write_and_a_revert_takes_back_one_of_two_to_an_attribute() {
    let (mut office, sidecar) = journaled(Office::open());
    for name in ["One", "Two"] {
        office.admin.set("person/bob", "displayname", name).unwrap();
        sidecar.catch_up();
        // Kanidm's own backup knows nothing of the journal.
        office.keep_backup();
    }
    office.admin.remove_member("staff", "alice").unwrap();
    sidecar.catch_up();
    office.admin.add_member("staff", "alice").unwrap();
    sidecar.catch_up();

    let log = office.log(json!({}));
    let expected = [
        r#"bob: displayname was changed from "bob" to "One""#,
        r#"bob: displayname was changed from "One" to "Two""#,
        "alice left staff",
        "alice joined staff",
    ];
    assert_eq!(messages(&log), expected);
    office.revert("r", by_id([&log[1]]));
    assert_eq!(office.value("bob", "displayname"), "One");

    sidecar.catch_up();
    let log = office.log(json!({}));
    assert!(messages(&log).contains(&"the database was restored"), "{:?}", messages(&log));
    assert_eq!(messages(&log).iter().filter(|it| it.starts_with("bob")).count(), 3, "{:?}", messages(&log));
}

#[test]
fn each_side_of_a_restore_and_of_a_change_of_primary_has_its_own_state() {
    let (mut office, mut sidecar) = journaled(Office::open());
    let mut moments = Vec::new();
    let mut capture = |office: &Office, sidecar: &Sidecar, person: &str| {
        office.admin.add_person(person).unwrap();
        moments.push((sidecar.settle(), live_entries(&office.server)));
    };
    capture(&office, &sidecar, "before");
    restore(&office.server, "r", None, json!({})).staged();
    office.swap();
    capture(&office, &sidecar, "after");

    // Another member's volume has no state of the journal's.
    sidecar.kill();
    let between = Timestamp::now();
    fs::remove_dir_all(office.server.folder().join(".kanidm-restore/journal")).unwrap();
    office.admin.delete_person("bob").unwrap();
    sidecar.start().catch_up();
    capture(&office, &sidecar, "elsewhere");

    // The volume that vouched for the quiet after the second moment has gone.
    let refusal = at(&office.server, between).unwrap_err();
    assert_eq!(refusal.reason, Reason::TimeNotInJournal);
    moments[1].0 = offered(&refusal)[0];
    for (number, (time, expected)) in moments.iter().enumerate() {
        assert_same(&at(&office.server, *time).unwrap(), expected, &format!("moment {number}"));
    }
}

#[test]
fn a_journal_that_began_after_the_last_backup_needs_no_new_one() {
    let office = Office::open();
    let taken_at = backup(&office.server, json!({})).backed_up().file.taken_at;
    office.admin.delete_person("bob").unwrap();
    let unwatched = Timestamp::now();
    assert!(at(&office.server, unwatched).unwrap_err().message.contains("no journal"));
    let sidecar = Sidecar::beside(&office.server);
    office.admin.add_person("carol").unwrap();
    let (now, expected) = (sidecar.settle(), live_entries(&office.server));

    assert_same(&at(&office.server, now).unwrap(), &expected, "now");
    assert_same(
        &replayed(office.server.folder(), None, &::storage::Identities::none("")).unwrap(),
        &expected,
        "the end",
    );
    let nearest = offered(&at(&office.server, unwatched).unwrap_err());
    assert!(nearest[0] == taken_at && unwatched < nearest[1], "{nearest:?}");
    nearest.iter().for_each(|time| drop(at(&office.server, *time).unwrap()));
    let future = at(&office.server, now + jiff::SignedDuration::from_hours(1)).unwrap_err();
    assert!(future.message.contains("after the journal's end") && offered(&future)[0] >= now, "{future}");
}

#[test]
fn real_server_only_an_upgrade_from_the_earlier_series_begins_a_chain_and_both_sides_of_it_are_restored() {
    let Some(earlier) = std::env::var_os("KANIDMD_EARLIER") else { panic!("set KANIDMD_EARLIER") };
    let mut server = Server::new(crate::support::server::DOMAIN);
    server.program = earlier.clone().into();
    server.start();
    let password = server.reset_admin_password();
    let sidecar = Sidecar::beside(&server);
    let mut job = backup(&server, json!({}));
    job.task.server.program = Some(earlier.clone().into());
    job.backed_up();
    server.login(&password).add_person("before").unwrap();
    let before = sidecar.settle();
    server.stop();
    server.program = crate::support::server::kanidmd();
    server.start();
    server.login(&password).add_person("after").unwrap();
    let after = sidecar.settle();
    server.login(&password).add_person("mistake").unwrap();
    assert!(sidecar.log().contains("Kanidm was upgraded"), "{}", sidecar.log());

    restore(&server, "r", Some(after), json!({})).staged();
    swap_in(&mut server, "r");
    assert_eq!(server.login(&password).people().unwrap(), ["after", "before"]);
    restore(&server, "r2", Some(before), json!({})).fails(Reason::WrongVersion, &["spec.backupImage"]);
    restore(&server, "r2", Some(before), json!({})).prepared_by(earlier.into()).staged();
    swap_in(&mut server, "r2");
    assert_eq!(server.login(&password).people().unwrap(), ["before"]);
}
