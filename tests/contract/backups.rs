//! What a backup holds, and how it is written.

use std::fs;

use serde_json::json;

use crate::{
    database::only_row,
    sample::{SAMPLE, read_gzip},
    support::server::{DOMAIN, Server},
};

const DOMAIN_ENTRY: &str = "00000000-0000-0000-0000-ffffff000025";

#[test]
fn a_backup_is_one_object_with_seven_fields() {
    let mut fields: Vec<_> = SAMPLE.backup.as_object().unwrap().keys().collect();
    fields.sort();

    assert_eq!(fields, ["db_d_uuid", "db_s_uuid", "db_ts_max", "entries", "keyhandles", "repl_meta", "version"]);
}

#[test]
fn a_backup_names_the_series_of_the_server() {
    let version = Server::new(DOMAIN).run(["version"]).success();
    let series = SAMPLE.backup["version"].as_str().unwrap();

    assert_eq!(series.split('.').count(), 2);
    assert!(version.starts_with(&format!("kanidmd {series}.")), "{version}");
}

#[test]
fn the_domain_is_in_an_entry_with_a_fixed_uuid() {
    let entries = SAMPLE.backup["entries"].as_array().unwrap();
    let mut attributes = entries.iter().map(|entry| &entry["ent"]["V3"]["attrs"]);
    let domain = attributes.find(|entry| entry["uuid"]["UU"] == json!([DOMAIN_ENTRY])).unwrap();
    assert_eq!(domain["domain_name"], json!({"N8": [DOMAIN]}));
}

#[test]
fn a_backup_of_a_running_server_is_gzip_by_any_name_and_carries_its_identity() {
    let server = Server::started();
    let backup = read_gzip(&server.backup("backup.json"));

    let carried: Vec<_> = backup["keyhandles"].as_object().unwrap().values().collect();
    assert!(carried == [&only_row(&server.db_path(), "keyhandles")], "another identity");
    assert_eq!(backup["db_d_uuid"], only_row(&server.db_path(), "db_did"));
}

#[test]
fn backup_exits_zero_and_writes_nothing_when_the_file_exists() {
    let server = Server::new(DOMAIN);
    let path = server.folder().join("backup.json.gz");
    fs::write(&path, "earlier").unwrap();

    server.backup("backup.json.gz");

    assert_eq!(fs::read_to_string(path).unwrap(), "earlier");
}
