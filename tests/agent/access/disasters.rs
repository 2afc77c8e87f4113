//! A restore needs nothing set, whatever has become of the live database.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::secrets::Kind;
use crate::{
    job::*,
    merging::{Office, merge},
};

#[test]
fn without_todays_data_the_credentials_are_the_backups_and_every_session_has_ended() {
    let cases: [(fn(&mut Office), _); 3] = [
        (|office| fs::remove_file(office.server.db_path()).unwrap(), "missing or damaged"),
        (|office| fs::write(office.server.db_path(), [0xff; 9000]).unwrap(), "missing or damaged"),
        (
            |office| {
                fs::remove_file(office.server.db_path()).unwrap();
                office.server.start();
                office.server.reset_admin_password();
                office.server.kill();
            },
            "another installation",
        ),
    ];
    for (disaster, cause) in cases {
        let mut office = Office::open();
        let secrets = office.one_of_each();
        office.back_up();
        office.server.stop();
        ["db-wal", "db-shm"]
            .iter()
            .for_each(|side| drop(fs::remove_file(office.server.db_path().with_extension(side))));
        disaster(&mut office);

        let Work::Stage(stage) = merge(json!({})) else { unreachable!() };
        let staged =
            Job::on(&office.server, "r", Work::Stage(Box::new(Stage { needs_preview: true, ..*stage }))).staged();
        assert_eq!(staged.credentials, Some(Credentials::FromBackup));
        assert!(staged.warnings[0].contains(cause), "{:?}", staged.warnings);
        Job::on(&office.server, "r", swap(Locking::Stopped)).swapped();
        office.server.start();
        office.admin = office.server.login(&office.admin_password);
        for secret in &secrets {
            assert_eq!(
                office.desk().works(secret),
                !matches!(secret.kind, Kind::Session | Kind::ResetLink),
                "{:?}",
                secret.kind
            );
        }
    }
}

#[test]
fn a_garbled_entry_stops_only_a_restore_that_waits_for_its_preview_and_costs_no_other_account_its_credentials() {
    let mut office = Office::open();
    let new_password = office.server.reset_password("alice");
    office.server.stop();
    let garble = r#"UPDATE id2entry SET data = x'7b' WHERE instr(CAST(data AS TEXT), '"N8":["mallory"]')"#;
    assert_eq!(Connection::open(office.server.db_path()).unwrap().execute(garble, []), Ok(1));

    let judged = stage(|stage| stage.needs_preview = true);
    Job::on(&office.server, "r", judged).fails(Reason::ComparisonFailed, &["The live database cannot be read"]);
    assert_no_trace(office.server.folder());

    let staged = office.stage(json!({})).staged();
    assert_eq!((staged.changes, staged.credentials), (None, Some(Credentials::Kept)));
    assert!(staged.warnings[0].contains("1 entries that cannot be read"), "{:?}", staged.warnings);
    Job::on(&office.server, "r", swap(Locking::Stopped)).swapped();
    office.server.start();
    assert!(office.alice_logs_in(&new_password));
    assert_eq!(office.server.login(&office.admin_password).has_person("mallory"), Ok(true));
}

#[test]
fn a_database_that_is_made_afresh_after_the_preview_takes_nothing_out_of_the_restore() {
    let mut office = Office::open();
    let new_password = office.server.reset_password("alice");
    office.stage(json!({})).staged();
    office.server.stop();
    ["db", "db-wal", "db-shm"]
        .iter()
        .for_each(|side| drop(fs::remove_file(office.server.db_path().with_extension(side))));
    office.server.start();

    assert_eq!(office.swap().credentials, Credentials::Kept);
    assert_eq!(office.admin.people().unwrap(), ["alice", "bob", "mallory"]);
    assert!(office.alice_logs_in(&new_password));
}
