//! The values that let someone in: telling them apart, naming them without their secrets, and judging them.

use std::{collections::BTreeMap, fmt::Display};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use jiff::Timestamp;
use ring::digest::SHA256;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    attributes::{Credential, Role},
    backup::entry::{Cid, Time, field, syntax_of, values_of},
};
use crate::model::digest;

/// What a login with a passkey or security key updates inside it.
const AUTHENTICATOR_STATE: &[&str] = &["counter", "backup_state", "backup_eligible"];

/// One password, key, token, session or link. It has no `Debug`, because it holds a secret.
pub struct Item {
    role: Role,
    value: Value,
}

/// How far a session, a key or a reset link is on its way out. In replication the higher one wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Valid {
        until: Timestamp,
    },
    /// A key that signs no more, and still verifies.
    Retained,
    Revoked,
}

pub fn items(role: Role, stored: Option<&str>) -> Vec<Item> {
    stored.map(values_of).unwrap_or_default().into_iter().map(|value| Item { role, value }).collect()
}

/// As it is stored, in the syntax of `like`. Nothing, if there are none.
pub fn stored(like: &str, items: impl IntoIterator<Item = Item>) -> Option<String> {
    let values: Vec<_> = items.into_iter().map(|item| item.value).collect();
    (!values.is_empty()).then_some(json!({syntax_of(like)?: values}).to_string())
}

/// What works at `now` in `new`, and not in `old`.
pub fn gained(role: Role, old: Option<&str>, new: Option<&str>, now: Timestamp) -> Vec<Item> {
    if old == new {
        return Vec::new();
    }
    let working = |stored| items(role, stored).into_iter().filter(|item| item.works(now));
    let old: Vec<_> = working(old).map(|item| (item.id(), item.content())).collect();
    let is_new = |item: &Item| {
        let (id, content) = (item.id(), item.content());
        !old.iter().any(|known| known.1 == content || (id.is_some() && known.0 == id))
    };
    working(new).filter(is_new).collect()
}

/// Both sides' sessions, keys or reset links, by ID. Nothing, for any other attribute or one that cannot be read.
pub fn unite(role: Role, later: &str, earlier: &str) -> Option<String> {
    let mut united = BTreeMap::new();
    for item in [later, earlier].into_iter().flat_map(|stored| items(role, Some(stored))) {
        let (id, standing) = (item.id()?, item.standing()?);
        if united.get(&id).is_none_or(|(known, _)| standing > *known) {
            united.insert(id, (standing, item));
        }
    }
    stored(later, united.into_values().map(|(_, item)| item))
}

impl Item {
    /// What stays the same while logins rewrite the rest. It may be secret.
    ///
    /// A login can change either half of a password, but a user's change alters both. Rehashing it keeps the ID, and
    /// counting a security key's use keeps the content.
    pub fn id(&self) -> Option<String> {
        let id = match self.role {
            Role::Sessions => field(&self.value, "u")?,
            Role::SigningKeys => field(&self.value, "id")?,
            Role::ResetLinks => self.value.get(0)?,
            // Spending a backup code keeps the UUID.
            Role::Credential(Credential::Password) => {
                let codes = self.content().pointer("/d/backup_code").map(Value::to_string).unwrap_or_default();
                return Some(format!("{}{codes}", self.value.pointer("/d/uuid")?));
            }
            _ => return None,
        };
        id.as_str().map(str::to_owned)
    }

    /// Tells it from every other, and is no secret.
    pub fn digest(&self) -> String {
        digest(self.id().unwrap_or_else(|| self.content().to_string()))
    }

    fn content(&self) -> Value {
        let mut content = self.value.clone();
        content.get_mut("d").and_then(Value::as_object_mut).and_then(|data| data.remove("uuid"));
        drop_login_traces(&mut content);
        content
    }

