//! Tells the changes that someone asked for from those that logins and tokens leave behind.
//!
//! An entry records only the last change to each attribute, and Kanidm's plugins rewrite some attributes whenever
//! the entry is touched. So the values have to say what happened. One that cannot be read counts as a write.

use jiff::{SignedDuration, Timestamp, civil::Date, tz::Offset};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::kanidm::{
    attributes::{Credential, Role},
    backup::entry::{Cid, Entry},
};

/// The types of the sessions that a passkey and an attested passkey open.
const PASSKEY_LOGINS: [&str; 2] = ["as", "ap"];
/// A login's writes are queued, and its session's time is cut to whole seconds.
const ONE_LOGIN: SignedDuration = SignedDuration::from_secs(5);
/// A session that is revoked any younger had not expired.
const SHORTEST_SESSION: SignedDuration = SignedDuration::from_secs(60);

#[derive(Deserialize)]
struct Session {
    #[serde(rename = "e")]
    state: State,
    #[serde(rename = "i")]
    issued_at: Timestamp,
    #[serde(rename = "t", default)]
    kind: String,
}

#[derive(Deserialize)]
enum State {
    #[serde(rename = "ea")]
    Expires(serde::de::IgnoredAny),
    #[serde(rename = "nv")]
    NeverExpires,
    #[serde(rename = "ra")]
    Revoked(Cid),
}

#[derive(Deserialize)]
struct Key {
    status_cid: Cid,
}

/// The entry's changes, without the bookkeeping of logins.
pub fn of(entry: &Entry) -> Vec<Cid> {
    let Ok((made, changes)) = entry.history() else { return Vec::new() };
    let role = |name: &str| Role::of(name, entry.json(name));
    let sessions = entry.attributes().filter(|name| role(name) == Role::Sessions);
    let sessions: Vec<Session> = sessions.filter_map(|name| versioned(entry, name)).flatten().collect();
    let issued_with = |change: Cid| {
        sessions.iter().filter(move |session| change.at.duration_since(session.issued_at).abs() <= ONE_LOGIN)
    };
    // A login also revokes the account's expired sessions.
    let revocation = |session: Session| match session.state {
        State::Revoked(change) => {
            let may_have_expired = change.at.duration_since(session.issued_at) >= SHORTEST_SESSION;
            (!may_have_expired || issued_with(change).next().is_none()).then_some(change)
        }
        State::Expires(_) | State::NeverExpires => None,
    };
    // A token for an OAuth2 client itself rewrites that client's keys and classes as they are.
    let is_client_token =
        |change| entry.is_live() && entry.has_class("key_object") && issued_with(change).next().is_some();

    let mut writes = vec![made];
    for (name, change) in changes {
        let is_bookkeeping = |is: bool| is.then(Vec::new);
        let recorded: Option<Vec<Cid>> = match role(&name) {
            // The changes that it follows from count.
            Role::Derived => Some(Vec::new()),
            Role::Sessions => {
                versioned(entry, &name).map(|sessions| sessions.into_iter().filter_map(revocation).collect())
            }
            Role::SigningKeys if entry.has_class("account") => {
                versioned::<Key>(entry, &name).map(|keys| keys.iter().map(|key| key.status_cid).collect())
            }
            Role::Consent => is_bookkeeping(entry.json(&name).is_some()),
            // Its counter. An update of the credentials writes the other kinds too.
            Role::Credential(Credential::Passkey) => {
                is_bookkeeping(issued_with(change).any(|session| PASSKEY_LOGINS.contains(&session.kind.as_str())))
            }
            // A new hash, a spent backup code and a security key's counter keep the credential's own time.
            Role::Credential(Credential::Password) => {
                is_bookkeeping(set_at(entry, &name).is_some_and(|set| change.at.duration_since(set) > ONE_LOGIN))
            }
            _ => {
                let is_of_keys = ["class", "key_provider"].contains(&name.as_str()) || name.starts_with("key_action_");
                is_bookkeeping(is_of_keys && is_client_token(change))
            }
        };
        writes.extend(recorded.unwrap_or_else(|| vec![change]));
    }
    writes
}

/// The values of an attribute that Kanidm stores as `{"V<n>": value}`. Nothing, unless all can be read.
fn versioned<T: DeserializeOwned>(entry: &Entry, attribute: &str) -> Option<Vec<T>> {
    let values = entry.values::<Value>(attribute);
    let read = |value: &Value| T::deserialize(value.as_object()?.values().next()?).ok();
    values.iter().map(read).collect()
}

/// When a password was last changed on purpose. Older series do not record it.
fn set_at(entry: &Entry, attribute: &str) -> Option<Timestamp> {
    let credential = entry.values::<Value>(attribute).pop()?;
    let stored = <(i16, i16, i8, i8, i8, i32, i8, i8, i8)>::deserialize(credential.pointer("/d/timestamp")?).ok()?;
    let (year, day_of_year, hour, minute, second, _, 0, 0, 0) = stored else { return None };
    let date = Date::new(year, 1, 1).ok()?.with().day_of_year(day_of_year).build().ok()?;
    let time = jiff::civil::Time::new(hour, minute, second, 0).ok()?;
    Offset::UTC.to_timestamp(date.to_datetime(time)).ok()
}
