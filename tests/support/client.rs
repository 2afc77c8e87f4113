//! A small blocking client for Kanidm's HTTP API. It works on the real server and the stand-in.

use std::{collections::BTreeMap, time::Duration};

use reqwest::{
    Method,
    blocking::{RequestBuilder, Response},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The built-in account that manages people and groups.
pub const ADMIN: &str = "idm_admin";
const AUTH_SESSION_HEADER: &str = "x-kanidm-auth-session-id";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// A server answered, and said no.
    #[error("refused: {0}")]
    Refused(String),
    /// No server answered, or the one that began a login went away.
    #[error("unreachable: {0}")]
    Unreachable(String),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(format!("{error:?}"))
    }
}

#[derive(Debug, Clone)]
pub struct Client {
    url: String,
    timeout: Duration,
}

#[derive(Deserialize)]
struct AuthReply {
    state: AuthState,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum AuthState {
    Choose(Value),
    Continue(Value),
    Denied(String),
    Success(String),
}

impl Client {
    /// `url` is like `https://127.0.0.1:8443`. Its certificate is not checked.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), timeout: REQUEST_TIMEOUT }
    }

    /// Gives up on a request sooner, for a client that measures an outage.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Whether `/status`, the readiness probe, answers.
    pub fn is_up(&self) -> bool {
        let status = self.connection().get(format!("{}/status", self.url));
        send(status).is_ok()
    }

    /// Logs in over a new connection, so that behind a Service all three steps reach one member.
    pub fn login(&self, name: &str, password: &str) -> Result<Session, Failure> {
        let http = self.connection();
        let steps = [
            json!({"init2": {"username": name, "issue": "token", "privileged": true}}),
            json!({"begin": "password"}),
            json!({"cred": {"password": password}}),
        ];
        let mut auth_session = None;
        for step in steps {
            let mut request = http.post(format!("{}/v1/auth", self.url));
            if let Some(id) = &auth_session {
                request = request.header(AUTH_SESSION_HEADER, id);
            }
            let response = send(request.json(&json!({"step": step}))).map_err(interrupted)?;
            auth_session = response.headers().get(AUTH_SESSION_HEADER).cloned();
            match response.json::<AuthReply>()?.state {
                AuthState::Choose(_) | AuthState::Continue(_) => {}
                AuthState::Denied(reason) => return Err(Failure::Refused(reason)),
                AuthState::Success(token) => {
                    return Ok(Session { http, url: self.url.clone(), token });
                }
            }
        }
        Err(Failure::Refused("a password was not enough".into()))
    }

    /// Whoever presents `token`, be it a session's or an API token.
    pub fn bearing(&self, token: &str) -> Session {
        Session { http: self.connection(), url: self.url.clone(), token: token.to_owned() }
    }

    fn connection(&self) -> reqwest::blocking::Client {
        // Fails only when a provider is already installed.
        #[expect(deprecated, reason = "ring is the provider that the product is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        reqwest::blocking::Client::builder()
            .tls_danger_accept_invalid_certs(true)
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT.min(self.timeout))
            .timeout(self.timeout)
            .build()
            .expect("an HTTP client")
    }
}

/// These errors say nothing of the account: the server is not the one that began the login, or it is shutting down.
fn interrupted(failure: Failure) -> Failure {
    const ERRORS: [&str; 3] = ["invalidsessionstate", "invalidauthstate", "au0005delayedprocessfailure"];
    match failure {
        Failure::Refused(answer) if ERRORS.iter().any(|error| answer.contains(error)) => Failure::Unreachable(answer),
        other => other,
    }
}

fn send(request: RequestBuilder) -> Result<Response, Failure> {
    let response = request.send()?;
    let status = response.status();
    if status.is_success() { Ok(response) } else { Err(Failure::Refused(format!("{status}: {}", response.text()?))) }
}

/// A person, group or OAuth2 client, as the API shows it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Entry {
    pub attrs: BTreeMap<String, Vec<String>>,
}

impl Entry {
    pub fn values(&self, attribute: &str) -> &[String] {
        self.attrs.get(attribute).map_or(&[], Vec::as_slice)
    }
}

