//! The values that let someone in: telling them apart, naming them without their secrets, and judging them.

use std::{collections::BTreeMap, fmt::Display};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use jiff::{Timestamp, civil::Date, tz::Offset};
use model::digest;
use ring::digest::SHA256;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::{Cid, Secret, SecretKind as Kind, Time, field};
use crate::value::{Value, Values};

/// What a login with a passkey or security key updates inside it.
const AUTHENTICATOR_STATE: &[&str] = &["counter", "backup_state", "backup_eligible"];

/// One password, key, token, session or link.
pub struct Credential<'a> {
    pub value: &'a Value,
    kind: Kind,
    json: Json,
}

/// How far a session, a key or a reset link is on its way out. In replication the higher one wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Valid {
        until: Timestamp,
    },
    /// A key that signs no more, and still verifies.
    Retained,
    Revoked,
}

pub fn all(values: &[Value]) -> impl Iterator<Item = Credential<'_>> {
    values.iter().map(Credential::of)
}

/// What works now in `new`, and not in `old`.
pub fn gained<'a>(old: &'a [Value], new: &'a [Value]) -> Vec<Credential<'a>> {
    let working = |values| all(values).filter(Credential::works);
    let old: Vec<_> = working(old).map(|it| (it.id(), it.content())).collect();
    let is_new = |it: &Credential| {
        let (id, content) = (it.id(), it.content());
        !old.iter().any(|known| known.1 == content || (id.is_some() && known.0 == id))
    };
    working(new).filter(is_new).collect()
}

/// Both sides' sessions, keys or reset links, by ID. Nothing, for any other values.
pub fn unite(later: &Values, earlier: &Values) -> Option<Values> {
    let mut united = BTreeMap::new();
    for credential in all(&later.items).chain(all(&earlier.items)) {
        let (standing, id) = (credential.standing()?, credential.id()?);
        if united.get(&id).is_none_or(|(known, _)| standing > *known) {
            united.insert(id, (standing, credential.value));
        }
    }
    later.with(united.into_values().map(|(_, value)| value.clone()))
}

impl<'a> Credential<'a> {
    pub fn of(value: &'a Value) -> Self {
        let kind = if let Value::Secret(secret) = value { secret.kind } else { Kind::Other };
        Self { value, kind, json: value.json().unwrap_or_else(|| value.text().into()) }
    }

    fn text(&self, name: &str) -> Option<&str> {
        field(&self.json, name).as_str()
    }

    /// What stays the same while logins rewrite the rest. It may be secret.
    ///
    /// A login can change either half of a password, but a user's change alters both. Rehashing it keeps the ID, and
    /// counting a security key's use keeps the content.
    pub fn id(&self) -> Option<String> {
        match self.kind {
            Kind::Session => self.text("u").map(str::to_owned),
            Kind::SigningKey => self.text("id").map(str::to_owned),
            Kind::ResetLink => self.json[0].as_str().map(str::to_owned),
            // Spending a backup code keeps the UUID.
            Kind::Password => {
                let codes = self.content().pointer("/d/backup_code").map(Json::to_string).unwrap_or_default();
                Some(format!("{}{codes}", self.json.pointer("/d/uuid")?))
            }
            _ => None,
        }
    }

    /// Tells it from every other, and is no secret.
    pub fn digest(&self) -> String {
        digest(self.id().unwrap_or_else(|| self.content().to_string()))
    }

    fn content(&self) -> Json {
        let mut content = self.json.clone();
        content.get_mut("d").and_then(Json::as_object_mut).and_then(|data| data.remove("uuid"));
        drop_login_traces(&mut content);
        content
    }

    /// Such as `laptop (SHA256:…)`. Two may have one label, so it has the ID by which Kanidm's tools list it.
    pub fn label(&self) -> Option<String> {
        let (label, id) = match self.kind {
            Kind::Token => ("l", self.text("u")?.into()),
            Kind::Passkey => ("t", self.text("u")?.into()),
            Kind::SshKey => ("t", ssh_fingerprint(self.text("d")?)),
            Kind::SigningKey => ("status", hex::encode(hex::decode(self.text("id")?).ok()?)),
            _ => return None,
        };
        Some(format!("{} ({id})", self.text(label).unwrap_or_default()))
    }

