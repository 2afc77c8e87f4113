//! `database restore` and `database verify`, and how little their exit codes say.

use std::{fs, io::Write};

use flate2::write::GzEncoder;
use serde_json::json;

use crate::{
    database::{mentions, only_row, rows},
    sample::{PERSON, SAMPLE},
    support::server::{DOMAIN, Outcome, Server},
};

const RESTORED: &str = "Restore Success!";
const VERIFIED: &str = "Verification passed!";
const UNABLE: &str = "reload schema internal search failed";

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

pub fn minor_version() -> u32 {
    SAMPLE.backup["version"].as_str().unwrap().strip_prefix("1.").unwrap().parse().unwrap()
}

#[track_caller]
fn assert_verified_or_unable(verify: &Outcome) {
    let (code, words) = if minor_version() < 11 { (0, VERIFIED) } else { (1, UNABLE) };
    assert!(verify.code == Some(code) && verify.log.contains(words), "{verify:?}");
}

#[test]
fn the_domain_level_says_which_series_a_database_is_of() {
    let entries = SAMPLE.backup["entries"].as_array().unwrap().iter().map(|entry| &entry["ent"]["V3"]["attrs"]);
    let domain = entries.into_iter().find(|attributes| attributes.get("domain_name").is_some()).unwrap();
    assert_eq!(domain["version"], json!({"UI": [minor_version() + 4]}));
}

/// Runs `database restore` on a file of this name and content.
fn restore(server: &Server, name: &str, content: &[u8]) -> Outcome {
    let path = server.folder().join(name);
    fs::write(&path, content).unwrap();
    Outcome::of(server.command().args(["database", "restore"]).arg(path))
}

#[test]
fn a_restored_server_has_the_data_the_passwords_and_the_identity_of_the_backup() {
    let mut server = Server::new(DOMAIN);

    let log = restore(&server, "backup.json.gz", &gzip(&SAMPLE.json())).success();
    assert!(log.contains(RESTORED), "{log}");
    assert!(log.contains("no such table"), "a good restore logs an error too: {log}");
    assert_verified_or_unable(&server.run(["database", "verify"]));

    server.start();
    assert_eq!(server.login(&SAMPLE.password).people().unwrap(), [PERSON]);
    assert_eq!(server.certificate(), SAMPLE.certificate);
    assert_eq!(only_row(&server.db_path(), "db_did"), SAMPLE.backup["db_d_uuid"]);
}

#[test]
fn a_backup_restores_with_its_keyhandles_emptied() {
    let server = Server::new(DOMAIN);

    restore(&server, "backup.json", &SAMPLE.with("keyhandles", json!({}))).success();

    assert!(mentions(&server.db_path(), PERSON));
    assert!(rows(&server.db_path(), "keyhandles").is_empty());
}

#[test]
fn with_another_database_path_offline_commands_run_beside_the_live_server() {
    let server = Server::started();
    let password = server.reset_admin_password();
    let (backup, staged) = (server.folder().join("backup.json"), server.folder().join("staged.db"));
    fs::write(&backup, SAMPLE.json()).unwrap();

    for command in [&["restore", backup.to_str().unwrap()][..], &["reindex"]] {
        let mut kanidmd = server.command();
        Outcome::of(kanidmd.env("KANIDM_DB_PATH", &staged).arg("database").args(command)).success();
    }
    assert_verified_or_unable(&Outcome::of(
        server.command().env("KANIDM_DB_PATH", &staged).args(["database", "verify"]),
    ));

    assert!(mentions(&staged, PERSON));
    assert_eq!(server.login(&password).has_person(PERSON), Ok(false));
}

#[test]
fn restore_exits_zero_for_a_missing_file() {
    let server = Server::new(DOMAIN);
    let missing = server.folder().join("missing.json");

    let log = server.run(["database", "restore", missing.to_str().unwrap()]).success();

    assert!(!log.contains(RESTORED), "{log}");
    assert!(rows(&server.db_path(), "id2entry").is_empty());
}

#[test]
fn restore_makes_a_fresh_database_from_a_backup_with_no_entries() {
    let server = Server::new(DOMAIN);

    let log = restore(&server, "backup.json", &SAMPLE.with("entries", json!([]))).success();

    assert!(log.contains(RESTORED), "{log}");
    assert!(mentions(&server.db_path(), "idm_admin"));
    assert!(!mentions(&server.db_path(), PERSON));
}

#[test]
fn restore_claims_success_for_another_domains_backup_and_the_server_then_does_not_start() {
    let server = Server::new("other.example.org");

    let log = restore(&server, "backup.json", &SAMPLE.json()).success();

    assert!(log.contains(RESTORED), "{log}");
    assert_eq!(server.run(["server"]).code, Some(1));
}

#[test]
fn restore_refuses_another_series() {
    let server = Server::new(DOMAIN);

    let outcome = restore(&server, "backup.json", &SAMPLE.with("version", json!("1.6")));

    assert_eq!(outcome.code, Some(1));
    assert!(outcome.log.contains("MismatchedRestoreVersion"), "{}", outcome.log);
}

#[test]
fn restore_goes_by_the_name_and_takes_only_whole_bare_json() {
    let server = Server::new(DOMAIN);
    let plain = SAMPLE.json();
    let compressed = gzip(&plain);
    let with_bom = ["\u{feff}".as_bytes(), &plain].concat();

    for (name, content) in [
        ("gzip.json", &compressed[..]),
        ("plain.json.gz", &plain),
        ("UPPER.JSON.GZ", &compressed),
        ("bom.json", &with_bom),
        ("cut.json.gz", &compressed[..compressed.len() / 2]),
    ] {
        assert_eq!(restore(&server, name, content).code, Some(1), "{name}");
    }
}

#[test]
fn verify_exits_zero_when_it_cannot_open_the_database() {
    let server = Server::new(DOMAIN);
    fs::write(server.db_path(), "not a database ".repeat(1000)).unwrap();

    let log = server.run(["database", "verify"]).success();

    assert!(!log.contains(VERIFIED), "{log}");
}
