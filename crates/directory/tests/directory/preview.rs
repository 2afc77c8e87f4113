//! The preview, on made-up databases.

use kanidm_restore_directory::report::{Preview, compare};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{fixture::*, snapshot};

fn preview(live: &[Value], staged: &[Value]) -> Preview {
    compare(&snapshot(live), &snapshot(staged)).unwrap()
}

fn changes(live: &[Value], staged: &[Value]) -> Value {
    json!(preview(live, staged).changes)
}

/// The changes when one person goes from the first attributes back to the second.
fn going_back(now: Value, then: Value) -> Value {
    changes(&[person(10, "a", now)], &[person(10, "a", then)])
}

fn just(name: &str) -> Value {
    json!({"count": 1, "names": [name]})
}

fn client(secret: &str) -> Value {
    let classes = ["account", "oauth2_resource_server", "oauth2_resource_server_basic"];
    entry(id(30), "wiki", &classes, json!({"oauth2_rs_basic_secret": {"RU": [secret]}}))
}

#[test]
fn each_kind_is_counted_apart_and_no_secret_shows() {
    let recycled = entry(id(11), "deleted", &["account", "person", "recycled"], json!({}));
    let live = [person(10, "new", json!({})), recycled, group(20, "staff", [10]), client("rotated")];
    let deleted = person(11, "deleted", json!({"primary_credential": password(1, "hash")}));
    let staged = [client("original"), group(20, "staff", [11]), deleted, entry(id(40), "rule", &["acp"], json!({}))];
    assert_eq!(
        changes(&live, &staged),
        json!({
            "removed": 1, "revived": 1, "modified": 2,
            "accounts": {"removed": just("new"), "revived": just("deleted")},
            "groups": {"modified": just("staff")},
            "oauth2Clients": {"modified": just("wiki")},
            "other": {"revived": just("rule")},
            "lost": {"credentials": just("wiki: a client secret"), "memberships": just("new in staff")},
            "security": {
                "credentialsRestored": just("deleted"),
                "membershipsRegained": just("deleted in staff"),
                "oauth2SecretsChanged": just("wiki"),
            },
        })
    );
}

#[test]
fn the_first_ten_names_are_kept_in_order_and_made_safe() {
    let people = (0..50).map(|number| person(100 - number, &format!("p{number:02}"), json!({})));
    let live: Vec<_> = people.chain([person(200, &format!("\u{1b}[2J{}", "x".repeat(500)), json!({}))]).collect();
    let revived = preview(&[], &live).changes.accounts.revived;
    assert_eq!(preview(&live, &[]).changes.accounts.removed.names.len(), 51, "more of what is lost is listed");
    assert_eq!((revived.count, revived.names[0].len()), (51, 64));
    assert!(revived.names[0].starts_with("\\u{1b}"));
    assert_eq!(revived.names[1..], ["p00", "p01", "p02", "p03", "p04", "p05", "p06", "p07", "p08"]);
}

#[test]
fn what_a_login_writes_is_no_change() {
    let passkey = |counter| json!({"PK": [{"V4": {"u": id(5), "k": {"cred": {"cred_id": "k", "counter": counter}}}}]});
    let second_factor = |credential, counter, codes: [&str; 2]| {
        let keys = json!([["key", {"cred": {"counter": counter}}]]);
        json!({"CR": [{"t": "primary", "d": {"uuid": id(credential), "webauthn": keys, "backup_code": {"code_set": codes}}}]})
    };
    let session = |number| json!({"V4": {"u": id(number), "e": "nv"}});
    let same = [
        ("user_auth_token_session", json!({"AS": [session(1), session(2)]}), json!({"AS": [session(1)]})),
        ("oauth2_session", json!({"OZ": [{"V3": {"u": id(1), "e": "nv", "r": id(30)}}]}), json!({"OZ": []})),
        ("passkeys", passkey(7), passkey(3)),
        ("primary_credential", password(1, "rehashed"), password(1, "hash")),
        ("primary_credential", second_factor(2, 7, ["a", "b"]), second_factor(1, 3, ["b", "a"])),
        ("displayname", json!({"U8": ["a", "b"]}), json!({"U8": ["b", "a"]})),
    ];
    for (attribute, now, then) in same {
        let nothing = json!({"removed": 0, "revived": 0, "modified": 0});
        assert_eq!(going_back(json!({attribute: now}), json!({attribute: then})), nothing, "{attribute}");
    }
}

#[test]
fn a_credential_that_comes_back_is_reported_and_one_that_goes_is_not() {
    let credentials = [
        ("primary_credential", password(1, "hash")),
        ("ssh_publickey", json!({"SK": [{"t": "laptop", "d": "ssh-ed25519 AAAA"}]})),
        ("api_token_session", json!({"AT": [{"V1": {"u": id(5)}}]})),
        ("radius_secret", json!({"RU": ["secret"]})),
    ];
    for (attribute, value) in credentials {
        let has = json!({attribute: value});
        assert_eq!(going_back(json!({}), has.clone())["security"], json!({"credentialsRestored": just("a")}));
        let lost = going_back(has, json!({}));
        assert_eq!((&lost["modified"], &lost["security"]), (&json!(1), &Value::Null));
    }
    let reset = going_back(json!({"unix_password": password(2, "new")}), json!({"unix_password": password(1, "old")}));
    assert_eq!(reset["security"], json!({"credentialsRestored": just("a")}));
}

#[test]
fn an_account_is_unlocked_only_if_it_can_be_used_afterwards_at_a_time_when_it_could_not() {
    let at = |attribute: &str, year: u32| json!({attribute: {"DT": [format!("{year}-01-01T00:00:00Z")]}});
    let cases = [
        (at("account_expire", 1970), json!({}), true),
        (at("account_expire", 2001), at("account_expire", 2999), true),
        (at("account_valid_from", 2999), json!({}), true),
        (at("account_expire", 2999), json!({}), true),
        (at("account_expire", 2999), at("account_expire", 2998), false),
        (at("account_expire", 2001), at("account_expire", 2002), false),
        (json!({}), at("account_expire", 2001), false),
    ];
    for (now, then, unlocked) in cases {
        assert_eq!(going_back(now.clone(), then)["security"]["accountsUnlocked"] == just("a"), unlocked, "{now}");
    }
}

#[test]
fn only_an_admins_credential_counts_as_an_admin_change() {
    let admins = |credential, display: &str| {
        let attrs = json!({"primary_credential": password(credential, &credential.to_string()), "displayname": {"U8": [display]}});
        [
            entry(Uuid::nil(), "admin", &["account"], json!({})),
            entry(Uuid::from_u128(0x18), "idm_admin", &["account"], attrs),
        ]
    };
    assert!(!preview(&admins(1, "a"), &admins(1, "b")).admin_changed);
    assert!(preview(&admins(2, "a"), &admins(1, "a")).admin_changed);
    assert!(preview(&[], &admins(1, "a")).admin_changed);
}

#[test]
fn an_unreadable_database_is_an_error_that_quotes_nothing() {
    let (empty, garbled) = (snapshot(&[]), snapshot(&[json!({"ent": PRIVATE_KEY})]));
    for (live, staged, side) in [(&garbled, &empty, "live database"), (&empty, &garbled, "staged database")] {
        let failure = compare(live, staged).unwrap_err();
        assert_eq!(failure.reason, model::Reason::ComparisonFailed);
        assert!(failure.message.contains(side) && !failure.message.contains(PRIVATE_KEY), "{failure}");
    }
}