    /// Kanidm keeps one SSH key for each label.
    pub fn displaces(&self, other: &Self) -> bool {
        self.kind == Kind::SshKey && self.text("t") == other.text("t")
    }

    /// `kind`, such as "an SSH key", with the label if it has one.
    pub fn describe(&self, kind: impl Display) -> String {
        self.label().map_or_else(|| kind.to_string(), |label| format!("{kind}, {label}"))
    }

    /// Only sessions, keys and reset links have one. A credential without one counts as working.
    pub fn standing(&self) -> Option<Standing> {
        let lasting = Standing::Valid { until: Timestamp::MAX };
        Some(match self.kind {
            Kind::Session => match field(&self.json, "e") {
                state if state == "nv" => lasting,
                state if state.get("ra").is_some() => Standing::Revoked,
                state => Standing::Valid { until: state["ea"].as_str()?.parse().unwrap_or(Timestamp::MAX) },
            },
            Kind::SigningKey => match self.text("status")? {
                "Valid" => lasting,
                "Revoked" => Standing::Revoked,
                _ => Standing::Retained,
            },
            Kind::ResetLink => match self.json[1].as_object()?.iter().next()? {
                (state, _) if state == "c" => Standing::Revoked,
                (_, unused) => Standing::Valid { until: Time::deserialize(&unused["max_ttl"]).ok()?.0 },
            },
            _ => return None,
        })
    }

    fn works(&self) -> bool {
        match self.standing() {
            Some(Standing::Valid { until }) => until > Timestamp::now(),
            Some(Standing::Revoked) => false,
            Some(Standing::Retained) | None => true,
        }
    }

    /// The change that revoked a session, or gave a key its standing.
    pub fn changed(&self) -> Option<Cid> {
        let is_key = self.kind == Kind::SigningKey;
        Cid::deserialize(if is_key { field(&self.json, "status_cid") } else { &field(&self.json, "e")["ra"] }).ok()
    }

    /// When a session began, or a password was last changed on purpose. Older series do not record the latter.
    pub fn issued_at(&self) -> Option<Timestamp> {
        if self.kind != Kind::Password {
            return self.text("i")?.parse().ok();
        }
        let stored = <(i16, i16, i8, i8, i8, i32, i8, i8, i8)>::deserialize(&self.json["d"]["timestamp"]).ok()?;
        let (year, day_of_year, hour, minute, second, _, 0, 0, 0) = stored else { return None };
        let date = Date::new(year, 1, 1).ok()?.with().day_of_year(day_of_year).build().ok()?;
        Offset::UTC.to_timestamp(date.to_datetime(jiff::civil::Time::new(hour, minute, second, 0).ok()?)).ok()
    }

    /// Whether a passkey, attested or not, has opened this session.
    pub fn is_passkey_login(&self) -> bool {
        matches!(self.text("t"), Some("as" | "ap"))
    }

    /// The session, with the mark that it has ended. Nothing, if its form has no place for that.
    pub fn revoked(mut self, at: Cid) -> Option<Value> {
        if self.standing()? != Standing::Revoked {
            *self.json.as_object_mut()?.values_mut().next()?.get_mut("e")? = json!({"ra": at});
        }
        let secret = Secret { kind: self.kind, json: self.json.to_string().into(), target: self.value.target() };
        Some(Value::Secret(secret.into()))
    }
}

/// As `ssh-keygen -l` prints it.
fn ssh_fingerprint(key: &str) -> String {
    let bytes = key.split(' ').nth(1).and_then(|text| STANDARD.decode(text).ok()).unwrap_or_else(|| key.into());
    format!("SHA256:{}", STANDARD_NO_PAD.encode(ring::digest::digest(&SHA256, &bytes)))
}

fn drop_login_traces(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|name, _| !AUTHENTICATOR_STATE.contains(&name.as_str()));
            // Backup codes are written in a hash table's order.
            if let Some(Json::Array(codes)) = fields.get_mut("code_set") {
                codes.sort_by_cached_key(Json::to_string);
            }
            fields.values_mut().for_each(drop_login_traces);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_login_traces),
        _ => {}
    }
}
