//! `diff` of two files, and what the plugin asks of an operator before it relies on a field.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;
use uuid::Uuid;

use crate::{
    fixture::{backup_of, cid, entry, group, gzip, id, password, person},
    plugin,
};

const PLANTED: &str = "pLaNtEd";
const HIGH_PRIVILEGE: Uuid = Uuid::from_u128(0x1000);

fn diff(from: Vec<Value>, to: Vec<Value>, flags: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    let files: [PathBuf; 2] = ["from.json", "to.json.gz"].map(|name| folder.path().join(name));
    std::fs::write(&files[0], serde_json::to_string_pretty(&backup_of(from)).unwrap()).unwrap();
    std::fs::write(&files[1], gzip(backup_of(to).to_string())).unwrap();
    let output = plugin(&["diff"]).args(&files).args(flags).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

fn session(state: Value) -> Value {
    json!({"AS": [{"V4": {"u": id(5), "e": state, "x": {"OAuth2": {"access_token": PLANTED}}}}]})
}

#[test]
fn every_change_is_listed_with_privileged_access_first() {
    let people = || (100..400).map(|number| person(number, &format!("p{number}"), json!({})));
    let admins = |members: Value| {
        entry(id(21), "z_admins", &["group"], json!({"member": {"RF": members}, "memberof": {"RF": [HIGH_PRIVILEGE]}}))
    };
    let wiki = |maps: Value| entry(id(30), "wiki", &["account", "oauth2_resource_server"], maps);
    let policy = |seconds: u32| entry(id(22), "policy", &["group"], json!({"authsession_expiry": {"UI": [seconds]}}));
    let rule =
        |enabled: bool| entry(id(40), "rule", &["access_control_profile"], json!({"acp_enable": {"BO": [enabled]}}));
    let alice = |name: &str, state| {
        person(10, "alice", json!({"displayname": {"U8": [name]}, "user_auth_token_session": session(state)}))
    };
    let maps = json!({
        "oauth2_rs_scope_map": {"OM": [{"u": id(20), "m": ["email", "openid"]}]},
        "oauth2_rs_claim_map": {"OC": [{"V1": {"n": "role", "j": "a", "d": {id(20).to_string(): ["editor"]}}}]},
    });
    let now = [
        group(20, "staff", []),
        admins(json!([])),
        wiki(json!({})),
        policy(60),
        rule(false),
        alice("\u{1b}[2J", json!({"ra": cid()})),
    ];
    let then = [
        group(20, "staff", 100..400),
        admins(json!([id(399)])),
        wiki(maps),
        policy(9000),
        rule(true),
        alice("Alice", json!("nv")),
    ];
    let (now, then): (Vec<_>, Vec<_>) = (people().chain(now).collect(), people().chain(then).collect());

    let text = diff(now.clone(), then.clone(), &[]);
    assert_eq!(text.lines().nth(1), Some("  ! privileged: p399 is a member of z_admins again"));
    assert_eq!(text.matches("is a member of staff again").count(), 300);
    for expected in [
        "wiki: scope map for staff: email openid",
        "wiki: claim map for staff: role=editor",
        "alice: a session is valid again",
        "policy: account policy changed (authsession_expiry)",
        "rule: access control changed (acp_enable)",
        "- authsession_expiry: 60\n    + authsession_expiry: 9000",
        "- displayname: \\u{1b}[2J\n    + displayname: Alice",
        "0 removed, 0 brought back, 6 modified",
    ] {
        assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
    }
    let data: Value = serde_json::from_str(&diff(now.clone(), then, &["-o", "json"])).unwrap();
    assert_eq!(data["access"][0]["subject"], "p399 in z_admins");
    assert_eq!(data["entries"].as_array().unwrap().len(), 6);
    assert_eq!(diff(now.clone(), now, &[]), "No changes.\n");
}

#[test]
fn tokens_keys_and_passkeys_of_one_label_are_told_apart() {
    let robot = |number: u32, ssh: &str| {
        let tokens = [id(1), id(number)].map(|id| json!({"V1": {"u": id, "l": "ci"}}));
        let attributes = json!({
            "api_token_session": {"AT": tokens},
            "passkeys": {"PK": [{"V4": {"u": id(number), "t": "phone"}}]},
            "ssh_publickey": {"SK": [{"t": "laptop", "d": format!("ssh-ed25519 {ssh}")}]},
            "key_internal_data": {"KI": [{"V1": {"id": "0a1b", "status": if number == 2 { "Revoked" } else { "Valid" }}}]},
        });
        vec![person(10, "a", attributes)]
    };
    let text = diff(robot(2, "AAAA"), robot(3, "AAAB"), &[]);
    for expected in [
        format!("- api_token_session: ci ({})\n    + api_token_session: ci ({})", id(2), id(3)),
        format!("- passkeys: phone ({})\n    + passkeys: phone ({})", id(2), id(3)),
        "- ssh_publickey: laptop (SHA256:cJ6AyISHokEeHuTfufIqhhSS0gxHZRUMDHlKvXD4FHw)\n    + ssh_publickey: laptop ("
            .into(),
        "- key_internal_data: Revoked (0a1b)\n    + key_internal_data: Valid (0a1b)".into(),
    ] {
        assert!(text.contains(&expected), "{expected:?} is not in:\n{text}");
    }
}

#[test]
fn no_secret_and_no_value_of_an_unknown_attribute_is_shown() {
    let secrets = |secret: &str| {
        json!({
            "primary_credential": password(secret.len() as u32, secret),
            "unix_password": password(secret.len() as u32, secret),
            "radius_secret": {"RU": [secret]},
            "oauth2_rs_basic_secret": {"RU": [secret]},
            "passkeys": {"PK": [{"V4": {"u": id(5), "t": "phone", "k": {"cred": secret}}}]},
            "ssh_publickey": {"SK": [{"t": "laptop", "d": secret}]},
            "key_internal_data": {"KI": [{"V1": {"id": secret, "der": secret.as_bytes()}}]},
            "credential_update_intent_token": {"IT": [[secret, {"v": {"max_ttl": {"secs": 1_u64 << 33, "nanos": 0}}}]]},
            "user_auth_token_session": session(json!("nv")),
            "badlist_password": {"I8": [secret]},
            "added_in_a_later_release": {"U8": [secret]},
        })
    };
    let entries = |secret: &str| {
        let kinds = [&["person", "account"][..], &["account", "oauth2_resource_server"], &["system_config"]];
        (10..)
            .zip(kinds)
            .map(|(number, classes)| entry(id(number), &format!("e{number}"), classes, secrets(secret)))
            .collect::<Vec<_>>()
    };
    let (now, then) = (entries(&format!("{PLANTED}-now")), entries(&format!("{PLANTED}-then")));
    for (from, to) in [(now.clone(), then.clone()), (vec![], then), (now, vec![])] {
        for flags in [&[][..], &["-o", "json"]] {
            let text = diff(from.clone(), to.clone(), flags);
            assert!(text.contains("added_in_a_later_release") && !text.contains(PLANTED), "{text}");
        }
    }
}

#[test]
fn a_selection_goes_into_the_manifest_and_an_empty_name_is_refused() {
    let args = [
        "run",
        "idm",
        "--only",
        "a,b",
        "--only-deleted",
        "--except",
        "c",
        "--keep-credentials",
        "--dry-run",
        "-o",
        "json",
    ];
    let manifest: Value = serde_json::from_slice(&plugin(&args).output().unwrap().stdout).unwrap();
    let expected = json!({
        "targetRef": {"name": "idm"}, "source": {"local": {}}, "dryRun": true,
        "only": {"names": ["a", "b"], "deleted": true}, "except": ["c"], "keepCredentials": true,
    });
    assert_eq!(manifest["spec"], expected);
    for wrong in [&["run", "idm", "--only", ""][..], &["diff", "a", "b", "--only", "c"], &["diff", "./a.json"]] {
        assert_eq!(plugin(wrong).output().unwrap().status.code(), Some(2), "{wrong:?}");
    }
}
