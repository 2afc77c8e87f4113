//! Which of a secondary's changes count as writes that the primary lacks.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    job::*,
    mock::{DOMAIN_UUID, Volume},
    servers::A,
    support::{
        pair::{Link, peer_table, wait_for_refresh},
        server::Server,
        wait::wait_until,
    },
};

/// A primary, a secondary that nobody pulls from, and the admin's password.
pub fn one_way() -> (Server, Server, String) {
    let (mut primary, mut secondary) = (Server::started(), Server::started());
    let password = primary.reset_admin_password();
    primary.configure(&peer_table(&secondary.replication_origin(), &secondary.certificate(), Link::AllowPull));
    let pull = Link::Pull { automatic_refresh: true };
    secondary.configure(&peer_table(&primary.replication_origin(), &primary.certificate(), pull));
    for server in [&mut primary, &mut secondary] {
        server.kill();
        server.start();
    }
    wait_for_refresh(&secondary);
    (primary, secondary, password)
}

fn since(primary: &Server, secondary: &Server) -> Option<Timestamp> {
    let (primary, _) = Job::on(primary, "r", survey(|survey| survey.report_watermark = true)).surveyed();
    let compare = survey(|survey| survey.compare_with = Some(primary.watermark.unwrap()));
    Job::on(secondary, "r", compare).surveyed().0.unreplicated_since
}

/// How many sessions a running server has recorded.
fn sessions(server: &Server) -> usize {
    let database = rusqlite::Connection::open(server.db_path()).unwrap();
    let query = "SELECT coalesce(sum(json_array_length(CAST(data AS TEXT), \
                 '$.ent.V3.attrs.user_auth_token_session.AS')), 0) FROM id2entry";
    database.query_row(query, [], |row| row.get::<_, u32>(0)).unwrap() as usize
}

#[test]
fn logins_on_a_replica_do_not_count_and_a_new_password_does() {
    let (primary, secondary, password) = one_way();
    secondary.login(&password);
    secondary.login(&password);
    wait_until("both sessions to be written", || sessions(&secondary) == 2);
    assert_eq!(since(&primary, &secondary), None);

    let before = Timestamp::now();
    secondary.login(&secondary.reset_admin_password());
    wait_until("the session to be written", || sessions(&secondary) == 3);
    assert!(since(&primary, &secondary).is_some_and(|since| before < since));
}

#[test]
fn a_write_just_before_a_kill_is_found_in_the_wal() {
    let (primary, mut secondary, password) = one_way();
    let session = secondary.login(&password);
    let before = Timestamp::now();
    session.add_person(A).unwrap();
    secondary.kill();
    primary.login(&password).add_person("later").unwrap();
    assert!(since(&primary, &secondary).is_some_and(|since| before < since));

    fs::remove_file(secondary.db_path().with_extension("db-wal")).unwrap();
    assert_eq!(since(&primary, &secondary), None, "the write was in the WAL alone");
}

const PRIMARY: Uuid = Uuid::from_u128(1);
const SECONDARY: Uuid = Uuid::from_u128(2);
/// 2026-01-01T00:00:00Z, when the entry was made on the primary.
const MADE: i64 = 1_767_225_600;
/// When the secondary changed it.
const CHANGED: i64 = MADE + 2 * 86_400;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn cid(server: Uuid, second: i64) -> Value {
    json!({"t": {"secs": second, "nanos": 0}, "s": server})
}

/// Whether it counts that the secondary last wrote the attributes `changed` of an entry that has `attributes`.
fn counts(changed: &[&str], mut attributes: Value) -> bool {
    let changes: Value = changed.iter().chain(&["spn"]).map(|name| (*name, cid(SECONDARY, CHANGED))).collect();
    attributes["uuid"] = json!({"UU": [Uuid::max()]});
    let state = json!({"V1Live": {"at": cid(PRIMARY, MADE), "changes": changes}});
    let volume = Volume::new();
    volume.server().commit(&json!({"ent": {"V3": {"changestate": state, "attrs": attributes}}}).to_string());
    let primary = Watermark { domain_uuid: DOMAIN_UUID, read_at: at(CHANGED), newest: [(PRIMARY, at(MADE))].into() };
    let (member, _) = volume.job("r", survey(|survey| survey.compare_with = Some(primary))).surveyed();
    member.unreplicated_since.inspect(|since| assert_eq!(*since, at(CHANGED))).is_some()
}

fn session(issued: i64, kind: &str) -> Value {
    json!({"V4": {"e": "nv", "i": at(issued), "t": kind, "r": PRIMARY}})
}

fn revoked(issued: i64) -> Value {
    json!({"V4": {"e": {"ra": cid(SECONDARY, CHANGED)}, "i": at(issued), "t": "po"}})
}

#[test]
fn a_revoked_session_counts_unless_a_login_found_it_expired() {
    for attribute in ["user_auth_token_session", "oauth2_session"] {
        let with = |sessions: &[Value]| counts(&[attribute], json!({attribute: {"AS": sessions}}));
        assert!(!with(&[session(CHANGED, "po")]));
        assert!(!with(&[revoked(MADE), session(CHANGED, "po")]));
        assert!(with(&[revoked(MADE)]));
        assert!(with(&[revoked(MADE), session(CHANGED + 600, "po")]), "a later login does not hide it");
        assert!(with(&[revoked(CHANGED - 1), session(CHANGED, "po")]), "too young to have expired");
        assert!(with(&[json!({"V9": {"unknown": 1}})]), "what cannot be read counts");
    }
}

#[test]
fn a_credential_counts_unless_only_its_use_rewrote_it() {
    let after_login = |attribute: &str, kind| {
        let attributes = json!({attribute: {"PK": [{}]}, "user_auth_token_session": {"AS": [session(CHANGED, kind)]}});
        counts(&[attribute, "user_auth_token_session"], attributes)
    };
    assert!(!after_login("passkeys", "as") && !after_login("attested_passkeys", "ap"));
    assert!(after_login("passkeys", "po") && after_login("api_token_session", "as"));

    for attribute in ["primary_credential", "unix_password"] {
        let set_on = |day| json!({attribute: {"CR": [{"d": {"timestamp": [2026, day, 0, 0, 0, 0, 0, 0, 0]}}]}});
        assert!(!counts(&[attribute], set_on(1)), "hashed again, or a backup code spent");
        assert!(counts(&[attribute], set_on(3)));
        assert!(counts(&[attribute], json!({})), "removed");
    }
}

#[test]
fn a_token_for_an_oauth2_client_does_not_count_and_its_new_key_or_deletion_does() {
    let changed = ["class", "key_internal_data", "key_provider", "key_action_rotate", "oauth2_session"];
    let client = |class: &str, issued, key: Value| {
        let attributes = json!({
            "class": {"I8": ["key_object", class]},
            "key_internal_data": {"KI": [{"V1": {"status_cid": key}}]},
            "oauth2_session": {"OZ": [session(issued, "")]},
        });
        counts(&changed, attributes)
    };
    assert!(!client("account", CHANGED, cid(PRIMARY, MADE)));
    assert!(client("account", CHANGED, cid(SECONDARY, CHANGED)));
    assert!(client("recycled", CHANGED, cid(PRIMARY, MADE)));
    assert!(client("account", MADE, cid(PRIMARY, MADE)));
}
