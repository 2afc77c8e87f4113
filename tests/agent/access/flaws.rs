//! Data that the primary would serve, and no secondary would accept.

use std::fs::{self, File};

use flate2::read::GzDecoder;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::{
    job::*,
    merging::{Office, only},
    support::{
        pair::{Pair, wait_for_person, wait_for_refresh},
        server::Server,
    },
};

const NOBODY: &str = "abcdabcd-0000-0000-0000-000000000001";

fn pair() -> (Office, Server) {
    let Pair { primary, mut secondary, password } = Pair::started();
    secondary.kill();
    (Office::on(primary, password), secondary)
}

fn edit(entry: &mut Value, attribute: &str, value: Value) {
    let entry = &mut entry["ent"]["V3"];
    let state = &mut entry["changestate"]["V1Live"];
    state["changes"][attribute] = state["at"].clone();
    entry["attrs"][attribute] = value;
    entry["attrs"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
}

fn edit_backup(office: &Office, name: &str, attribute: &str, value: Value) {
    office.back_up();
    let path = office.server.folder().join(BACKUP);
    let mut backup: Value = serde_json::from_reader(GzDecoder::new(File::open(&path).unwrap())).unwrap();
    let mut entries = backup["entries"].as_array_mut().unwrap().iter_mut();
    edit(entries.find(|it| it["ent"]["V3"]["attrs"]["name"]["N8"][0] == name).unwrap(), attribute, value);
    fs::write(path, backup.to_string()).unwrap();
}

/// Gives alice a revoked session of a client that no longer exists.
fn plant_dormant_session(office: &mut Office) {
    office.server.stop();
    let database = Connection::open(office.server.db_path()).unwrap();
    let query = r#"SELECT id, data FROM id2entry WHERE instr(CAST(data AS TEXT), '"N8":["alice"]')"#;
    let (id, stored): (u32, Vec<u8>) = database.query_row(query, [], |row| row.try_into()).unwrap();
    let mut entry: Value = serde_json::from_slice(&stored).unwrap();
    let revoked = json!({"ra": entry["ent"]["V3"]["changestate"]["V1Live"]["at"]});
    let session = json!({"u": uuid::Uuid::max(), "e": revoked, "i": "2026-01-01T00:00:00Z", "r": NOBODY});
    edit(&mut entry, "oauth2_session", json!({"OZ": [{"V3": session}]}));
    database.execute("UPDATE id2entry SET data = ?2 WHERE id = ?1", (id, entry.to_string().into_bytes())).unwrap();
    drop(database);
    office.server.run(["database", "reindex"]).success();
    office.server.start();
    office.admin = office.server.login(&office.admin_password);
}

/// The secondary takes the primary's data whole, with its own identity.
fn assert_refreshes(office: &Office, secondary: &mut Server) {
    let database = Connection::open(secondary.db_path()).unwrap();
    let tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'keyhandles'";
    let tables: Vec<String> =
        database.prepare(tables).unwrap().query_map([], |row| row.get(0)).unwrap().flatten().collect();
    tables.iter().for_each(|table| database.execute_batch(&format!("DROP TABLE {table}")).unwrap());
    drop(database);
    secondary.start();
    wait_for_refresh(secondary);
    wait_for_person(secondary, &office.admin_password, "alice");
}

#[test]
fn a_dormant_session_is_dropped_in_silence_and_fails_no_backups_proof() {
    for spec in [json!({}), json!({"keepCredentials": false}), only(&["bob"])] {
        let (mut office, mut secondary) = pair();
        plant_dormant_session(&mut office);
        office.back_up();
        office.admin.delete_person("bob").unwrap();
        if spec == json!({}) {
            let (found, _) = Job::on(&office.server, "r", survey(|it| it.check_refresh = true)).surveyed();
            assert!(found.refresh_flaw.unwrap().contains(NOBODY));
            let (destination, occasion) = (Destination::Local(LocalDestination::default()), Occasion::Request);
            let work = Work::Backup(Box::new(Backup { destination, encryption: None, occasion, window: None }));
            let stored = Job::on(&office.server, "b", work).backed_up();
            assert_eq!((stored.flaw, stored.warnings), (None, vec![]));
        }

        assert_eq!(office.stage(spec).staged().warnings, [""; 0]);
        office.swap();
        assert_refreshes(&office, &mut secondary);
    }
}

#[test]
fn a_dangling_member_is_dropped_once_it_is_allowed() {
    let (mut office, mut secondary) = pair();
    office.admin.add_group("empty").unwrap();
    edit_backup(&office, "empty", "member", json!({"RF": [NOBODY]}));
    office.stage(json!({})).fails(Reason::FailedVerify, &["spec.allow"]);

    let staged = Job::on(&office.server, "r", stage(|stage| stage.allow_failed_verify = true)).staged();
    assert_eq!(staged.changes.unwrap().dropped_references.names, [format!("{NOBODY} in member of empty")]);
    office.swap();
    assert_refreshes(&office, &mut secondary);
}

#[test]
fn what_cannot_be_mended_is_refused_whatever_is_allowed() {
    let (office, _secondary) = pair();
    office.admin.set("person/bob", "mail", "bob@example.com").unwrap();
    for (attribute, value, finding) in [
        ("mail", json!({"EM": ["bob@example.com", ["bob@example.com"]]}), "the same name, mail address"),
        ("displayname", Value::Null, "displayname"),
        ("oauth2_rs_basic_secret", json!({"RU": ["secret"]}), "oauth2_rs_basic_secret"),
        ("sync_parent_uuid", json!({"RF": [NOBODY]}), "does not exist"),
    ] {
        edit_backup(&office, "alice", attribute, value);
        let allowed = stage(|stage| (stage.allow_failed_verify, stage.selection.keep_credentials) = (true, false));
        Job::on(&office.server, "r", allowed).fails(Reason::FailedVerify, &["No secondary would accept", finding]);
        assert_no_trace(office.server.folder());
    }
}
