//! The rules for what the stand-in cannot make, on made-up entries of a series that has not been tested.

use directory::{
    Snapshot,
    policy::{self, Choice, Notes},
};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::{
    fixture::{LAST_CHANGE, entry, fill, id, password, person},
    job::*,
};

fn database(recovers: bool, entries: &[Value]) -> Connection {
    let settings = json!({
        "version": {"UI": [99]}, "domain_name": {"N8": ["idm"]}, "domain_uuid": {"UU": [id(1)]},
        "domain_allow_account_recovery": {"BO": [recovers]},
    });
    let domain = entry("00000000-0000-0000-0000-ffffff000025".parse().unwrap(), "domain", &["domain_info"], settings);
    let database = Connection::open_in_memory().unwrap();
    fill(&database, entries.iter().chain([&domain]));
    let tables = "CREATE TABLE db_sid (data BLOB); CREATE TABLE db_op_ts (id INTEGER PRIMARY KEY, data BLOB);
        CREATE TABLE ruv (cid TEXT PRIMARY KEY); CREATE TABLE db_version (id TEXT, version INTEGER);
        INSERT INTO db_version VALUES ('indexv', 31)";
    database.execute_batch(tables).unwrap();
    database.execute("INSERT INTO db_sid VALUES (?1)", [json!(id(0)).to_string().into_bytes()]).unwrap();
    database
}

struct Restored(Connection);

fn restore(only: &[&str], recovers: bool, backup: &[Value], today: &[Value]) -> Restored {
    let [mut backup, mut today] = [backup, today].map(|entries| Snapshot::read(database(recovers, entries)).unwrap());
    let only = Only { names: only.iter().map(ToString::to_string).collect(), deleted: false };
    let selection = Selection {
        only: Some(only).filter(|it| !it.names.is_empty()),
        keep_credentials: true,
        ..Selection::default()
    };
    let choice = Choice::resolve(&selection, &today, &backup).unwrap();
    let mut run = || {
        let merged = policy::restore(Some(&today), &backup, &choice, &mut Notes::default()).unwrap();
        let base = if choice.is_partial() { &mut today } else { &mut backup };
        let written = directory::apply(base, &merged.changes, &base.database).unwrap();
        base.refresh().unwrap();
        written
    };
    assert!(run() > 0 && run() == 0, "merging twice differs from merging once");
    Restored(if choice.is_partial() { today.database } else { backup.database })
}

impl Restored {
    fn get(&self, number: u32, attribute: &str) -> Value {
        let query = "SELECT data FROM id2entry WHERE CAST(data AS TEXT) ->> '$.ent.V3.attrs.uuid.UU[0]' = ?1";
        let stored: Vec<u8> = self.0.query_row(query, [id(number).to_string()], |row| row.get(0)).unwrap_or_default();
        serde_json::from_slice::<Value>(&stored)
            .map(|mut it| it["ent"]["V3"]["attrs"][attribute].take())
            .unwrap_or_default()
    }
}

fn mail(addresses: &[&str]) -> Value {
    json!({"mail": {"EM": [addresses[0], addresses]}})
}

/// The entry, with its last change to `attribute` this many days later.
fn changed(mut entry: Value, attribute: &str, days: u64) -> Value {
    let change = json!({"t": {"secs": LAST_CHANGE + days * 86_400, "nanos": 0}, "s": id(0)});
    entry["ent"]["V3"]["changestate"]["V1Live"]["changes"][attribute] = change;
    entry
}

#[test]
fn an_untested_series_is_merged_with_its_new_kinds_of_credential_and_left_to_kanidm_to_index() {
    let with = |secret: &str| {
        person(
            10,
            "a",
            json!({"new_pin": {"RU": [secret]}, "radius_secret": {"RU": [secret]}, "new_note": {"U8": [secret]}}),
        )
    };
    let restored = restore(&[], false, &[with("old")], &[with("new")]);
    let values = ["new_pin", "radius_secret", "new_note"].map(|attribute| restored.get(10, attribute));
    assert_eq!(values, [json!({"RU": ["new"]}), json!({"RU": ["new"]}), json!({"U8": ["old"]})]);
    assert_eq!(restored.0.query_row("SELECT version FROM db_version", [], |row| row.get(0)), Ok(0));
}

#[test]
fn with_account_recovery_no_removed_address_returns_and_no_two_entries_share_one() {
    let backup = [
        person(10, "a", mail(&["a1"])),
        person(11, "b", mail(&["b1"])),
        person(12, "c", mail(&["c1"])),
        person(13, "gone", mail(&["g1"])),
    ];
    let today =
        [person(10, "a", mail(&["a2", "a1"])), person(11, "b", mail(&["g1", "c1"])), person(12, "c", json!({}))];
    let restored = restore(&[], true, &backup, &today);
    let expected = [mail(&["a1"]), mail(&["c1"]), json!({}), mail(&["g1"])].map(|mut it| it["mail"].take());
    assert_eq!([10, 11, 12, 13].map(|number| restored.get(number, "mail")), expected);
    assert_eq!(restore(&["c"], false, &backup, &today[2..]).get(12, "mail"), mail(&["c1"])["mail"]);
}

