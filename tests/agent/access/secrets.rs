//! Each kind of credential: how to make one, revoke it, and ask the server whether it works.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    client::{Failure, Session},
    server::Server,
    wait::wait_until,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Password,
    Session,
    UnixPassword,
    SshKey,
    ResetLink,
    ApiToken,
    ClientSecret,
    SigningKey,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Secret {
    pub owner: String,
    pub kind: Kind,
    pub text: String,
}

pub struct Desk<'a> {
    pub server: &'a Server,
    pub admin: &'a Session,
}

/// A server that has kept a clock this far behind has given tokens that it no longer takes on trust.
pub const PAST_GRACE: i32 = -20;

pub fn claim(token: &str, name: &str) -> String {
    let payload = URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    serde_json::from_slice::<Value>(&payload).unwrap()[name].as_str().unwrap().to_owned()
}

/// A server that does not answer has refused nothing.
fn answered<T>(result: Result<T, Failure>) -> Option<T> {
    assert!(!matches!(result, Err(Failure::Unreachable(_))), "{:?}", result.err());
    result.ok()
}

impl Desk<'_> {
    #[track_caller]
    pub fn call(&self, method: Method, path: &str, body: Value) -> Value {
        self.admin
            .call(method, path, Some(body).filter(|body| !body.is_null()))
            .unwrap_or_else(|why| panic!("{path}: {why}"))
    }

    pub fn add_service_account(&self, name: &str) {
        let attrs = json!({"name": [name], "displayname": [name], "entry_managed_by": ["idm_admins"]});
        self.call(Method::POST, "service_account", json!({"attrs": attrs}));
    }

    /// It takes the place of the one before, if there can be only one.
    pub fn make(&self, owner: &str, kind: Kind) -> Secret {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let text = match kind {
            Kind::Password => self.server.reset_password(owner),
            Kind::Session => panic!("a session comes from a login"),
            Kind::UnixPassword => {
                let password = format!("{:x}-{:x}", fastrand::u64(..), fastrand::u64(..));
                self.call(Method::POST, &format!("person/{owner}/_unix"), json!({}));
                self.call(Method::PUT, &format!("person/{owner}/_unix/_credential"), json!({"value": password}));
                password
            }
            Kind::SshKey => {
                let blob = [&b"\0\0\0\x0bssh-ed25519\0\0\0\x20"[..], &[(); 32].map(|()| fastrand::u8(..))].concat();
                let key = format!("ssh-ed25519 {}", STANDARD.encode(blob));
                self.remove(&format!("person/{owner}"), "ssh_publickey");
                self.call(Method::POST, &format!("person/{owner}/_ssh_pubkeys"), json!(["laptop", key]));
                key
            }
            Kind::ResetLink => text(
                &self.call(Method::GET, &format!("person/{owner}/_credential/_update_intent"), Value::Null)["token"],
            ),
            Kind::ApiToken => {
                let token = json!({"label": "ci", "expiry": null, "read_write": false});
                text(&self.call(Method::POST, &format!("service_account/{owner}/_api_token"), token))
            }
            Kind::ClientSecret => {
                self.remove(&format!("oauth2/{owner}"), "oauth2_rs_basic_secret");
                text(&self.call(Method::GET, &format!("oauth2/{owner}/_basic_secret"), Value::Null))
            }
            Kind::SigningKey => {
                let before = self.published_keys(owner);
                self.call(
                    Method::POST,
                    &format!("oauth2/{owner}/_attr/key_action_rotate"),
                    json!(["2020-01-01T00:00:00Z"]),
                );
                self.published_keys(owner).into_iter().find(|key| !before.contains(key)).unwrap()
            }
        };
        Secret { owner: owner.to_owned(), kind, text }
    }

    /// Nothing, if the password is refused. The server records a session a moment later, which this waits for.
    pub fn log_in(&self, password: &Secret) -> Option<Secret> {
        let token = answered(self.server.client().login(&password.owner, &password.text))?.token;
        let (id, database) = (claim(&token, "session_id"), rusqlite::Connection::open(self.server.db_path()).unwrap());
        let query = "SELECT EXISTS (SELECT 1 FROM id2entry WHERE instr(CAST(data AS TEXT), ?1))";
        wait_until("the session to be recorded", || database.query_row(query, [&id], |row| row.get(0)).unwrap());
        Some(Secret { owner: password.owner.clone(), kind: Kind::Session, text: token })
    }

    /// It must work.
    pub fn revoke(&self, Secret { owner, kind, text }: &Secret) {
        match kind {
            Kind::Password | Kind::ClientSecret => drop(self.make(owner, *kind)),
            Kind::Session => self.server.client().bearing(text).call(Method::GET, "logout", None).unwrap(),
            Kind::UnixPassword => self.remove(&format!("person/{owner}"), "unix_password"),
            Kind::SshKey => self.remove(&format!("person/{owner}"), "ssh_publickey"),
            Kind::ResetLink => {
                let opened = self.call(Method::POST, "credential/_exchange_intent", json!(text));
                self.call(Method::POST, "credential/_commit", opened[0].clone());
            }
            Kind::ApiToken => {
                let path = format!("service_account/{owner}/_api_token/{}", claim(text, "token_id"));
                self.call(Method::DELETE, &path, Value::Null);
            }
            Kind::SigningKey => {
                self.call(Method::POST, &format!("oauth2/{owner}/_attr/key_action_revoke"), json!([text]));
            }
        }
    }

    /// After a wrong password the server refuses the right one for a while, so try the newest first.
    pub fn works(&self, secret: &Secret) -> bool {
        let Secret { owner, kind, text } = secret;
        let ask = |method, path: &str, body| answered(self.admin.call::<Value>(method, path, body)).unwrap_or_default();
        match kind {
            Kind::Password => self.log_in(secret).is_some(),
            Kind::Session | Kind::ApiToken => {
                answered(self.server.client().bearing(text).call::<Value>(Method::GET, "self", None)).is_some()
            }
            Kind::UnixPassword => {
                ask(Method::POST, &format!("account/{owner}/_unix/_auth"), Some(json!({"value": text})))["valid"]
                    == true
            }
            Kind::SshKey => {
                ask(Method::GET, &format!("person/{owner}/_attr/ssh_publickey"), None).to_string().contains(text)
            }
            Kind::ResetLink => !ask(Method::POST, "credential/_exchange_intent", Some(json!(text))).is_null(),
            Kind::ClientSecret => ask(Method::GET, &format!("oauth2/{owner}/_basic_secret"), None) == *text,
            Kind::SigningKey => self.published_keys(owner).contains(text),
        }
    }

    pub fn published_keys(&self, client: &str) -> Vec<String> {
        let path = format!("oauth2/openid/{client}/public_key.jwk");
        let keys = answered(self.admin.request::<Value>(Method::GET, &path, None)).unwrap_or_default();
        keys["keys"].as_array().into_iter().flatten().map(|key| key["kid"].as_str().unwrap().to_owned()).collect()
    }

    pub fn remove(&self, entry: &str, attribute: &str) {
        self.call(Method::DELETE, &format!("{entry}/_attr/{attribute}"), Value::Null);
    }

    /// Otherwise a person with only a password cannot finish with a reset link.
    pub fn allow_plain_passwords(&self) {
        self.admin.set("group/idm_all_persons", "credential_type_minimum", "any").unwrap();
    }

    pub fn lock(&self, entry: &str) {
        self.admin.set(entry, "account_expire", "2020-01-01T00:00:00Z").unwrap();
    }
}
