//! What the stand-in's engine or API lacks. `made_up` has the same rules on made-up entries.

use reqwest::Method;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::secrets::{Desk, Kind};
use crate::{
    merging::{Office, only, properties::assert_sound},
    support::client::Session,
};

impl Office {
    /// As `admin`, who manages the domain.
    fn system_admin(&self) -> Session {
        self.server.client().login("admin", &self.server.reset_password("admin")).unwrap()
    }

    fn stored(&self, name: &str, attribute: &str) -> Value {
        let query = "SELECT data FROM id2entry WHERE CAST(data AS TEXT) ->> '$.ent.V3.attrs.name.N8[0]' = ?1";
        let entry: Vec<u8> =
            Connection::open(self.server.db_path()).unwrap().query_row(query, [name], |row| row.get(0)).unwrap();
        serde_json::from_slice::<Value>(&entry).unwrap()["ent"]["V3"]["attrs"][attribute].take()
    }

    fn assert_sound(mut self) {
        self.server.kill();
        assert_sound(&self.server, &self.server.db_path());
    }
}

#[track_caller]
fn scim(session: &Session, method: Method, path: &str, body: Value) -> Value {
    let body = Some(body).filter(|body| !body.is_null());
    session.request(method, &format!("scim/v1/{path}"), body).unwrap_or_else(|why| panic!("{path}: {why}"))
}

#[test]
fn a_removed_address_gets_no_reset_link_again() {
    for spec in [json!({}), only(&["alice"])] {
        let mut office = Office::open();
        office.system_admin().set("domain", "domain_allow_account_recovery", "true").unwrap();
        office.admin.set("person/alice", "mail", "old@example.com").unwrap();
        office.back_up();
        office.admin.set("person/alice", "mail", "new@example.com").unwrap();
        office.admin.set("person/alice", "displayname", "A mistake").unwrap();

        let regained = office.stage(json!({"keepCredentials": false})).staged().changes.unwrap().security;
        assert_eq!(regained.credentials_restored.names, ["alice"]);
        let kept = office.stage(spec).staged().changes.unwrap().kept_credentials;
        assert_eq!(kept.names, ["alice: a mail address for account recovery"]);
        office.swap();
        assert_eq!(office.admin.person("alice").unwrap().unwrap().values("mail"), ["new@example.com"]);
        office.assert_sound();
    }
}

#[test]
fn a_password_that_has_been_put_on_the_badlist_stays_on_it() {
    let mut office = Office::open();
    office.desk().call(Method::POST, "system/_attr/badlist_password", json!(["leaked last week"]));
    office.stage(json!({})).staged();
    office.swap();
    let badlist = office.desk().call(Method::GET, "system/_attr/badlist_password", Value::Null);
    assert!(badlist.as_array().unwrap().contains(&json!("leaked last week")));
}

#[test]
fn an_upstream_link_stays_as_it_is_today() {
    let mut office = Office::open();
    let provider = json!({
        "class": ["oauth2_client"], "name": ["upstream"], "oauth2_client_id": ["id"], "oauth2_client_secret": ["secret"],
        "oauth2_authorisation_endpoint": ["https://up.example.com/a"], "oauth2_token_endpoint": ["https://up.example.com/t"],
        "oauth2_request_scopes": ["openid"],
    });
    let (system_admin, desk) = (office.system_admin(), office.desk());
    Desk { admin: &system_admin, ..desk }.call(Method::POST, "raw/create", json!({"entries": [{"attrs": provider}]}));
    let has_subject = office.stored("domain_local", "version")["UI"][0].as_u64().unwrap() >= 15;
    let link = [
        ("oauth2_account_provider", "upstream"),
        ("oauth2_account_unique_user_id", "u"),
        ("oauth2_account_unique_user_sub", "s"),
    ];
    let link = &link[..2 + usize::from(has_subject)];
    let modify = |name: &str, mods: Vec<Value>| {
        desk.call(Method::POST, "raw/modify", json!({"filter": {"eq": ["name", name]}, "modlist": {"mods": mods}}));
    };
    let linking = || link.iter().chain([&("class", "oauth2_account")]).map(|pair| json!({"present": pair})).collect();
    modify("alice", linking());
    office.back_up();
    let purged = link
        .iter()
        .map(|(name, _)| *name)
        .chain(["oauth2_account_credential_uuid"])
        .map(|name| json!({"purged": name}));
    modify("alice", purged.chain([json!({"removed": ["class", "oauth2_account"]})]).collect());
    modify("bob", linking());

    let regained = office.stage(json!({"keepCredentials": false})).staged().changes.unwrap().security;
    assert_eq!(regained.credentials_restored.names, ["alice"]);
    let kept = office.stage(json!({})).staged().changes.unwrap().kept_credentials;
    assert!(kept.names.contains(&"bob: a link to an upstream provider".to_owned()), "{kept:?}");
    office.swap();
    assert_eq!(["alice", "bob"].map(|name| office.stored(name, "oauth2_account_provider").is_null()), [true, false]);
    // The server writes to no entry that breaks its schema.
    ["person/alice", "person/bob"].iter().for_each(|entry| office.admin.set(entry, "displayname", "Fine").unwrap());
    office.assert_sound();
}