#[test]
fn a_credential_brings_its_class_and_goes_where_its_class_cannot_follow() {
    let linked = |number, provider| {
        let link =
            json!({"oauth2_account_provider": {"RF": [id(provider)]}, "oauth2_account_unique_user_id": {"U8": ["u"]}});
        entry(id(number), &format!("p{number}"), &["account", "oauth2_account", "person"], link)
    };
    let provider = |number| entry(id(number), &format!("up{number}"), &["oauth2_client"], json!({}));
    let plain = |number| person(number, &format!("p{number}"), json!({}));
    let posix = json!({"gidnumber": {"UI": [70_000]}, "unix_password": password(1, "hash")});
    let posix = entry(id(13), "p13", &["account", "person", "posixaccount"], posix);
    let robot = entry(
        id(14),
        "p14",
        &["account", "service_account"],
        json!({"api_token_session": {"AT": [{"V1": {"u": id(5)}}]}}),
    );
    let converted = person(14, "p14", json!({"passkeys": {"PK": [{"V4": {"u": id(6)}}]}}));
    let backup = [provider(20), linked(10, 20), plain(11), plain(12), plain(13), robot];
    let today = [provider(20), provider(21), plain(10), linked(11, 20), linked(12, 21), posix, converted];

    let restored = restore(&[], false, &backup, &today);
    for (number, is_linked) in [(10, false), (11, true), (12, false)] {
        assert_eq!(restored.get(number, "class").to_string().contains("oauth2_account"), is_linked, "{number}");
        assert_eq!(!restored.get(number, "oauth2_account_unique_user_id").is_null(), is_linked, "{number}");
    }
    assert_eq!(
        [restored.get(13, "gidnumber"), restored.get(13, "unix_password")],
        [json!({"UI": [70_000]}), password(1, "hash")]
    );
    assert_eq!([restored.get(14, "passkeys"), restored.get(14, "api_token_session")], [Value::Null, Value::Null]);
}

#[test]
fn signing_keys_are_both_sides_unless_today_has_had_time_to_forget_a_revoked_one() {
    let keys = |keys: &[(&str, &str)]| json!({"KI": keys.iter().map(|(id, status)| json!({"V1": {"id": id, "status": status}})).collect::<Vec<_>>()});
    let client = |of: &[_]| entry(id(30), "wiki", &["account"], json!({"key_internal_data": keys(of)}));
    let (backup, today) =
        ([("a", "Valid"), ("b", "Revoked"), ("c", "Valid")], [("a", "Revoked"), ("b", "Retained"), ("d", "Valid")]);
    let after = |days| {
        let today = changed(client(&today), "key_internal_data", days);
        let mut keys = restore(&[], false, &[client(&backup)], &[today]).get(30, "key_internal_data");
        keys["KI"].as_array_mut().unwrap().sort_by_key(Value::to_string);
        keys
    };
    assert_eq!(after(1), keys(&[("a", "Revoked"), ("b", "Revoked"), ("c", "Valid"), ("d", "Valid")]));
    assert_eq!(after(8), keys(&today));
}

#[test]
fn an_application_brings_back_the_passwords_that_its_deletion_took() {
    let application = |classes: &[&str]| entry(id(30), "mail", classes, json!({"linked_group": {"RF": [id(10)]}}));
    let passwords = json!({"AP": [{"V1": {"u": id(5), "a": id(30), "l": "phone"}}]});
    let user = |number| person(number, &format!("p{number}"), json!({"application_password": passwords}));
    let lost_it = |number, day| changed(person(number, &format!("p{number}"), json!({})), "application_password", day);
    let backup = [application(&["account", "application"]), user(10), user(11)];
    let today =
        [changed(application(&["account", "application", "recycled"]), "class", 2), lost_it(10, 2), lost_it(11, 1)];
    for only in [&[][..], &["mail"], &["mail", "p10", "p11"]] {
        let restored = restore(only, false, &backup, &today);
        assert_eq!(
            [10, 11].map(|number| restored.get(number, "application_password")),
            [passwords.clone(), Value::Null]
        );
    }
}

#[test]
fn a_certificate_comes_back_with_its_owner_unless_it_was_deleted_before() {
    let certificate =
        |number, state, attrs| entry(id(number), &format!("c{number}"), &["client_certificate", state], attrs);
    let owned = || json!({"refers": {"RF": [id(10)]}});
    let backup = [person(10, "a", json!({})), certificate(20, "object", owned()), certificate(21, "object", owned())];
    let today = [
        entry(id(10), "a", &["account", "person", "recycled"], json!({})),
        certificate(20, "recycled", json!({"cascade_deleted": {"UU": [id(10)]}})),
        certificate(21, "recycled", json!({})),
    ];
    for only in [&[][..], &["a"]] {
        let restored = restore(only, false, &backup, &today);
        assert_eq!(
            [20, 21].map(|number| restored.get(number, "class").to_string().contains("recycled")),
            [false, true]
        );
    }
}

#[test]
fn an_entry_in_the_backups_recycle_bin_has_todays_password_in_case_it_is_revived() {
    let recycled =
        entry(id(10), "a", &["account", "person", "recycled"], json!({"primary_credential": password(1, "old")}));
    let today = person(10, "a", json!({"primary_credential": password(2, "new")}));
    assert_eq!(restore(&[], false, &[recycled], &[today]).get(10, "primary_credential"), password(2, "new"));
}

#[test]
fn a_sync_loses_its_cookie_when_one_of_its_entries_comes_back() {
    let agreement = entry(id(30), "ldap", &["sync_account"], json!({"sync_cookie": {"E2": [[1]]}}));
    let synced = person(10, "a", json!({"sync_parent_uuid": {"RF": [id(30)]}}));
    let backup = [agreement, synced, person(11, "b", json!({}))];
    assert_eq!(restore(&["a"], false, &backup, &backup[..1]).get(30, "sync_cookie"), Value::Null);
    assert_eq!(restore(&["b"], false, &backup, &backup[..2]).get(30, "sync_cookie"), json!({"E2": [[1]]}));
}