/// A logged-in account, bound to the address that it logged in at.
pub struct Session {
    http: reqwest::blocking::Client,
    url: String,
    pub token: String,
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Session({})", self.url)
    }
}

impl Session {
    pub fn add_person(&self, name: &str) -> Result<(), Failure> {
        let person = json!({"attrs": {"name": [name], "displayname": [name]}});
        self.call(Method::POST, "person", Some(person))
    }

    pub fn person(&self, name: &str) -> Result<Option<Entry>, Failure> {
        self.call(Method::GET, &format!("person/{name}"), None)
    }

    pub fn has_person(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.person(name)?.is_some())
    }

    /// Every person's name, sorted.
    pub fn people(&self) -> Result<Vec<String>, Failure> {
        let entries: Vec<Entry> = self.call(Method::GET, "person", None)?;
        let mut names: Vec<_> = entries.iter().flat_map(|e| e.values("name")).cloned().collect();
        names.sort();
        Ok(names)
    }

    pub fn delete_person(&self, name: &str) -> Result<(), Failure> {
        self.call(Method::DELETE, &format!("person/{name}"), None)
    }

    pub fn add_group(&self, name: &str) -> Result<(), Failure> {
        self.call(Method::POST, "group", Some(json!({"attrs": {"name": [name]}})))
    }

    pub fn group(&self, name: &str) -> Result<Option<Entry>, Failure> {
        self.call(Method::GET, &format!("group/{name}"), None)
    }

    pub fn delete_group(&self, name: &str) -> Result<(), Failure> {
        self.call(Method::DELETE, &format!("group/{name}"), None)
    }

    /// The members' names without their `@domain`, sorted.
    pub fn members(&self, group: &str) -> Result<Vec<String>, Failure> {
        let members: Option<Vec<String>> = self.call(Method::GET, &members_path(group), None)?;
        let mut names: Vec<String> =
            members.iter().flatten().filter_map(|spn| spn.split('@').next().map(str::to_owned)).collect();
        names.sort();
        Ok(names)
    }

    pub fn add_member(&self, group: &str, name: &str) -> Result<(), Failure> {
        self.call(Method::POST, &members_path(group), Some(json!([name])))
    }

    pub fn remove_member(&self, group: &str, name: &str) -> Result<(), Failure> {
        self.call(Method::DELETE, &members_path(group), Some(json!([name])))
    }

    pub fn add_oauth2_client(&self, name: &str) -> Result<(), Failure> {
        let client = json!({"attrs": {
            "name": [name],
            "displayname": [name],
            "oauth2_rs_origin_landing": [format!("https://{name}.example.com")],
        }});
        self.call(Method::POST, "oauth2/_basic", Some(client))
    }

    /// Grants a group the scope `openid`, and the claim `role` with the group's own name.
    pub fn grant(&self, client: &str, group: &str) -> Result<(), Failure> {
        self.call::<()>(Method::POST, &format!("oauth2/{client}/_scopemap/{group}"), Some(json!(["openid"])))?;
        self.call(Method::POST, &format!("oauth2/{client}/_claimmap/role/{group}"), Some(json!([group])))
    }

    /// A client's scope maps and claim maps, as one text.
    pub fn grants(&self, client: &str) -> Result<String, Failure> {
        let client: Entry = self.call(Method::GET, &format!("oauth2/{client}"), None)?;
        Ok([client.values("oauth2_rs_scope_map"), client.values("oauth2_rs_claim_map")].concat().join("\n"))
    }

    /// `entry` is such as `person/alice`.
    pub fn set(&self, entry: &str, attribute: &str, value: &str) -> Result<(), Failure> {
        self.call(Method::PUT, &format!("{entry}/_attr/{attribute}"), Some(json!([value])))
    }

    /// Any other request under `/v1/`.
    pub fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Option<Value>) -> Result<T, Failure> {
        self.request(method, &format!("v1/{path}"), body)
    }

    pub fn request<T: DeserializeOwned>(&self, method: Method, path: &str, body: Option<Value>) -> Result<T, Failure> {
        let url = format!("{}/{path}", self.url);
        let mut request = self.http.request(method, url).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.json(&body);
        }
        Ok(send(request)?.json()?)
    }
}

fn members_path(group: &str) -> String {
    format!("group/{group}/_attr/member")
}
