//! Promise 12 in a revert: what was added goes, and what was taken away returns only when asked for.

use jiff::Timestamp;
use serde_json::json;

use super::since;
use crate::{access::secrets::Kind, job::*, merging::Office};

#[test]
fn a_replaced_password_and_its_sessions_go_and_the_old_one_returns_only_when_asked_for() {
    for asking in [json!({}), json!({"keepCredentials": false}), json!({"attributes": ["primary_credential"]})] {
        let mut office = Office::of_a_while_ago();
        let mut fields = asking.clone();
        let intruders = office.desk().make("alice", Kind::Password);
        let session = office.desk().log_in(&intruders).unwrap();
        fields["revert"] = super::by_id(&office.log(json!({})))["revert"].take();

        let (changes, is_asked) = (office.revert("r", fields), asking != json!({}));
        office.catch_up();
        assert_eq!((changes.conflicts.count, changes.lost.credentials.count), (u32::from(!is_asked), 1));
        assert_eq!(office.alice_logs_in(&office.alices_password), is_asked);
        assert!(!office.desk().works(&session) && !office.desk().works(&intruders));
    }
}

#[test]
fn a_revoked_token_a_lock_and_a_replaced_client_secret_stay_and_are_listed() {
    let mut office = Office::of_a_while_ago();
    office.desk().add_service_account("robot");
    let token = office.desk().make("robot", Kind::ApiToken);
    office.back_up();
    office.catch_up();
    let began = Timestamp::now();
    office.desk().revoke(&token);
    office.desk().lock("person/alice");
    let secret = office.desk().make("wiki", Kind::ClientSecret);
    office.revert_job("r", since(began)).fails(Reason::NothingToRestore, &["account_expire", "keepCredentials: false"]);

    office.admin.set("person/bob", "displayname", "oops").unwrap();
    let changes = office.revert("r", since(began));
    assert_eq!((changes.conflicts.count, changes.security), (3, SecurityChanges::default()));
    assert!(!office.desk().works(&token) && !office.alice_logs_in(&office.alices_password));
    assert!(office.desk().works(&secret));

    let lines = office.log(json!({"attributes": ["account_expire", "api_token_session"]}));
    assert!(lines.len() == 2 && lines.iter().all(|line| line.revokes));
    let mut fields = super::by_id(&lines);
    fields["keepCredentials"] = false.into();
    office.revert("asked", fields);
    assert!(office.desk().works(&token) && office.alice_logs_in(&office.alices_password));
}

#[test]
fn the_log_has_no_secret_and_nothing_that_a_login_writes() {
    let office = Office::open();
    assert!(office.alice_logs_in(&office.alices_password));
    assert_eq!(office.log(json!({})), []);
    let secrets = office.one_of_each();
    let log = serde_json::to_string(&office.log(json!({"log": {"unfolded": true}}))).unwrap();
    assert!(
        ["an SSH key, laptop (SHA256:", "an API token, ci", "a client secret"].iter().all(|it| log.contains(it)),
        "{log}"
    );
    for secret in secrets.iter().filter(|secret| secret.kind != Kind::SigningKey) {
        assert!(!log.contains(&secret.text) && !log.contains("ARGON"), "{:?} is shown", secret.kind);
    }
}