    /// Such as `laptop (SHA256:…)`. Two may have one label, so it has the ID by which Kanidm's tools list it.
    pub fn label(&self) -> Option<String> {
        let text = |name| field(&self.value, name)?.as_str();
        let (label, id) = match self.role {
            Role::Credential(Credential::ApiToken | Credential::ApplicationPassword) => (text("l"), text("u")?.into()),
            Role::Credential(Credential::Passkey) => (text("t"), text("u")?.into()),
            Role::Credential(Credential::SshKey) => (text("t"), ssh_fingerprint(text("d")?)),
            Role::SigningKeys => (text("status"), hex::encode(hex::decode(text("id")?).ok()?)),
            _ => return None,
        };
        Some(format!("{} ({id})", label.unwrap_or_default()))
    }

    /// `kind`, such as "an SSH key", with the label if it has one.
    pub fn describe(&self, kind: impl Display) -> String {
        self.label().map_or_else(|| kind.to_string(), |label| format!("{kind}, {label}"))
    }

    /// Only sessions, keys and reset links have one.
    fn standing(&self) -> Option<Standing> {
        let lasting = Standing::Valid { until: Timestamp::MAX };
        Some(match self.role {
            Role::Sessions => match field(&self.value, "e")? {
                state if state == "nv" => lasting,
                state if state.get("ra").is_some() => Standing::Revoked,
                state => Standing::Valid { until: Timestamp::deserialize(state.get("ea")?).ok()? },
            },
            Role::SigningKeys => match field(&self.value, "status")?.as_str()? {
                "Valid" => lasting,
                "Revoked" => Standing::Revoked,
                _ => Standing::Retained,
            },
            Role::ResetLinks => match self.value.get(1)?.as_object()?.iter().next()? {
                (state, _) if state == "c" => Standing::Revoked,
                (_, unused) => Standing::Valid { until: Time::deserialize(unused.get("max_ttl")?).ok()?.0 },
            },
            _ => return None,
        })
    }

    fn works(&self, now: Timestamp) -> bool {
        match self.standing() {
            Some(Standing::Valid { until }) => until > now,
            Some(Standing::Revoked) => false,
            Some(Standing::Retained) | None => true,
        }
    }

    pub fn issued_at(&self) -> Option<Timestamp> {
        Timestamp::deserialize(field(&self.value, "i")?).ok()
    }

    /// The session, with the mark that it has ended. Nothing, if its form has no place for that.
    pub fn revoked(mut self, at: Cid) -> Option<Self> {
        if self.standing()? != Standing::Revoked {
            *self.value.as_object_mut()?.values_mut().next()?.get_mut("e")? = json!({"ra": at});
        }
        Some(self)
    }
}

/// As `ssh-keygen -l` prints it.
fn ssh_fingerprint(key: &str) -> String {
    let bytes = key.split(' ').nth(1).and_then(|text| STANDARD.decode(text).ok()).unwrap_or_else(|| key.into());
    format!("SHA256:{}", STANDARD_NO_PAD.encode(ring::digest::digest(&SHA256, &bytes)))
}

fn drop_login_traces(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|name, _| !AUTHENTICATOR_STATE.contains(&name.as_str()));
            // Backup codes are written in a hash table's order.
            if let Some(Value::Array(codes)) = fields.get_mut("code_set") {
                codes.sort_by_cached_key(Value::to_string);
            }
            fields.values_mut().for_each(drop_login_traces);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_login_traces),
        _ => {}
    }
}

/// Expired, or not valid yet. `stored` gives an account's attributes.
pub fn is_locked<'a>(stored: impl Fn(&str) -> Option<&'a str>, now: Timestamp) -> bool {
    let times = |attribute| stored(attribute).map(values_of::<Timestamp>).unwrap_or_default().into_iter();
    times("account_expire").any(|end| end <= now) || times("account_valid_from").any(|start| start > now)
}

/// Every one of an entry's addresses.
pub fn addresses(mail: Option<&str>) -> Vec<String> {
    mail.and_then(|mail| values_of::<(String, Vec<String>)>(mail).pop()).map(|(_, all)| all).unwrap_or_default()
}