#[test]
fn an_application_comes_back_with_the_passwords_that_had_not_been_revoked() {
    for spec in [json!({}), only(&["mail"])] {
        let mut office = Office::open();
        // Entries are written in the order of their UUIDs, so it is back before its users are looked at.
        let uuid = "00000001-0000-4000-8000-000000000000";
        let application =
            json!({"name": "mail", "uuid": uuid, "displayname": "Mail", "linked_group": {"value": "staff"}});
        let id = scim(&office.admin, Method::POST, "Application", application)["id"].take();
        let [_, (bob, bobs)] = [office.alices(), office.desk().make("bob", Kind::Password)].map(|password| {
            let session = office.server.client().login(&password.owner, &password.text).unwrap();
            let path = format!("Person/{}/Application/_create_password", password.owner);
            let made = scim(&session, Method::POST, &path, json!({"applicationUuid": id, "label": "phone"}));
            (session, made["uuid"].as_str().unwrap().to_owned())
        });
        let alices = office.stored("alice", "application_password");
        office.back_up();
        scim(&bob, Method::DELETE, &format!("Person/bob/Application/{bobs}"), Value::Null);
        scim(&office.admin, Method::DELETE, "Application/mail", Value::Null);
        assert_eq!(office.stored("alice", "application_password"), Value::Null);

        assert_eq!(office.stage(spec).staged().changes.unwrap().security.credentials_restored.names, ["alice"]);
        office.swap();
        assert!(!alices.is_null());
        assert_eq!(["alice", "bob"].map(|name| office.stored(name, "application_password")), [alices, Value::Null]);
        office.assert_sound();
    }
}

#[test]
fn a_sync_runs_in_full_after_one_of_its_people_has_come_back_and_deletes_her_again() {
    let mut office = Office::open();
    let system_admin = office.system_admin();
    let desk = Desk { admin: &system_admin, ..office.desk() };
    desk.call(Method::POST, "sync_account", json!({"attrs": {"name": ["ldap"]}}));
    let token = desk.call(Method::POST, "sync_account/ldap/_sync_token", json!("token"));
    let sync = |office: &Office, entries: Value, retain: Value| {
        let agent = office.server.client().bearing(token.as_str().unwrap());
        let (from, to) = (scim(&agent, Method::GET, "Sync", Value::Null), json!({"Active": {"cookie": "AQID"}}));
        scim(
            &agent,
            Method::POST,
            "Sync",
            json!({"from_state": from, "to_state": to, "entries": entries, "retain": retain}),
        );
    };
    let id = "abcdabcd-0000-4000-8000-000000000001";
    let schemas = ["person", "account"].map(|class| format!("urn:ietf:params:scim:schemas:kanidm:sync:1:{class}"));
    sync(
        &office,
        json!([{"schemas": schemas, "id": id, "externalId": "erin", "name": "erin", "displayname": "Erin"}]),
        json!("Ignore"),
    );
    office.back_up();
    sync(&office, json!([]), json!({"Delete": [id]}));

    let warnings = office.stage(json!({"only": {"deleted": true}})).staged().warnings;
    assert!(warnings.concat().contains("“ldap” runs in full"), "{warnings:?}");
    office.swap();
    assert_eq!(office.admin.has_person("erin"), Ok(true));
    sync(&office, json!([]), json!("Ignore"));
    assert_eq!(office.admin.has_person("erin"), Ok(false));
}
