//! Made-up entries and backups in Kanidm's shapes. The other packages' tests and the memory benchmark use these too.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use rusqlite::Connection;
use serde_json::{Map, Value, json};
use uuid::Uuid;

pub const DOMAIN: &str = "idm.example.com";
/// 2026-01-01T00:00:00Z.
pub const LAST_CHANGE: u64 = 1_767_225_600;
pub const PRIVATE_KEY: &str = "private-key-of-the-member";

pub fn id(number: u32) -> Uuid {
    Uuid::from_u128(0xabcd << 112 | u128::from(number))
}

pub fn cid() -> Value {
    json!({"t": {"secs": LAST_CHANGE, "nanos": 5}, "s": id(0)})
}

/// An entry with these attributes besides its UUID, name and classes.
pub fn entry(uuid: Uuid, name: &str, classes: &[&str], mut attrs: Value) -> Value {
    attrs["uuid"] = json!({"UU": [uuid]});
    attrs["name"] = json!({"N8": [name]});
    attrs["class"] = json!({"I8": classes});
    let changes: Map<_, _> = attrs.as_object().expect("attributes").keys().map(|key| (key.clone(), cid())).collect();
    json!({"ent": {"V3": {"changestate": {"V1Live": {"at": cid(), "changes": changes}}, "attrs": attrs}}})
}

pub fn person(number: u32, name: &str, attrs: Value) -> Value {
    entry(id(number), name, &["account", "object", "person"], attrs)
}

pub fn group(number: u32, name: &str, members: impl IntoIterator<Item = u32>) -> Value {
    let members: Vec<_> = members.into_iter().map(id).collect();
    entry(id(number), name, &["group", "object"], json!({"member": {"RF": members}}))
}

pub fn password(credential: u32, hash: &str) -> Value {
    json!({"CR": [{"t": "primary", "d": {"type_": "V2Pw", "password": {"ARGON2ID": {"k": hash}}, "uuid": id(credential)}}]})
}

/// A backup of the domain's own entry and these.
pub fn backup_of(entries: impl IntoIterator<Item = Value>) -> Value {
    let uuid = "00000000-0000-0000-0000-ffffff000025".parse().expect("a UUID");
    let domain = entry(uuid, "domain_local", &["domain_info"], json!({"domain_name": {"N8": [DOMAIN]}}));
    json!({
        "version": "1.10", "db_s_uuid": id(0), "db_d_uuid": id(1), "db_ts_max": {"secs": LAST_CHANGE, "nanos": 0},
        "keyhandles": {"ReplicationKey": {"X509Key": {"private": PRIVATE_KEY, "x509": "Y2VydGlmaWNhdGU"}}},
        "repl_meta": {"V1": {"ruv": [cid(), cid()]}},
        "entries": std::iter::once(domain).chain(entries).collect::<Vec<_>>(),
    })
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).expect("it is compressed");
    encoder.finish().expect("it is compressed")
}

/// Fills a new database with these entries.
pub fn fill(database: &Connection, entries: impl IntoIterator<Item = impl ToString>) {
    database
        .execute_batch("BEGIN; CREATE TABLE id2entry (id INTEGER PRIMARY KEY, data BLOB NOT NULL)")
        .expect("a table");
    let mut insert = database.prepare("INSERT INTO id2entry (data) VALUES (?1)").expect("a statement");
    for entry in entries {
        insert.execute([entry.to_string().into_bytes()]).expect("a row");
    }
    database.execute_batch("COMMIT").expect("it is committed");
}
